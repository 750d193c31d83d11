flatir_library(golden
  PUBLIC_HEADERS compare.h matchers.h suite.h
  DETAIL_HEADERS diff.h
  SOURCES
    compare.cc diff.cc matmul.cc reference.cc weak.cc table.cc case.cc callee.cc trial.cc
    discover.cc suite.cc plain_ptx.cc snapshot.cc run.cc jobs.cc report.cc bisect.cc
    launch/binding.cc launch/formula.cc launch/kernel.cc launch/launch.cc launch/signature.cc
    launch/source.cc
    python/session.cc
  PUBLIC flatir::engine
  PRIVATE $<BUILD_INTERFACE:flatir::toml> $<BUILD_INTERFACE:flatir::cuda_headers>)

# The program holds the Python that serves references, so that it needs no file beside it.
file(READ python/serve.py server)
file(CONFIGURE OUTPUT embedded/serve.py.inc CONTENT "R\"python(@server@)python\"\n" @ONLY)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS python/serve.py)
target_include_directories(flatir_golden PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/embedded)

flatir_tests(golden
  SOURCES
    tests/files_test.cc tests/harness_test.cc tests/launch_test.cc tests/values_test.cc
    tests/warnings_test.cc)

if(FLATIR_TESTS)
  # Only a build with the Python package is known to have an interpreter with NumPy.
  set(cases ${CMAKE_CURRENT_SOURCE_DIR}/cases)
  if(NOT FLATIR_PYTHON)
    file(GLOB cases CONFIGURE_DEPENDS cases/*)
    list(FILTER cases EXCLUDE REGEX "/python$")
  endif()
  # Under the sanitizers, a case may take longer than the usual limit.
  add_test(NAME golden_cases COMMAND flatir test ${cases} --deny-warnings --timeout 1200)
  set_tests_properties(golden_cases PROPERTIES ENVIRONMENT
    "FLATIR_CACHE=${PROJECT_BINARY_DIR}/cache;FLATIR_PYTHON=${Python_EXECUTABLE}")
endif()
