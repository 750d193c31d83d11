flatir_library(runtime
  SOURCES
    arguments.cc array.cc device.cc executable.cc interpreter.cc launcher.cc libcuda.cc memory.cc
    replay.cc staging.cc tensor_map.cc
  PUBLIC flatir::ir dlpack::dlpack
  PRIVATE flatir::cuda_headers ${CMAKE_DL_LIBS})

flatir_tests(runtime SOURCES tests/builder_test.cc tests/interpreter_test.cc)

# Under the sanitizers, GCC 12 takes a variant's other alternatives for uninitialised.
set_source_files_properties(executable.cc PROPERTIES
  COMPILE_OPTIONS $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>)
