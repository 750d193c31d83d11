# What flatir's libraries link, for this build and for the users of an installed flatir.

# flatir_find(<Debian package> <argument of find_package>...) notes a library that is missing, and
# flatir_require_found() names all of those at once.
macro(flatir_find debian name)
  find_package(${name} ${ARGN} QUIET)
  if(NOT ${name}_FOUND)
    list(APPEND flatir_missing ${debian})
  endif()
endmacro()

function(flatir_require_found)
  if(flatir_missing)
    list(JOIN flatir_missing " " packages)
    message(FATAL_ERROR "flatir needs libraries that are missing. On Debian or Ubuntu:\n"
                        "  apt-get install ${packages}\n")
  endif()
endfunction()

find_package(Threads REQUIRED)
flatir_find(libfmt-dev fmt)
flatir_find(libexpected-dev tl-expected)
flatir_find(libdlpack-dev dlpack)
# FlatBuffers has spelled its package in three ways; the targets have kept their names.
flatir_find(libflatbuffers-dev FlatBuffers NAMES flatbuffers FlatBuffers Flatbuffers)

# Distributions ship xxHash without a CMake package.
find_path(FLATIR_XXHASH_INCLUDE_DIR xxhash.h)
find_library(FLATIR_XXHASH_LIBRARY NAMES libxxhash.a xxhash)
if(NOT FLATIR_XXHASH_INCLUDE_DIR OR NOT FLATIR_XXHASH_LIBRARY)
  list(APPEND flatir_missing libxxhash-dev)
endif()

if(NOT TARGET flatir::xxhash)
  add_library(flatir::xxhash INTERFACE IMPORTED)
  target_include_directories(flatir::xxhash INTERFACE ${FLATIR_XXHASH_INCLUDE_DIR})
  target_link_libraries(flatir::xxhash INTERFACE ${FLATIR_XXHASH_LIBRARY})
  add_library(flatir::flatbuffers INTERFACE IMPORTED)
  target_link_libraries(flatir::flatbuffers INTERFACE
    $<IF:$<TARGET_EXISTS:flatbuffers::flatbuffers>,flatbuffers::flatbuffers,flatbuffers::flatbuffers_shared>)
endif()
