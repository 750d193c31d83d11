# Finds every library. On Debian and Ubuntu, ./x installs them first.

include(${CMAKE_CURRENT_LIST_DIR}/Libraries.cmake)
flatir_find(libcli11-dev CLI11)
flatir_find(nlohmann-json3-dev nlohmann_json)
flatir_find(libtomlplusplus-dev tomlplusplus)

if(NOT TARGET flatbuffers::flatc)
  find_program(FLATIR_FLATC flatc)
  if(NOT FLATIR_FLATC)
    list(APPEND flatir_missing flatbuffers-compiler)
  endif()
  add_executable(flatbuffers::flatc IMPORTED)
  set_target_properties(flatbuffers::flatc PROPERTIES IMPORTED_LOCATION ${FLATIR_FLATC})
endif()

# Fatbins are compressed with these. Distributions ship LZ4 without a CMake package. They are linked
# statically, like every library but the C and C++ runtimes, so that a wheel needs none of them.
add_library(flatir::compression INTERFACE IMPORTED)
foreach(name zstd lz4)
  find_path(FLATIR_${name}_INCLUDE_DIR ${name}.h)
  find_library(FLATIR_${name}_ARCHIVE NAMES lib${name}.a ${name})
  if(NOT FLATIR_${name}_INCLUDE_DIR OR NOT FLATIR_${name}_ARCHIVE)
    list(APPEND flatir_missing lib${name}-dev)
  endif()
  target_include_directories(flatir::compression INTERFACE ${FLATIR_${name}_INCLUDE_DIR})
  target_link_libraries(flatir::compression INTERFACE ${FLATIR_${name}_ARCHIVE})
endforeach()

if(FLATIR_PYTHON)
  flatir_find(python3-dev Python 3.10 COMPONENTS Interpreter Development.Module
              ${SKBUILD_SABI_COMPONENT})
endif()

if(FLATIR_TESTS)
  flatir_find(libgmock-dev GTest)
  flatir_find(libbenchmark-dev benchmark)
  flatir_find(librapidcheck-dev rapidcheck)
endif()

flatir_require_found()

# Only the headers of toml++, since Debian's target would link a shared library.
add_library(flatir::toml INTERFACE IMPORTED)
target_include_directories(flatir::toml INTERFACE
  $<TARGET_PROPERTY:tomlplusplus::tomlplusplus,INTERFACE_INCLUDE_DIRECTORIES>)

include(${CMAKE_CURRENT_LIST_DIR}/Cuda.cmake)
