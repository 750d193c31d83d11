flatir_library(cli
  SOURCES console.cc show.cc pack.cc diff.cc opt.cc build.cc run.cc bisect.cc test.cc
    launch.cc bench.cc stats.cc json.cc exec/child.cc exec/exec.cc exec/recordings.cc
  PUBLIC flatir::golden flatir_timing
  PRIVATE $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)

file(RELATIVE_PATH from_programs ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR}/flatir/exec)
target_compile_definitions(flatir_cli PRIVATE FLATIR_EXEC_FROM_PROGRAMS="${from_programs}")

add_executable(flatir main.cc)
add_dependencies(flatir flatir_exec)
flatir_compile_options(flatir)
# Parsing arguments takes no time, and optimising CLI11 takes half a minute.
target_compile_options(flatir PRIVATE -O0)
target_compile_definitions(flatir PRIVATE FLATIR_VERSION="${PROJECT_VERSION}")
target_link_libraries(flatir PRIVATE flatir::cli CLI11::CLI11)
set_target_properties(flatir PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

flatir_tests(cli
  SOURCES
    tests/bench_test.cc tests/commands_test.cc tests/findings_test.cc tests/imports_test.cc
    tests/script_rules_test.cc tests/script_values_test.cc
  LIBRARIES nlohmann_json::nlohmann_json)
if(FLATIR_TESTS)
  add_dependencies(cli_tests flatir)
  add_test(NAME format COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/tests/format_test.sh
           $<TARGET_FILE:flatir> $<TARGET_FILE:flatbuffers::flatc> ${PROJECT_SOURCE_DIR}/schema)
  set_tests_properties(format PROPERTIES SKIP_RETURN_CODE 77)
endif()
