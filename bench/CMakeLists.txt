# What `flatir bench` does. It is installed only because the command's library links it.
add_library(flatir_timing STATIC
  timing/benchmark.cc timing/candidate.cc timing/card.cc timing/command.cc timing/cublas.cc
  timing/inspect.cc timing/product.cc timing/reference.cc timing/scores.cc timing/suite.cc
  timing/table.cc timing/workload.cc)
flatir_compile_options(flatir_timing)
flatir_group_by_folder(flatir_timing)
flatir_include_root(flatir_timing bench)
target_link_libraries(flatir_timing
  PUBLIC flatir::engine
  PRIVATE flatir::codegen flatir::cuda_headers $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)
install(TARGETS flatir_timing EXPORT flatirTargets)
# Nothing in it is timed, and the JSON library is slow to optimise.
set_source_files_properties(timing/scores.cc PROPERTIES COMPILE_OPTIONS -O0 SKIP_UNITY_BUILD_INCLUSION ON)

# The scripts that `flatir bench` runs. In a build or a wheel, they lie beside the program.
file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/gemm ${PROJECT_BINARY_DIR}/suite SYMBOLIC)
file(RELATIVE_PATH from_programs ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_DATADIR}/flatir/suite)
target_compile_definitions(flatir_timing PRIVATE FLATIR_SUITE_FROM_PROGRAMS="${from_programs}")
if(SKBUILD)
  install(DIRECTORY gemm/ DESTINATION flatir/suite COMPONENT wheel)
else()
  install(DIRECTORY gemm/ DESTINATION ${CMAKE_INSTALL_DATADIR}/flatir/suite)
endif()

if(NOT FLATIR_TESTS)
  return()
endif()

# CUDA kernels that measure the simulator. Its tests run them too.
add_library(flatir_workloads STATIC kernels/cuda/workloads.cc)
flatir_compile_options(flatir_workloads)
flatir_include_root(flatir_workloads bench)
target_link_libraries(flatir_workloads PUBLIC flatir::sim PRIVATE flatir::nvrtc)

flatir_program(flatir_gemm
  SOURCES timing/main.cc
  LIBRARIES flatir_timing flatir::cuda_headers benchmark::benchmark CLI11::CLI11)
# Parsing arguments takes no time, and optimising CLI11 takes half a minute.
target_compile_options(flatir_gemm PRIVATE -O0)

flatir_tests(bench
  SOURCES tests/kernels_test.cc tests/timing_test.cc
  LIBRARIES flatir_timing flatir::golden flatir::cuda_headers)
flatir_tests(mutation
  SOURCES tests/mutation/attention_test.cc tests/mutation/edits.cc tests/mutation/gemm_test.cc
    tests/mutation/mutants.cc tests/mutation/subject.cc tests/mutation/survey.cc
  LIBRARIES flatir::engine flatir::cuda_headers)
# Under the sanitizers, a case may take longer than the usual limit.
add_test(NAME gemm_cases
         COMMAND flatir test ${CMAKE_CURRENT_SOURCE_DIR}/gemm --device sim --deny-warnings --timeout 1200)
add_test(NAME gemm_benchmark COMMAND flatir_gemm --shape 256)
set_tests_properties(gemm_cases gemm_benchmark PROPERTIES
  ENVIRONMENT FLATIR_CACHE=${PROJECT_BINARY_DIR}/cache)

enable_language(C)
foreach(script golden/cases/simt/axpy bench/gemm/sm_90a)
  cmake_path(GET script FILENAME name)
  add_custom_command(OUTPUT ${name}.c ${name}.h DEPENDS flatir DEPFILE ${name}.d VERBATIM
    COMMAND ${CMAKE_COMMAND} -E env FLATIR_CACHE=${PROJECT_BINARY_DIR}/cache $<TARGET_FILE:flatir>
            build ${PROJECT_SOURCE_DIR}/${script}.py --arch sm_90a --emit c -o ${name}.c --depfile ${name}.d)
endforeach()

flatir_program(flatir_bench
  SOURCES micro/call_bench.cc micro/compiler_bench.cc micro/export_bench.cc micro/format_bench.cc
    micro/golden_bench.cc micro/heap.cc micro/idle_libcuda.cc micro/sim_bench.cc axpy.c sm_90a.c
  LIBRARIES flatir::golden flatir_workloads flatir::cuda_headers benchmark::benchmark_main)
# Nothing is timed here. It shows that the benchmarks can still read their scripts.
add_test(NAME script_benchmarks
         COMMAND flatir_bench --benchmark_filter=ScriptToCuda|Exported --benchmark_min_time=0)
set_tests_properties(script_benchmarks PROPERTIES FAIL_REGULAR_EXPRESSION "ERROR OCCURRED")
target_compile_definitions(flatir_bench PRIVATE
  FLATIR_GEMM_FOLDER="${CMAKE_CURRENT_SOURCE_DIR}/gemm"
  FLATIR_DEMO_SCRIPT="${CMAKE_CURRENT_SOURCE_DIR}/kernels/blackwell_tile.py"
  FLATIR_SIM_KERNELS="${CMAKE_CURRENT_SOURCE_DIR}/kernels/cuda"
  FLATIR_GOLDEN_CASES="${PROJECT_SOURCE_DIR}/golden/cases")

# The baseline for the simulator's speed.
find_package(OpenBLAS CONFIG QUIET)
if(OpenBLAS_FOUND)
  target_sources(flatir_bench PRIVATE micro/openblas_bench.cc)
  target_include_directories(flatir_bench SYSTEM PRIVATE ${OpenBLAS_INCLUDE_DIRS})
  target_link_libraries(flatir_bench PRIVATE ${OpenBLAS_LIBRARIES})
endif()
