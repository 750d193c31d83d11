flatir_library(golden
  SOURCES
    inputs.cc compare.cc diff.cc reference.cc case.cc
    discover.cc suite.cc snapshot.cc run.cc jobs.cc report.cc bisect.cc
  PUBLIC flatir::engine
  PRIVATE tomlplusplus::tomlplusplus)

flatir_tests(golden SOURCES tests/cases_test.cc tests/harness_test.cc tests/values_test.cc)
