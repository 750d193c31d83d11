flatir_library(engine
  SOURCES bisect.cc check_kernels.cc chosen.cc compile.cc driver_version.cc findings.cc program.cc
  PUBLIC flatir::passes flatir::runtime flatir::sim
  PRIVATE flatir::codegen)

if(FLATIR_TESTS)
  add_library(flatir_fuzzing STATIC tests/fuzz/campaign.cc tests/fuzz/generator.cc tests/fuzz/tape.cc)
  flatir_compile_options(flatir_fuzzing)
  target_link_libraries(flatir_fuzzing PUBLIC flatir::engine)

  set(tile_fuzzing
    arithmetic.cc campaign.cc judge.cc kernel.cc model.cc operands.cc plants.cc program.cc
    steps_async.cc steps_fragments.cc steps_memory.cc steps_tensor_cores.cc)
  list(TRANSFORM tile_fuzzing PREPEND tests/fuzz/tiles/)
  flatir_program(flatir_fuzz SOURCES tests/fuzz/main.cc ${tile_fuzzing} LIBRARIES flatir_fuzzing)
  add_test(NAME fuzz_host COMMAND flatir_fuzz host 5000)
  add_test(NAME fuzz_kernels COMMAND flatir_fuzz kernel 300)
  add_test(NAME fuzz_tiles COMMAND flatir_fuzz tiles 600)

  # It prints the CUDA, in which one maximum is left, and then the result.
  flatir_program(custom_pass SOURCES ../docs/examples/custom_pass.cc LIBRARIES flatir::engine)
  add_test(NAME custom_pass COMMAND custom_pass)
  set_tests_properties(custom_pass PROPERTIES ENVIRONMENT FLATIR_CACHE=
    PASS_REGULAR_EXPRESSION "= maximum\\(X\\[i\\], 0.0f\\);\n}\n0.0 2.0")
endif()

if(FLATIR_TESTS OR FLATIR_LIBFUZZER)
  add_subdirectory(tests/readers)
endif()

flatir_tests(engine
  SOURCES
    tests/running.cc tests/conformance_test.cc tests/extension_test.cc tests/frozen_test.cc
    tests/launch_test.cc
    tests/replay_test.cc tests/tile_copy_test.cc tests/tile_gemm_test.cc tests/tile_math_test.cc
    tests/values_test.cc
  LIBRARIES flatir_fuzzing flatir::cuda_headers)

# Calls on a card, against a driver table that records them.
flatir_tests(card
  SOURCES
    tests/running.cc tests/recording_driver.cc tests/driver_version_test.cc tests/stream_test.cc
    tests/tensors_test.cc tests/workspace_test.cc
  LIBRARIES flatir::engine flatir::codegen flatir::cuda_headers ${CMAKE_DL_LIBS})

if(FLATIR_TESTS)
  add_library(flatir_nvrtc_12 SHARED tests/nvrtc_12.cc)
  target_link_libraries(flatir_nvrtc_12 PRIVATE -Wl,--no-as-needed flatir::nvrtc ${CMAKE_DL_LIBS})
  set_target_properties(flatir_nvrtc_12 PROPERTIES
    OUTPUT_NAME nvrtc SOVERSION 12 LIBRARY_OUTPUT_DIRECTORY nvrtc_12)
  add_dependencies(card_tests flatir_nvrtc_12)
  set_source_files_properties(tests/driver_version_test.cc PROPERTIES
    COMPILE_DEFINITIONS FLATIR_NVRTC_12="$<TARGET_FILE:flatir_nvrtc_12>")
endif()
