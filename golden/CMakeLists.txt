flatir_library(golden
  PUBLIC_HEADERS compare.h matchers.h suite.h
  DETAIL_HEADERS diff.h
  SOURCES
    compare.cc diff.cc reference.cc weak.cc case.cc
    discover.cc suite.cc snapshot.cc run.cc jobs.cc report.cc bisect.cc
  PUBLIC flatir::engine
  PRIVATE tomlplusplus::tomlplusplus)

flatir_tests(golden
  SOURCES tests/files_test.cc tests/harness_test.cc tests/values_test.cc tests/warnings_test.cc)

if(FLATIR_TESTS)
  add_test(NAME golden_cases COMMAND flatir test ${CMAKE_CURRENT_SOURCE_DIR}/cases --deny-warnings)
  set_tests_properties(golden_cases PROPERTIES ENVIRONMENT FLATIR_CACHE=${PROJECT_BINARY_DIR}/cache)
endif()
