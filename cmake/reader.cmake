# The half that reads recordings, and the command line over it.
sources_in(reader_sources format base import model analysis export)
add_library(reader STATIC ${reader_sources})
target_link_libraries(reader PUBLIC Threads::Threads m)

sources_in(cli_sources cli)
add_executable(ringside ${cli_sources})
target_link_libraries(ringside PRIVATE reader)

install(TARGETS ringside RUNTIME DESTINATION bin)
