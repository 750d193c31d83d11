flatir_library(runtime
  PUBLIC_HEADERS array.h device.h executable.h tensor_map.h
  SOURCES
    array.cc device.cc executable.cc
    driver/calls.cc driver/launch.cc driver/libcuda.cc driver/stream.cc driver/tensor_map.cc
    host/arguments.cc host/guard.cc host/interpreter.cc host/memory.cc host/numbers.cc host/replay.cc
    host/tensor_map.cc
    launch/launcher.cc launch/loaded_image.cc launch/ready_launch.cc launch/reports.cc
    launch/staging.cc launch/tensor_map.cc launch/workspace.cc
  PUBLIC flatir::ir dlpack::dlpack
  PRIVATE flatir::cuda_headers)

flatir_tests(runtime SOURCES tests/builder_test.cc tests/interpreter_test.cc)

# Under the sanitizers, GCC 12 takes a variant's other alternatives for uninitialised.
target_compile_options(flatir_runtime PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>)
