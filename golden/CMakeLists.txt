flatir_library(golden
  SOURCES
    inputs.cc compare.cc diff.cc reference.cc case.cc
    discover.cc suite.cc snapshot.cc run.cc jobs.cc report.cc bisect.cc
  PUBLIC flatir::engine
  PRIVATE tomlplusplus::tomlplusplus)

flatir_tests(golden SOURCES tests/cases_test.cc tests/harness_test.cc tests/values_test.cc)

if(FLATIR_TESTS)
  # The test `install` builds it. This only tells the linter its flags.
  add_library(example_project OBJECT EXCLUDE_FROM_ALL ../docs/examples/project/gemm_test.cc)
  flatir_compile_options(example_project)
  target_link_libraries(example_project PRIVATE flatir::golden GTest::gmock)
endif()
