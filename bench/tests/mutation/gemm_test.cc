#include <gtest/gtest.h>

#include "survey.h"

namespace flatir::bench {
namespace {

Sizes mnk(int m, int n, int k) {
  return {{"M", std::to_string(m)}, {"N", std::to_string(n)}, {"K", std::to_string(k)}};
}

std::vector<Redundancy> with(std::vector<Redundancy> some, const std::vector<Redundancy>& more) {
  some.insert(some.end(), more.begin(), more.end());
  return some;
}

TEST(Mutants, Ampere) { mutate("sm_80", {}, mnk(128, 128, 192), {}); }

const Redundancy kLastCopies{
    "The last copies are past the end of K, and nothing uses their stages again.",
    {"T.ptx.cp_async.wait_group(0): cp.async.wait_group leaves one more",
     "T.ptx.cp_async.wait_group(0): without cp.async.wait_group"}};

TEST(Mutants, BiasActivation) { mutate("bias_activation", {}, mnk(128, 128, 160), {kLastCopies}); }

const Redundancy kExpectation{
    kCopyReleases, {"full.expect(state.stage, stage_bytes): mbarrier.arrive.expect_tx relaxed"}};

const std::vector<Redundancy> kOnHopper{
    kInitFence,
    kEarlyLaunch,
    kExpectation,
    {kFreesStage,
     {"empty.wait(state): mbarrier.try_wait relaxed",
      "ring.used.arrive(previous): mbarrier.arrive relaxed",
      "ring.used.arrive(previous) #2: mbarrier.arrive relaxed"}}};

TEST(Mutants, HopperBlock) {
  mutate("sm_90a", {{"TILE", "64,128,1"}, {"STAGES", "2"}, {"MAX_BLOCKS", "1"}}, mnk(64, 384, 256),
         kOnHopper);
}

TEST(Mutants, HopperPair) {
  mutate("sm_90a", {{"TILE", "128,128,2"}, {"STAGES", "2"}, {"MAX_BLOCKS", "2"}},
         mnk(256, 384, 256),
         with(kOnHopper,
              {{kInitFenced, {"T.cuda.cluster_sync(): barrier.cluster.arrive relaxed"}},
               {kFreesStage,
                {"used.wait(state): mbarrier.try_wait relaxed",
                 "empty.arrive(state.stage, rank=peer): fence.release at .cta",
                 "empty.arrive(state.stage, rank=peer): without fence.release"}},
               {kOnlyConverges, {"T.cuda.warp_sync(): without bar.warp.sync"}},
               {kOnlyLifetime, {"T.cuda.cluster_sync() #2: barrier.cluster.arrive relaxed"}}}));
}

TEST(Mutants, PingPong) {
  mutate("sm_90a",
         {{"SCHEDULE", "ping_pong"}, {"TILE", "64,64,1"}, {"STAGES", "2"}, {"MAX_BLOCKS", "1"}},
         mnk(64, 384, 192),
         with(kOnHopper, {{"A turn publishes no data. It says that a phase of the ring is over.",
                           {"T.cuda.warp_sync() #3: without bar.warp.sync",
                            "turns.arrive(consumer): mbarrier.arrive relaxed",
                            "turns.wait(dict(stage=1 - consumer, phase=(number - 1) // 2 % 2)): "
                            "mbarrier.try_wait relaxed"}}}));
}

TEST(Mutants, StreamK) {
  mutate("sm_90a",
         {{"SCHEDULE", "stream_k"}, {"TILE", "64,128,1"}, {"STAGES", "2"}, {"MAX_BLOCKS", "3"}},
         mnk(64, 640, 448), kOnHopper);
}

TEST(Mutants, SplitK) {
  mutate("split_k", {{"SPLITS", "3"}, {"STAGES", "3"}}, mnk(16, 64, 1920), {});
}

TEST(Mutants, Grouped) {
  mutate("grouped", {{"TILE_M", "64"}, {"TILE_N", "64"}, {"STAGES", "2"}, {"MAX_BLOCKS", "1"}},
         {{"sizes", "[3, 0, 70]"}, {"M", "73"}, {"N", "64"}, {"K", "192"}}, kOnHopper);
}

TEST(Mutants, Fp8Blocks) {
  mutate("fp8_blocks", {{"CLUSTER", "1"}, {"STAGES", "2"}, {"MAX_BLOCKS", "1"}}, mnk(128, 256, 384),
         {kInitFence, kEarlyLaunch, kExpectation});
}

TEST(Mutants, Int4Weights) { mutate("int4_weights", {}, mnk(16, 64, 768), {kLastCopies}); }

const std::vector<Redundancy> kInPairs{
    kInitFence,
    {kOnlyLifetime, {"T.cuda.cluster_sync(): barrier.cluster.arrive relaxed"}},
    {kOnlyConverges,
     {"T.cuda.warp_sync(): without bar.warp.sync", "T.cuda.warp_sync() #2: without bar.warp.sync"}},
    {kFreesStage, {"empty.wait(ahead): mbarrier.try_wait relaxed"}},
    {kCopyReleases, {"full.expect(ahead.stage, STAGE_BYTES): mbarrier.arrive.expect_tx relaxed"}},
    {kTensorFenced,
     {"drained.wait(target): mbarrier.try_wait relaxed",
      "summed.wait(source): mbarrier.try_wait relaxed",
      "drained.arrive(source.stage, rank=0): fence.release at .cta",
      "drained.arrive(source.stage, rank=0): without fence.release",
      "T.cuda.cluster_sync() #3: barrier.cluster.arrive relaxed"}},
    {kBeforeDealloc, {after_fence(3)}}};

TEST(Mutants, BlockScaled) {
  Sizes sizes = mnk(256, 384, 384);
  sizes["SFA"] = sizes["SFB"] = "integers(1,4)";
  mutate("block_scaled", {{"TILE_N", "128"}, {"STAGES", "2"}, {"MAX_BLOCKS", "2"}}, sizes,
         kInPairs);
}

TEST(Mutants, Blackwell) {
  mutate("sm_100a", {{"TILE_N", "128"}, {"STAGES", "2"}, {"MAX_BLOCKS", "2"}}, mnk(256, 512, 192),
         kInPairs);
}

const std::string kBeforeFence =
    "T.ptx.tcgen05.fence.before_thread_sync(): without tcgen05.fence::before_thread_sync";

TEST(Mutants, BlackwellLoop) {
  mutate("blackwell_1_loop", {}, mnk(128, 128, 192),
         {{kBeforeDealloc, {after_fence(2), kBeforeFence}},
          {kOwnPipeline, {after_fence(3)}},
          {kFreesStage, {"multiplied.wait(state): mbarrier.try_wait relaxed"}}});
}

const std::vector<Redundancy> kInTileRing{
    kInitFence,
    {kBeforeDealloc, {after_fence(2)}},
    {kOnlyConverges, {"T.cuda.warp_sync(): without bar.warp.sync"}},
    {kFreesStage, {"empty.wait(state): mbarrier.try_wait relaxed"}},
    {kCopyReleases,
     {"full.expect(state.stage, (tile_m + tile_n) * tile_k * 2): mbarrier.arrive.expect_tx "
      "relaxed"}}};

TEST(Mutants, BlackwellPipeline) {
  mutate("blackwell_2_pipeline", {}, mnk(128, 128, 448),
         with(kInTileRing,
              {{kBeforeDealloc, {kBeforeFence}},
               {kOwnPipeline, {after_fence(3)}},
               {kTensorFenced, {"summed.wait(PipelineState(1)): mbarrier.try_wait relaxed"}}}));
}

TEST(Mutants, BlackwellWarps) {
  mutate("blackwell_3_warps", {{"STAGES", "2"}, {"MAX_BLOCKS", "1"}}, mnk(128, 384, 192),
         with(kInTileRing, {{kTensorFenced,
                             {"drained.wait(target): mbarrier.try_wait relaxed",
                              "summed.wait(source): mbarrier.try_wait relaxed",
                              "drained.arrive(0): mbarrier.arrive relaxed"}}}));
}

}  // namespace
}  // namespace flatir::bench
