# The half that runs inside the job: one library that needs only libc.
sources_in(recorder_sources format store recorder probes)
list(FILTER recorder_sources EXCLUDE REGEX /interposer/preload/)
add_library(recorder SHARED ${recorder_sources})
set_target_properties(recorder PROPERTIES OUTPUT_NAME nccl-profiler-ringside)
target_link_libraries(recorder PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
# NCCL unloads its plugin with the last communicator, but our threads live on.
target_link_options(recorder PRIVATE -Wl,-z,nodelete -Wl,-z,now)
# Run as a program, it makes the calls that could hold up the job.
target_link_options(recorder PRIVATE -Wl,-e,rs_helper_main)

# Folding the interface versions' equal callbacks into one would undo their flattening.
target_compile_options(recorder PRIVATE $<$<C_COMPILER_ID:GNU>:-fno-ipa-icf>)

include(CheckIPOSupported)
check_ipo_supported(RESULT has_lto OUTPUT lto_failure)
if(has_lto AND NOT RINGSIDE_SANITIZE)
  set_target_properties(recorder PROPERTIES INTERPROCEDURAL_OPTIMIZATION ON)
endif()

# Preloaded into every process of a job, so it is tiny, never sanitized, and asks little of libc.
sources_in(interposer_sources probes/interposer/preload)
set(interposer_exports ${PROJECT_SOURCE_DIR}/src/probes/interposer/preload/exports.map)
add_library(interposer SHARED ${interposer_sources})
set_target_properties(interposer PROPERTIES
  OUTPUT_NAME ringside-interposer LINK_DEPENDS ${interposer_exports})
target_compile_options(interposer PRIVATE -fno-sanitize=all -fno-lto)
target_link_options(interposer PRIVATE -fno-sanitize=all -Wl,--version-script=${interposer_exports})
target_link_libraries(interposer PRIVATE -Wl,--no-as-needed -l:libdl.so.2)

# LD_PRELOAD names it under $PLATFORM, where a 32-bit program finds an empty library and no error.
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  set(wide_platforms x86_64 haswell xeon_phi)
  set(narrow_platforms i586 i686)
  foreach(platform ${wide_platforms} ${narrow_platforms})
    set(copy ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/${platform}/libringside-interposer.so)
    set(make_copy ${CMAKE_COMMAND} -E copy $<TARGET_FILE:interposer> ${copy})
    if(platform IN_LIST narrow_platforms)
      set(make_copy ${CMAKE_C_COMPILER} -m32 -shared -nostdlib -xc /dev/null -o ${copy})
    endif()
    add_custom_command(TARGET interposer POST_BUILD VERBATIM
      COMMAND ${CMAKE_COMMAND} -E make_directory ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/${platform}
      COMMAND ${make_copy})
    list(APPEND platform_folders ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/${platform})
  endforeach()
endif()

# Programs that use the public interface link the same library as -lringside.
add_custom_command(TARGET recorder POST_BUILD
  COMMAND ${CMAKE_COMMAND} -E create_symlink $<TARGET_FILE_NAME:recorder>
          ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/libringside.so)

# The PyTorch probe's Python part, and the source of the bridge that it builds on first use.
set(probe_home ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/ringside)
set(torch_probe ${PROJECT_SOURCE_DIR}/src/probes/torch)
file(GLOB_RECURSE probe_scripts CONFIGURE_DEPENDS RELATIVE ${torch_probe} ${torch_probe}/site/*.py)
foreach(script ${probe_scripts})
  configure_file(${torch_probe}/${script} ${probe_home}/${script} COPYONLY)
endforeach()
foreach(source arguments.hpp bridge.cpp capture.h ends.hpp observer.hpp python.h)
  configure_file(${torch_probe}/${source} ${probe_home}/bridge/${source} COPYONLY)
endforeach()
configure_file(include/ringside/ringside.h ${probe_home}/bridge/ringside/ringside.h COPYONLY)
