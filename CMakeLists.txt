cmake_minimum_required(VERSION 3.22)
project(flatir VERSION 0.1.0 LANGUAGES CXX)

option(FLATIR_TESTS "Build the tests and benchmarks" ${PROJECT_IS_TOP_LEVEL})
option(FLATIR_WERROR "Treat compiler warnings as errors" OFF)
set(FLATIR_EXTERNAL_DATA "" CACHE PATH
    "Folder with conformance/ and tensor-core-records/; their tests are skipped without it")

include(cmake/Dependencies.cmake)
include(cmake/Targets.cmake)

if(FLATIR_TESTS)
  enable_testing()
  add_test(NAME layers COMMAND ${CMAKE_COMMAND} -P ${PROJECT_SOURCE_DIR}/cmake/CheckLayers.cmake)
endif()

add_subdirectory(support)
add_subdirectory(schema)
add_subdirectory(ir)
add_subdirectory(passes)
add_subdirectory(codegen)
add_subdirectory(runtime)
add_subdirectory(sim)
add_subdirectory(engine)
add_subdirectory(golden)
add_subdirectory(bench)
add_subdirectory(cli)

include(cmake/Install.cmake)
