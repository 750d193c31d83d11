# A project that uses an installed flatir. Its kernels are in kernels/.
cmake_minimum_required(VERSION 3.22)
project(my_kernels LANGUAGES CXX)

find_package(flatir REQUIRED)
find_package(GTest REQUIRED)
enable_testing()

flatir_add_golden_tests(kernels kernels/ --check)

add_executable(gemm_test gemm_test.cc)
target_link_libraries(gemm_test PRIVATE flatir::golden GTest::gmock_main)
add_test(NAME gemm COMMAND gemm_test WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
