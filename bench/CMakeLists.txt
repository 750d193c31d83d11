set(demo_script FLATIR_DEMO_SCRIPT="${CMAKE_CURRENT_SOURCE_DIR}/kernels/blackwell_tile.py")
set(gemm_folder FLATIR_GEMM_FOLDER="${CMAKE_CURRENT_SOURCE_DIR}/gemm")

flatir_program(flatir_demo SOURCES demo.cc LIBRARIES flatir::engine)
target_compile_definitions(flatir_demo PRIVATE ${demo_script})

if(NOT FLATIR_TESTS)
  return()
endif()

add_test(NAME demo COMMAND flatir_demo)
set_tests_properties(demo PROPERTIES ENVIRONMENT FLATIR_CACHE=)

add_library(flatir_race STATIC
  race/card.cc race/cublas.cc race/entrant.cc race/inspect.cc race/race.cc race/scores.cc)
flatir_compile_options(flatir_race)
target_link_libraries(flatir_race
  PUBLIC flatir::golden flatir::cuda_headers
  PRIVATE flatir::codegen nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})

flatir_program(flatir_gemm SOURCES race/main.cc LIBRARIES flatir_race benchmark::benchmark CLI11::CLI11)
target_compile_definitions(flatir_gemm PRIVATE ${gemm_folder})
# Nothing in these two is timed, and their libraries are slow to optimise.
set_source_files_properties(race/main.cc race/scores.cc PROPERTIES COMPILE_OPTIONS -O0)

flatir_tests(bench SOURCES tests/kernels_test.cc tests/race_test.cc LIBRARIES flatir_race)
add_test(NAME gemm_cases
         COMMAND flatir test ${CMAKE_CURRENT_SOURCE_DIR}/gemm --device sim --deny-warnings)
add_test(NAME gemm_benchmark COMMAND flatir_gemm --shape 256)
set_tests_properties(gemm_cases gemm_benchmark PROPERTIES
  ENVIRONMENT FLATIR_CACHE=${PROJECT_BINARY_DIR}/cache)

flatir_program(flatir_bench
  SOURCES call_bench.cc compiler_bench.cc format_bench.cc golden_bench.cc heap.cc sim_bench.cc
  LIBRARIES flatir::golden flatir_sim_workloads flatir::cuda_headers benchmark::benchmark_main)
target_compile_definitions(flatir_bench PRIVATE
  ${demo_script} ${gemm_folder} FLATIR_SIM_KERNELS="${PROJECT_SOURCE_DIR}/sim/tests/kernels"
  FLATIR_GOLDEN_CASES="${PROJECT_SOURCE_DIR}/golden/cases")

# The simulator's yardstick.
find_package(OpenBLAS CONFIG QUIET)
if(OpenBLAS_FOUND)
  target_sources(flatir_bench PRIVATE openblas_bench.cc)
  target_include_directories(flatir_bench SYSTEM PRIVATE ${OpenBLAS_INCLUDE_DIRS})
  target_link_libraries(flatir_bench PRIVATE ${OpenBLAS_LIBRARIES})
endif()
