# What flatir's libraries link, for this build and for the users of an installed flatir.

if(TARGET flatir::xxhash)
  return()
endif()

find_package(Threads REQUIRED)
find_package(fmt REQUIRED)
find_package(tl-expected REQUIRED)
find_package(dlpack REQUIRED)
find_package(tomlplusplus REQUIRED)

# FlatBuffers has spelled its package in three ways; the targets have kept their names.
find_package(FlatBuffers REQUIRED CONFIG NAMES flatbuffers FlatBuffers Flatbuffers)
add_library(flatir::flatbuffers INTERFACE IMPORTED)
target_link_libraries(flatir::flatbuffers INTERFACE
  $<IF:$<TARGET_EXISTS:flatbuffers::flatbuffers>,flatbuffers::flatbuffers,flatbuffers::flatbuffers_shared>)

# Distributions ship xxHash without a CMake package.
find_path(FLATIR_XXHASH_INCLUDE_DIR xxhash.h REQUIRED)
find_library(FLATIR_XXHASH_LIBRARY NAMES libxxhash.a xxhash REQUIRED)
add_library(flatir::xxhash INTERFACE IMPORTED)
target_include_directories(flatir::xxhash INTERFACE ${FLATIR_XXHASH_INCLUDE_DIR})
target_link_libraries(flatir::xxhash INTERFACE ${FLATIR_XXHASH_LIBRARY})
