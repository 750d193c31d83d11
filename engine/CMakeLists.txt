flatir_library(engine
  SOURCES bisect.cc compile.cc findings.cc program.cc
  PUBLIC flatir::passes flatir::runtime flatir::sim
  PRIVATE flatir::codegen)

flatir_tests(engine SOURCES tests/running.cc tests/conformance_test.cc)
