flatir_library(passes
  PUBLIC_HEADERS facts.h lowering.h pass.h range.h rewriter.h
  SOURCES
    pipeline.cc rewriter.cc
    analysis/divergence.cc analysis/facts.cc analysis/memory_state.cc analysis/range.cc
    analysis/uses.cc
    check/arithmetic.cc check/bounds.cc check/calls.cc check/checks.cc check/evident_faults.cc
    check/memory.cc
    lower/addressing.cc lower/allocate_shared.cc lower/bind_threads.cc lower/calls.cc
    lower/describe_kernel.cc lower/flatten.cc lower/lower_operators.cc lower/pin_accumulators.cc
    lower/split.cc lower/unroll_pinned.cc
    optimize/bind_scalars.cc optimize/cse.cc optimize/dead_code.cc optimize/hoist.cc
    optimize/narrow.cc optimize/rule.cc optimize/rules.cc optimize/simplifier.cc
    optimize/simplify.cc optimize/split_offsets.cc optimize/uniform_indices.cc optimize/unroll.cc
    optimize/vectorize.cc
    tile/cluster_copy.cc tile/cp_async.cc tile/digit_pairs.cc tile/dispatch.cc
    tile/element_function.cc tile/elementwise.cc
    tile/fragment.cc tile/index_fragments.cc tile/lowerings.cc tile/matrix_copy.cc tile/mma_sync.cc
    tile/permute.cc tile/print.cc tile/reduce_fragment.cc tile/reduce_memory.cc tile/reduction.cc
    tile/rules.cc tile/shared_alignment.cc tile/shared_matrix.cc
    tile/shared_to_tmem.cc tile/tcgen05.cc tile/tensor_map.cc tile/tensor_memory.cc tile/tile.cc
    tile/tma.cc tile/tmem_copy.cc tile/vector_copy.cc tile/wgmma.cc
  PUBLIC flatir::ir)

flatir_tests(passes SOURCES tests/passes_test.cc tests/rewriter_test.cc tests/rules_test.cc)
