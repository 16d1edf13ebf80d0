# A job on NCCL's C interface, and mocks for it, in a folder apart from the product's libraries.
set(mocks ${PROJECT_BINARY_DIR}/mocks)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${mocks})
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${mocks})
add_compile_options(-Wno-unused-parameter)

add_library(mock_cuda SHARED mock_cuda.c)
set_target_properties(mock_cuda PROPERTIES OUTPUT_NAME cuda SOVERSION 1)
target_link_libraries(mock_cuda PRIVATE Threads::Threads)

add_library(mock_nvml SHARED mock_nvml.c)
set_target_properties(mock_nvml PROPERTIES OUTPUT_NAME nvidia-ml SOVERSION 1
                      LIBRARY_OUTPUT_DIRECTORY ${mocks}/nvml)

function(add_mock_nccl target name)
  add_library(${target} SHARED mock_nccl.c mock_launches.c ../player/fake_nccl.c
              ../player/descriptor.c)
  target_include_directories(${target} PRIVATE ../player)
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name} SOVERSION 2)
  target_compile_definitions(${target} PRIVATE ${ARGN})
  target_link_libraries(${target} PUBLIC mock_cuda Threads::Threads ${CMAKE_DL_LIBS})
endfunction()
add_mock_nccl(mock_nccl nccl VERSION=22105)
add_mock_nccl(mock_msccl msccl VERSION=22304 MSCCL)
add_mock_nccl(mock_mscclpp mscclpp_nccl VERSION=900)

add_executable(nccl-job job.c)
target_link_libraries(nccl-job PRIVATE mock_nccl)
# As Python's extensions are, each with an NCCL of its own.
foreach(library nccl msccl)
  add_library(${library}-extension MODULE job.c)
  target_link_libraries(${library}-extension PRIVATE mock_${library})
endforeach()
