flatir_library(codegen
  SOURCES
    c_text.cc
    cuda/assembly.cc cuda/cuda.cc cuda/expressions.cc cuda/helpers.cc cuda/instructions.cc
    cuda/names.cc cuda/pairs.cc cuda/prelude.cc cuda/scalar_types.cc cuda/scalars.cc
    cuda/snippets.cc cuda/statements.cc
    host/export.cc host/expressions.cc host/launches.cc host/numbers.cc host/statements.cc
    host/tensors.cc
    nvrtc/cache.cc nvrtc/cubin.cc nvrtc/nvrtc.cc nvrtc/ptxas.cc nvrtc/user_code.cc
  PUBLIC flatir::ir
  PRIVATE flatir::cuda_headers flatir::xxhash)
target_compile_definitions(flatir_codegen PRIVATE
  FLATIR_NVRTC_LIBRARY="${FLATIR_NVRTC_LIBRARY}"
  FLATIR_CUDA_HEADERS="${FLATIR_CUDA_HEADERS}")

file(READ host/prelude.c prelude)
file(CONFIGURE OUTPUT prelude.inc CONTENT "R\"prelude(@prelude@)prelude\"" @ONLY)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS host/prelude.c)
target_include_directories(flatir_codegen PRIVATE ${CMAKE_CURRENT_BINARY_DIR})

flatir_tests(codegen SOURCES tests/cache_test.cc)
