flatir_library(runtime
  SOURCES
    arguments.cc array.cc assertions.cc device.cc executable.cc interpreter.cc launch.cc launcher.cc
    libcuda.cc loaded_image.cc memory.cc replay.cc staging.cc stream.cc tensor_map.cc workspace.cc
  PUBLIC flatir::ir dlpack::dlpack
  PRIVATE flatir::cuda_headers ${CMAKE_DL_LIBS})

flatir_tests(runtime SOURCES tests/builder_test.cc tests/interpreter_test.cc)

# Under the sanitizers, GCC 12 takes a variant's other alternatives for uninitialised.
target_compile_options(flatir_runtime PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>)
