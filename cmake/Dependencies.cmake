# Finds every library. On Debian and Ubuntu, ./x installs them first.

include(${CMAKE_CURRENT_LIST_DIR}/Libraries.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/Cuda.cmake)
find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)

if(NOT TARGET flatbuffers::flatc)
  find_program(FLATIR_FLATC flatc REQUIRED)
  add_executable(flatbuffers::flatc IMPORTED)
  set_target_properties(flatbuffers::flatc PROPERTIES IMPORTED_LOCATION ${FLATIR_FLATC})
endif()

if(FLATIR_TESTS)
  find_package(GTest REQUIRED)
  find_package(benchmark REQUIRED)
  find_package(rapidcheck REQUIRED)

  # Only a baseline for the benchmarks, which do without it.
  find_package(OpenBLAS CONFIG QUIET)
  if(OpenBLAS_FOUND)
    add_library(flatir::openblas INTERFACE IMPORTED)
    target_include_directories(flatir::openblas INTERFACE ${OpenBLAS_INCLUDE_DIRS})
    target_link_libraries(flatir::openblas INTERFACE ${OpenBLAS_LIBRARIES})
  endif()
endif()
