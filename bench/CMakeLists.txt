set(demo_script FLATIR_DEMO_SCRIPT="${CMAKE_CURRENT_SOURCE_DIR}/kernels/blackwell_tile.py")

flatir_program(flatir_demo SOURCES demo.cc LIBRARIES flatir::engine)
target_compile_definitions(flatir_demo PRIVATE ${demo_script})

if(NOT FLATIR_TESTS)
  return()
endif()

add_test(NAME demo COMMAND flatir_demo)
set_tests_properties(demo PROPERTIES ENVIRONMENT FLATIR_CACHE=)

flatir_program(flatir_bench
  SOURCES call_bench.cc compiler_bench.cc format_bench.cc golden_bench.cc heap.cc sim_bench.cc
  LIBRARIES flatir::golden flatir_sim_workloads flatir::cuda_headers benchmark::benchmark_main)
target_compile_definitions(flatir_bench PRIVATE
  ${demo_script} FLATIR_SIM_KERNELS="${PROJECT_SOURCE_DIR}/sim/tests/kernels"
  FLATIR_GOLDEN_CASES="${PROJECT_SOURCE_DIR}/golden/cases")

# The simulator's yardstick.
find_package(OpenBLAS CONFIG QUIET)
if(OpenBLAS_FOUND)
  target_sources(flatir_bench PRIVATE openblas_bench.cc)
  target_include_directories(flatir_bench SYSTEM PRIVATE ${OpenBLAS_INCLUDE_DIRS})
  target_link_libraries(flatir_bench PRIVATE ${OpenBLAS_LIBRARIES})
endif()
