# Stand-ins for NCCL, so that the plugin runs with no GPU. `make demo` needs only the player.
find_package(ZLIB REQUIRED)

add_library(fake_nccl STATIC fake_nccl.c descriptor.c)
target_include_directories(fake_nccl PUBLIC .)
target_link_libraries(fake_nccl PUBLIC Threads::Threads ${CMAKE_DL_LIBS})
# Plugins look for ncclGetVersion, and the player's clock, in the program.
target_link_options(fake_nccl INTERFACE -rdynamic)

add_executable(ringside-play play.c tape.c)
target_link_libraries(ringside-play PRIVATE fake_nccl ZLIB::ZLIB)
add_executable(ringside-job job.c)
target_link_libraries(ringside-job PRIVATE fake_nccl)
add_executable(ringside-long-job long_job.c)
target_link_libraries(ringside-long-job PRIVATE recorder Threads::Threads)

if(RINGSIDE_TESTS)
  add_executable(ringside-quirks quirks.c)
  target_link_libraries(ringside-quirks PRIVATE fake_nccl)
  add_executable(ringside-soak soak.c)
  target_link_libraries(ringside-soak PRIVATE fake_nccl)
  add_executable(ringside-api-job api_job.c)
  target_link_libraries(ringside-api-job PRIVATE fake_nccl recorder)
  add_executable(ringside-watchdog watchdog.c)
  target_link_libraries(ringside-watchdog PRIVATE recorder Threads::Threads)
  add_library(fake-cupti MODULE fake_cupti.c)
  target_link_libraries(fake-cupti PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
  add_library(cupti-tap OBJECT cupti_tap.c) # linked by hand, where there is a libcupti

  foreach(version RANGE 1 7)
    add_library(spy-v${version} MODULE spy.c)
    target_compile_definitions(spy-v${version} PRIVATE SPY_VERSION=${version})
  endforeach()
endif()
