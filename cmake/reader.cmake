# The half that reads recordings, and the command line over it.
sources_in(reader_sources format store base import model analysis export)
set(page ${PROJECT_SOURCE_DIR}/src/export/html/page)
set(embed_page ${PROJECT_SOURCE_DIR}/cmake/embed_page.cmake)
file(GLOB page_files CONFIGURE_DEPENDS ${page}/*)
add_custom_command(
  OUTPUT page_template.c DEPENDS ${page_files} ${embed_page} VERBATIM
  COMMAND ${CMAKE_COMMAND} -DPAGE=${page} -DOUTPUT=page_template.c -P ${embed_page})
add_library(reader STATIC ${reader_sources} page_template.c)
# These go through every operation many times, and gain a tenth from inlining.
sources_in(hot_sources import/native model analysis)
set_source_files_properties(${hot_sources} PROPERTIES COMPILE_OPTIONS $<$<CONFIG:RelWithDebInfo>:-O3>)
find_package(ZLIB REQUIRED)
find_package(Iconv REQUIRED)
find_library(ZSTD_LIBRARY zstd)
if(NOT ZSTD_LIBRARY)
  message(FATAL_ERROR "Ringside needs zstd's library and header (libzstd-dev).")
endif()
target_link_libraries(reader PUBLIC Threads::Threads m ${CMAKE_DL_LIBS} ZLIB::ZLIB Iconv::Iconv ${ZSTD_LIBRARY})

# ISA-L undoes gzip faster than zlib.
option(RINGSIDE_ISAL "Use ISA-L if it is installed" ON)
find_library(ISAL_LIBRARY isal)
find_path(ISAL_INCLUDE isa-l/igzip_lib.h)
if(RINGSIDE_ISAL AND ISAL_LIBRARY AND ISAL_INCLUDE)
  target_compile_definitions(reader PRIVATE RS_HAS_ISAL)
  target_include_directories(reader PRIVATE ${ISAL_INCLUDE})
  target_link_libraries(reader PUBLIC ${ISAL_LIBRARY})
endif()

option(RINGSIDE_ARCHIVES "Read tar, zip, xz and bzip2 if libarchive is installed" ON)
find_library(ARCHIVE_LIBRARY archive)
find_path(ARCHIVE_INCLUDE archive_entry.h)
if(RINGSIDE_ARCHIVES AND ARCHIVE_LIBRARY AND ARCHIVE_INCLUDE)
  target_compile_definitions(reader PRIVATE RS_HAS_ARCHIVE)
  target_include_directories(reader PRIVATE ${ARCHIVE_INCLUDE})
  target_link_libraries(reader PUBLIC ${ARCHIVE_LIBRARY})
endif()

sources_in(cli_sources supervisor cli)
add_executable(ringside ${cli_sources})
target_link_libraries(ringside PRIVATE reader)
