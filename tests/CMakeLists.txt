add_subdirectory(readers)
if(NOT FLATIR_TESTS)
  return()
endif()

add_test(NAME layers COMMAND ${CMAKE_COMMAND} -P ${PROJECT_SOURCE_DIR}/cmake/CheckLayers.cmake)

find_package(Python3 REQUIRED COMPONENTS Interpreter)
add_test(NAME lint_checks COMMAND Python3::Interpreter -B -m unittest
         WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}/lint)
set_tests_properties(lint_checks PROPERTIES ENVIRONMENT CMAKE=${CMAKE_COMMAND})

# `./x clients` runs the rest of the folder.
if(FLATIR_PYTHON AND TARGET flatir_libcuda)
  add_test(NAME exec COMMAND ${Python_EXECUTABLE} -B -m pytest -p no:cacheprovider
           test_command.py test_nvcc.py test_print.py test_progress.py
           WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}/exec)
  add_test(NAME export COMMAND flatir exec --check -- ${Python_EXECUTABLE} -B -m pytest
           -p no:cacheprovider test_export.py WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}/exec)
  set_tests_properties(exec export PROPERTIES ENVIRONMENT
    "FLATIR=$<TARGET_FILE:flatir>;FLATIR_CACHE=${PROJECT_BINARY_DIR}/cache;PYTHONPATH=${PROJECT_BINARY_DIR}/python")
endif()

# What goes into a wheel.
set(shipped flatir flatir_python flatir_libcuda flatir_libcudart flatir_libcublas)
list(TRANSFORM shipped REPLACE ".+" "$<$<TARGET_EXISTS:\\0>:$<TARGET_FILE:\\0>>")
add_test(NAME runtimes COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/needs_only_runtimes.sh "${shipped}"
         COMMAND_EXPAND_LISTS)

add_library(flatir_fuzzing STATIC fuzz/campaign.cc fuzz/generator.cc fuzz/tape.cc)
flatir_compile_options(flatir_fuzzing)
flatir_include_root(flatir_fuzzing tests)
target_link_libraries(flatir_fuzzing PUBLIC flatir::engine)

set(tile_fuzzing
  arithmetic.cc campaign.cc judge.cc kernel.cc model.cc operands.cc plants.cc program.cc
  steps_async.cc steps_fragments.cc steps_memory.cc steps_tensor_cores.cc)
list(TRANSFORM tile_fuzzing PREPEND fuzz/tiles/)
flatir_program(flatir_fuzz SOURCES fuzz/main.cc ${tile_fuzzing} LIBRARIES flatir_fuzzing)
add_test(NAME fuzz_host COMMAND flatir_fuzz host 5000)
add_test(NAME fuzz_kernels COMMAND flatir_fuzz kernel 300)
add_test(NAME fuzz_tiles COMMAND flatir_fuzz tiles 600)

flatir_tests(whole
  SOURCES conformance_test.cc extension_test.cc
  LIBRARIES flatir_running flatir_fuzzing)

string(TOUPPER CMAKE_CXX_FLAGS_${CMAKE_BUILD_TYPE} flags)
add_test(NAME install COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/install_test.sh
         ${PROJECT_SOURCE_DIR} ${PROJECT_BINARY_DIR} -G${CMAKE_GENERATOR}
         -DCMAKE_CXX_COMPILER=${CMAKE_CXX_COMPILER} "-DCMAKE_CXX_FLAGS=${${flags}} -O0"
         "-DCMAKE_C_FLAGS=${${flags}}" --no-warn-unused-cli)
set_tests_properties(install PROPERTIES ENVIRONMENT FLATIR_CACHE=${PROJECT_BINARY_DIR}/cache)
