flatir_library(cli
  SOURCES console.cc show.cc pack.cc diff.cc opt.cc build.cc run.cc bisect.cc test.cc
    launch.cc bench.cc stats.cc status_line.cc json.cc exec/child.cc exec/exec.cc exec/recordings.cc
    explain/explain.cc layout/layout.cc layout/picture.cc layout/placement.cc layout/window.cc
  PUBLIC flatir::golden flatir_timing
  PRIVATE $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)

file(RELATIVE_PATH from_programs ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR}/flatir/exec)
target_compile_definitions(flatir_cli PRIVATE FLATIR_EXEC_FROM_PROGRAMS="${from_programs}")

file(READ explain/codes.md codes)
file(READ explain/findings.md findings)
file(CONFIGURE OUTPUT explanations.inc CONTENT "R\"texts(\n@codes@\n@findings@)texts\"" @ONLY)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS explain/codes.md explain/findings.md)
target_include_directories(flatir_cli PRIVATE ${CMAKE_CURRENT_BINARY_DIR})

add_executable(flatir main.cc)
add_dependencies(flatir flatir_exec)
flatir_compile_options(flatir)
# Parsing arguments takes no time, and optimising CLI11 takes half a minute.
target_compile_options(flatir PRIVATE -O0)
target_compile_definitions(flatir PRIVATE FLATIR_VERSION="${PROJECT_VERSION}")
target_link_libraries(flatir PRIVATE flatir::cli flatir_static_fmt CLI11::CLI11)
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
  find_package(Python3 REQUIRED COMPONENTS Interpreter)
  foreach(command explain layout)
    add_test(NAME ${command} COMMAND Python3::Interpreter -B -m unittest test_${command}
             WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}/tests)
    set_tests_properties(${command} PROPERTIES ENVIRONMENT
      "FLATIR=$<TARGET_FILE:flatir>;FLATIR_CACHE=${PROJECT_BINARY_DIR}/cache")
  endforeach()
endif()
