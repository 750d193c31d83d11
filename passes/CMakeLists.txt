flatir_library(passes
  SOURCES
    pipeline.cc rewriter.cc addressing.cc
    analysis/facts.cc analysis/memory_state.cc analysis/range.cc analysis/uses.cc
    simplify/rule.cc simplify/rules.cc simplify/simplifier.cc simplify/simplify.cc
    check/arithmetic.cc check/bounds.cc check/calls.cc check/checks.cc check/evident_faults.cc
    check/memory.cc
    tile/cp_async.cc tile/dispatch.cc tile/elementwise.cc tile/fragment.cc tile/index_fragments.cc
    tile/matrix_copy.cc tile/mma_sync.cc tile/reduce.cc tile/rules.cc tile/shared_matrix.cc
    tile/tcgen05.cc tile/tile.cc tile/tma.cc tile/wgmma.cc
    allocate_shared.cc bind_scalars.cc bind_threads.cc calls.cc cse.cc dead_code.cc
    describe_kernel.cc flatten.cc hoist.cc lower_operators.cc narrow.cc pin_accumulators.cc
    split.cc unroll.cc vectorize.cc
  PUBLIC flatir::ir)

flatir_tests(passes SOURCES tests/passes_test.cc tests/rules_test.cc)
