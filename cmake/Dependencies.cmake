# Finds every library. On Debian and Ubuntu, ./x installs them first.

find_package(Threads REQUIRED)
find_package(fmt REQUIRED)
find_package(tl-expected REQUIRED)
find_package(dlpack REQUIRED)
find_package(CLI11 REQUIRED)
find_package(tomlplusplus REQUIRED)
find_package(nlohmann_json REQUIRED)

# FlatBuffers has spelled its package in three ways; the targets have kept their names.
find_package(FlatBuffers REQUIRED CONFIG NAMES flatbuffers FlatBuffers Flatbuffers)
if(NOT TARGET flatbuffers::flatc)
  find_program(FLATIR_FLATC flatc REQUIRED)
  add_executable(flatbuffers::flatc IMPORTED)
  set_target_properties(flatbuffers::flatc PROPERTIES IMPORTED_LOCATION ${FLATIR_FLATC})
endif()
add_library(flatir::flatbuffers INTERFACE IMPORTED)
target_link_libraries(flatir::flatbuffers INTERFACE
  $<IF:$<TARGET_EXISTS:flatbuffers::flatbuffers>,flatbuffers::flatbuffers,flatbuffers::flatbuffers_shared>)

# Distributions ship xxHash without a CMake package.
find_path(FLATIR_XXHASH_INCLUDE_DIR xxhash.h REQUIRED)
find_library(FLATIR_XXHASH_LIBRARY NAMES libxxhash.a xxhash REQUIRED)
add_library(flatir::xxhash INTERFACE IMPORTED)
target_include_directories(flatir::xxhash INTERFACE ${FLATIR_XXHASH_INCLUDE_DIR})
target_link_libraries(flatir::xxhash INTERFACE ${FLATIR_XXHASH_LIBRARY})

include(${CMAKE_CURRENT_LIST_DIR}/Cuda.cmake)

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
