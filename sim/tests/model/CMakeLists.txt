# A literal PTX memory model, and random programs on which the checker has to agree with it.
add_library(flatir_memory_model STATIC
  causality.cc comparison.cc generator.cc listing.cc program.cc recording.cc weakening.cc)
flatir_compile_options(flatir_memory_model)
# Thousands of programs go through it, in a debug build too.
target_compile_options(flatir_memory_model PRIVATE -O2)
target_link_libraries(flatir_memory_model PUBLIC flatir::sim PRIVATE flatir::cuda_headers)

flatir_tests(model SOURCES agreement_test.cc litmus_test.cc LIBRARIES flatir_memory_model)
