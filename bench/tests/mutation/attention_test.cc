#include <gtest/gtest.h>

#include "survey.h"

namespace flatir::bench {
namespace {

const Definitions kOneBlock{{"D", "64"}, {"MAX_BLOCKS", "1"}};

/// For one block to take in turn.
Sizes heads(int count, int queries, int keys) {
  return {{"H", std::to_string(count)},
          {"G", "1"},
          {"M", std::to_string(queries)},
          {"N", std::to_string(keys)}};
}

const Redundancy kExpectation{
    kCopyReleases,
    {"full.expect(state.stage, rows * D * X.dtype.bits // 8): mbarrier.arrive.expect_tx relaxed"}};

TEST(Mutants, AmpereAttention) {
  mutate("attention_sm_80", kOneBlock, heads(2, 64, 192),
         {{"Each thread happens to load the next Q into the places that it has just read itself.",
           {"T.cuda.cta_sync() #3: bar.sync for a warp only",
            "T.cuda.cta_sync() #3: without bar.sync"}}});
}

TEST(Mutants, HopperAttention) {
  mutate("attention_sm_90a", kOneBlock, heads(3, 128, 384),
         {kInitFence,
          kEarlyLaunch,
          kExpectation,
          {kFreesStage,
           {"empty.wait(state): mbarrier.try_wait relaxed",
            "stream.empty.arrive(state.stage): mbarrier.arrive relaxed"}}});
}

TEST(Mutants, BlackwellAttention) {
  mutate(
      "attention_sm_100a", kOneBlock, heads(2, 256, 384),
      {kInitFence,
       kExpectation,
       {kFreesStage, {"empty.wait(state): mbarrier.try_wait relaxed"}},
       {kTensorFenced,
        {"ring.wait(dict(stage=half, phase=phase)): mbarrier.try_wait relaxed",
         "weighed.arrive(half): mbarrier.arrive relaxed"}},
       {kOnlyConverges, {"T.cuda.warp_sync(): without bar.warp.sync"}},
       {kBeforeDealloc,
        {after_fence(1),
         "T.ptx.tcgen05.fence.before_thread_sync() #2: without tcgen05.fence::before_thread_sync"}},
       {"The wait before it is for a copy, and the last one for tensor memory has its own fence.",
        {after_fence(3)}}});
}

}  // namespace
}  // namespace flatir::bench
