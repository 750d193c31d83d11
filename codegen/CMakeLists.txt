flatir_library(codegen
  SOURCES
    cuda/assembly.cc cuda/cuda.cc cuda/expressions.cc cuda/helpers.cc cuda/instructions.cc
    cuda/names.cc cuda/pairs.cc cuda/prelude.cc cuda/scalar_types.cc cuda/scalars.cc
    cuda/snippets.cc cuda/statements.cc
    nvrtc/cache.cc nvrtc/cubin.cc nvrtc/nvrtc.cc nvrtc/ptxas.cc nvrtc/user_code.cc
  PUBLIC flatir::ir
  PRIVATE flatir::cuda_headers flatir::xxhash)
target_compile_definitions(flatir_codegen PRIVATE
  FLATIR_NVRTC_LIBRARY="${FLATIR_NVRTC_LIBRARY}"
  FLATIR_CUDA_HEADERS="$<JOIN:$<TARGET_PROPERTY:flatir::cuda_headers,INTERFACE_INCLUDE_DIRECTORIES>,:>")

flatir_tests(codegen SOURCES tests/cache_test.cc)
