flatir_library(engine
  PUBLIC_HEADERS bisect.h compile.h program.h
  SOURCES
    arguments.cc bisect.cc check_kernels.cc compile.cc driver_version.cc export.cc findings.cc
    lint_names.cc program.cc rejection.cc schedules.cc selection.cc tensor_maps.cc writes.cc
    foreign/arguments.cc foreign/cuda_file.cc foreign/launch.cc
  PUBLIC flatir::passes flatir::runtime flatir::sim
  PRIVATE flatir::codegen)

if(FLATIR_TESTS)
  add_library(flatir_running STATIC tests/running.cc)
  flatir_compile_options(flatir_running)
  target_compile_options(flatir_running PRIVATE -O0)
  target_link_libraries(flatir_running PUBLIC flatir::engine flatir::testing)
endif()

flatir_tests(engine
  SOURCES
    tests/arguments_test.cc tests/assembly_test.cc tests/copy_options_test.cc tests/frozen_test.cc
    tests/launch_test.cc tests/replay_test.cc tests/storage_types_test.cc
    tests/tensor_memory_test.cc tests/tile_copy_test.cc tests/tile_gemm_test.cc
    tests/tile_map_test.cc tests/tile_math_test.cc tests/upstream_test.cc tests/values_test.cc
  LIBRARIES flatir_running flatir::cuda_headers)

# Calls on a card, against a driver table that records them.
flatir_tests(card
  SOURCES
    tests/driver_version_test.cc tests/recording_driver.cc tests/stream_test.cc
    tests/targets_test.cc tests/tensors_test.cc tests/workspace_test.cc
  LIBRARIES flatir_running flatir::codegen flatir::cuda_headers ${CMAKE_DL_LIBS})

if(FLATIR_TESTS)
  add_library(flatir_nvrtc_12 SHARED tests/nvrtc_12.cc)
  target_link_libraries(flatir_nvrtc_12 PRIVATE -Wl,--no-as-needed flatir::nvrtc ${CMAKE_DL_LIBS})
  set_target_properties(flatir_nvrtc_12 PROPERTIES
    OUTPUT_NAME nvrtc SOVERSION 12 LIBRARY_OUTPUT_DIRECTORY nvrtc_12)
  add_dependencies(card_tests flatir_nvrtc_12)
  set_source_files_properties(tests/driver_version_test.cc PROPERTIES
    COMPILE_DEFINITIONS FLATIR_NVRTC_12="$<TARGET_FILE:flatir_nvrtc_12>")
endif()
