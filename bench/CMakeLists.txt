if(NOT FLATIR_TESTS)
  return()
endif()

add_executable(flatir_bench sim_bench.cc)
flatir_compile_options(flatir_bench)
set_target_properties(flatir_bench PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_compile_definitions(flatir_bench PRIVATE
  FLATIR_SIM_KERNELS="${PROJECT_SOURCE_DIR}/sim/tests/kernels")
target_link_libraries(flatir_bench PRIVATE
  flatir_sim_workloads flatir::cuda_headers benchmark::benchmark_main)

# The simulator's yardstick.
find_package(OpenBLAS CONFIG QUIET)
if(OpenBLAS_FOUND)
  target_sources(flatir_bench PRIVATE openblas_bench.cc)
  target_include_directories(flatir_bench SYSTEM PRIVATE ${OpenBLAS_INCLUDE_DIRS})
  target_link_libraries(flatir_bench PRIVATE ${OpenBLAS_LIBRARIES})
endif()
