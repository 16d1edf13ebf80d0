add_library(idle-plugin MODULE idle_plugin.c)
target_include_directories(idle-plugin PRIVATE ../tests/player)

add_executable(bench-callbacks callbacks.c)
target_link_libraries(bench-callbacks PRIVATE fake_nccl)

# Finds CUDA and NCCL at run time, so it builds anywhere.
add_executable(bench-all-reduce gpu/all_reduce.c)
target_link_libraries(bench-all-reduce PRIVATE Threads::Threads ${CMAKE_DL_LIBS})

add_custom_target(benchmarks DEPENDS idle-plugin bench-callbacks bench-all-reduce ringside-generate ringside-job
                  ringside-long-job)
