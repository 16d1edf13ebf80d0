cmake_minimum_required(VERSION 3.16)
project(ringside VERSION 0.1.0 LANGUAGES C)

option(RINGSIDE_TESTS "Build the tests" OFF)
set(RINGSIDE_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "" FORCE)
endif()

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

add_compile_definitions(_GNU_SOURCE RS_VERSION="${PROJECT_VERSION}")
add_compile_options(-Wall -Wextra -Wshadow -Wno-missing-field-initializers
                    $<$<C_COMPILER_ID:GNU>:-Wno-format-truncation>)
include_directories(src include)
if(RINGSIDE_SANITIZE)
  add_compile_options(-fsanitize=${RINGSIDE_SANITIZE} -fno-sanitize-recover=all)
  add_link_options(-fsanitize=${RINGSIDE_SANITIZE})
endif()
find_package(Threads REQUIRED)

# Sets variable to the C files of the named folders under src/.
function(sources_in variable)
  list(TRANSFORM ARGN PREPEND ${PROJECT_SOURCE_DIR}/src/)
  list(TRANSFORM ARGN APPEND /*.c)
  file(GLOB_RECURSE found CONFIGURE_DEPENDS ${ARGN})
  set(${variable} ${found} PARENT_SCOPE)
endfunction()

include(cmake/recorder.cmake)
include(cmake/reader.cmake)

add_subdirectory(tests/player)
add_subdirectory(tests/generator)
add_subdirectory(bench EXCLUDE_FROM_ALL)

if(RINGSIDE_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(tests/interposer)
endif()
