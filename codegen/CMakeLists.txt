flatir_library(codegen
  SOURCES
    cuda.cc statements.cc expressions.cc scalars.cc instructions.cc names.cc prelude.cc
    nvrtc.cc cache.cc cubin.cc
  PUBLIC flatir::ir
  PRIVATE flatir::cuda_headers flatir::xxhash ${CMAKE_DL_LIBS})
set_source_files_properties(nvrtc.cc PROPERTIES
  COMPILE_DEFINITIONS FLATIR_NVRTC_LIBRARY="${FLATIR_NVRTC_LIBRARY}")

flatir_tests(codegen SOURCES tests/cache_test.cc)
