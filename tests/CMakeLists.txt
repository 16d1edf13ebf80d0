# Each NAME_test.c in a folder here is one cmocka program. Those named recorder_* or nccl_* test the half
# that runs inside the job; the others test the reading half.
find_library(CMOCKA_LIBRARY cmocka)
if(NOT CMOCKA_LIBRARY)
  message(FATAL_ERROR "The tests need cmocka (libcmocka-dev); 'make test' installs it.")
endif()
include_directories(${CMAKE_CURRENT_SOURCE_DIR})

# Objects, not an archive: the linker would drop files that only have a constructor.
add_library(recorder_objects OBJECT ${recorder_sources})
target_link_libraries(recorder_objects PUBLIC Threads::Threads m ${CMAKE_DL_LIBS})

# An archive, so that each program takes only the helpers that suit its half.
file(GLOB support_sources CONFIGURE_DEPENDS unit_support/*.c)
if(support_sources)
  add_library(unit_support STATIC ${support_sources})
  set(support_library unit_support)
endif()

add_custom_target(unit-tests)
file(GLOB unit_tests CONFIGURE_DEPENDS */*_test.c)
foreach(source ${unit_tests})
  get_filename_component(name ${source} NAME_WE)
  set(half reader)
  if(name MATCHES "^(recorder|nccl)_")
    set(half recorder_objects)
  endif()
  add_executable(${name} ${source})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  target_compile_definitions(${name} PRIVATE RS_TEST_DATA="${CMAKE_CURRENT_SOURCE_DIR}/data")
  target_link_libraries(${name} PRIVATE ${support_library} ${half} ${CMOCKA_LIBRARY})
  if(name MATCHES "^nccl_")
    target_link_libraries(${name} PRIVATE fake_nccl)
  endif()
  add_dependencies(unit-tests ${name})
  add_test(NAME ${name} COMMAND ${name})
  set_tests_properties(${name} PROPERTIES TIMEOUT 120 SKIP_RETURN_CODE 77)
endforeach()

target_sources(fuzz_test PRIVATE fuzz/exercise.c)
add_executable(ringside-fuzz EXCLUDE_FROM_ALL fuzz/main.c fuzz/exercise.c)
target_link_libraries(ringside-fuzz PRIVATE reader)
target_link_options(ringside-fuzz PRIVATE -fsanitize=fuzzer)

# tests/stress runs it, from the sanitized builds too.
add_executable(ringside-chaos player/chaos.c player/chaos_events.c)
target_link_libraries(ringside-chaos PRIVATE recorder_objects fake_nccl)
add_dependencies(unit-tests ringside-chaos)
