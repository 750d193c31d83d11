# A C program that carries flatir's Hopper GEMM, and links no library of flatir.
cmake_minimum_required(VERSION 3.22)
project(multiply LANGUAGES C)

find_package(flatir REQUIRED)

add_executable(multiply multiply.c)
flatir_add_script(multiply ${flatir_SUITE_DIR}/sm_90a.py NAME gemm ARCH sm_90a
                  OPTIONS -D out=float32)

# The simulator stands in for an H100.
enable_testing()
add_test(NAME multiply COMMAND flatir::flatir exec --check -- $<TARGET_FILE:multiply>)
