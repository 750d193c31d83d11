# find_package(flatir) gives the program as flatir::flatir, and a library for each folder, such as
# flatir::ir, flatir::engine and flatir::golden. Building against them needs no CUDA.

include(${CMAKE_CURRENT_LIST_DIR}/Libraries.cmake)
flatir_require_found()
# The libraries name it as a private dependency, and it links nothing.
if(NOT TARGET flatir::cuda_headers)
  add_library(flatir::cuda_headers INTERFACE IMPORTED)
endif()
include(${CMAKE_CURRENT_LIST_DIR}/flatirTargets.cmake)

# flatir_add_golden_tests(<name> <folder> [<option of flatir test>...]) adds the folder to CTest.
function(flatir_add_golden_tests name folder)
  cmake_path(ABSOLUTE_PATH folder)
  add_test(NAME ${name} COMMAND flatir::flatir test ${folder} ${ARGN})
endfunction()
