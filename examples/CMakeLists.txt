flatir_program(flatir_demo SOURCES demo.cc LIBRARIES flatir::engine)
target_compile_definitions(flatir_demo PRIVATE
  FLATIR_DEMO_SCRIPT="${PROJECT_SOURCE_DIR}/bench/kernels/blackwell_tile.py")

if(NOT FLATIR_TESTS)
  return()
endif()

add_test(NAME demo COMMAND flatir_demo)
set_tests_properties(demo PROPERTIES ENVIRONMENT FLATIR_CACHE=)

# It prints the CUDA, in which one maximum is left, and then the result.
flatir_program(custom_pass SOURCES custom_pass.cc LIBRARIES flatir::engine)
add_test(NAME custom_pass COMMAND custom_pass)
set_tests_properties(custom_pass PROPERTIES ENVIRONMENT FLATIR_CACHE=
  PASS_REGULAR_EXPRESSION "= maximum\\(X\\[i\\], 0.0f\\);\n}\n0.0 2.0")

# The test `install` builds it. This only tells the linter its flags.
add_library(example_project OBJECT EXCLUDE_FROM_ALL project/gemm_test.cc)
flatir_compile_options(example_project)
target_link_libraries(example_project PRIVATE flatir::golden GTest::gmock)
