// Breaks each barrier, wait, fence and count of the GEMMs in turn, and requires the checker to
// notice. What it need not notice is listed here with the reason, and the list must be exact.
// With FLATIR_SHOW_MUTANTS set, it prints each mutant and what was found.

#include <flatir/ir/script.h>
#include <flatir/support/file.h>
#include <flatir/support/tests/testing.h>

#include <cstdlib>
#include <map>

#include "mutants.h"
#include "subject.h"

namespace flatir::bench {
namespace {

using namespace testing;
using Definitions = decltype(ir::ScriptOptions::definitions);

constexpr std::uint64_t kSeeds = 4;

struct Sizes {
  int m = 0;
  int n = 0;
  int k = 0;
};

/// Mutants that are still right.
struct Redundancy {
  std::string_view reason;
  std::vector<std::string> mutants;
};

constexpr std::string_view kInitReleased =
    "The barrier that follows releases the initialisation by itself.";
constexpr std::string_view kInitFenced = "fence.mbarrier_init has released all that is needed.";
constexpr std::string_view kOnlyFaster = "It only lets the next kernel start sooner.";
constexpr std::string_view kFreesStage =
    "The signal publishes no data. It says that a tensor core has finished reading a stage.";
constexpr std::string_view kCopyReleases =
    "The copy releases its own data when it completes, and the thread has written none.";
constexpr std::string_view kTensorFenced =
    "Only tensor memory is passed on, and tcgen05 fences compose with relaxed signals.";
constexpr std::string_view kOnlyLifetime = "It only says that the other block is there.";
constexpr std::string_view kOnlyConverges =
    "It gathers the warp's lanes for an .aligned instruction, which waits for them too.";
constexpr std::string_view kBeforeDealloc =
    "Every load has been awaited, and the fences order no dealloc, which is synchronous.";
constexpr std::string_view kOwnPipeline =
    "The products before are this thread's own, into the same accumulator.";

std::string folder() { return source_path("bench/gemm"); }

Subject subject_of(std::string_view name, const Definitions& definitions, Sizes sizes) {
  const std::string file = fmt::format("{}.py", name);
  const std::string path = folder() + "/" + file;
  const ir::Module script = must(ir::parse_script(
      must(read_file(path)).view(), {.file = file, .definitions = definitions, .path = path}));
  engine::Inputs inputs;
  for (const ir::Var& parameter : must(engine::entry_function(script, "")).params())
    inputs.emplace(parameter.name(), engine::Integers{-3, 3});
  for (const auto& [symbol, size] : {std::pair("M", sizes.m), {"N", sizes.n}, {"K", sizes.k}})
    inputs.emplace(symbol, must(engine::parse_input(std::to_string(size))));
  return must(Subject::make(script, inputs));
}

/// The first finding under any seed, or "". A run without one must give the right result.
std::string first_finding(const Subject& subject, std::string_view ptx,
                          const std::vector<std::byte>& right) {
  for (std::uint64_t seed = 0; seed < kSeeds; ++seed) {
    const Observation seen = must(subject.run(ptx, seed));
    if (!seen.findings.empty()) return to_string(seen.findings.front());
    EXPECT_TRUE(seen.result == right) << "a wrong result and no finding, with seed " << seed;
  }
  return "";
}

/// The sizes should give each block several tiles, and each tile more steps than there are stages.
void mutate(std::string_view name, const Definitions& definitions, Sizes sizes,
            const std::vector<Redundancy>& redundancies) {
  const Subject subject = subject_of(name, definitions, sizes);
  const std::vector<std::byte> right = must(subject.run(subject.own_ptx(), 0)).result;
  ASSERT_EQ(first_finding(subject, subject.own_ptx(), right), "");

  std::map<std::string, std::string_view> reasons;
  for (const auto& [reason, mutants] : redundancies) {
    for (const std::string& mutant : mutants) reasons.emplace(mutant, reason);
  }
  const std::vector<Mutant> mutants = must(mutants_of(subject.compiled(), folder()));
  const std::size_t listed_count = reasons.size();
  EXPECT_GT(mutants.size(), 2 * listed_count);
  for (const Mutant& mutant : mutants) {
    SCOPED_TRACE(mutant.name);
    const std::string finding = first_finding(subject, mutant.ptx, right);
    if (std::getenv("FLATIR_SHOW_MUTANTS") != nullptr)
      fmt::print("{}\n    {}\n", mutant.name, finding.substr(0, finding.find('\n')));
    if (const auto listed = reasons.extract(mutant.name)) {
      EXPECT_EQ(finding, "") << "It is listed as redundant: " << listed.mapped();
    } else if (finding.empty()) {
      ADD_FAILURE() << "The checker finds nothing, and the mutant is not listed as redundant.";
    }
  }
  fmt::print("{} mutants, of which {} are redundant\n", mutants.size(), listed_count);
  for (const auto& [mutant, reason] : reasons) ADD_FAILURE() << "There is no mutant " << mutant;
}

std::vector<Redundancy> with(std::vector<Redundancy> some, const std::vector<Redundancy>& more) {
  some.insert(some.end(), more.begin(), more.end());
  return some;
}

std::string after_fence(int number) {
  return fmt::format(
      "T.ptx.tcgen05.fence.after_thread_sync() #{}: without tcgen05.fence::after_thread_sync",
      number);
}

TEST(Mutants, Ampere) { mutate("sm_80", {}, {128, 128, 192}, {}); }

TEST(Mutants, BiasActivation) {
  mutate("bias_activation", {}, {128, 128, 160},
         {{"The last copies are past the end of K, and nothing uses their stages again.",
           {"T.ptx.cp_async.wait_group(0): cp.async.wait_group leaves one more",
            "T.ptx.cp_async.wait_group(0): without cp.async.wait_group"}}});
}

const Redundancy kInitFence{
    kInitReleased, {"T.ptx.fence.mbarrier_init(): without fence.mbarrier_init.release.cluster"}};

const std::vector<Redundancy> kOnHopper{
    kInitFence,
    {kOnlyFaster,
     {"T.ptx.griddepcontrol.launch_dependents(): without griddepcontrol.launch_dependents"}},
    {kCopyReleases, {"full.expect(state.stage, stage_bytes): mbarrier.arrive.expect_tx relaxed"}},
    {kFreesStage,
     {"empty.wait(state): mbarrier.try_wait relaxed",
      "ring.used.arrive(previous): mbarrier.arrive relaxed",
      "ring.used.arrive(previous) #2: mbarrier.arrive relaxed"}}};

TEST(Mutants, HopperBlock) {
  mutate("sm_90a", {{"TILE", "64,128,1"}, {"STAGES", "2"}, {"MAX_BLOCKS", "1"}}, {64, 384, 256},
         kOnHopper);
}

TEST(Mutants, HopperPair) {
  mutate("sm_90a", {{"TILE", "128,128,2"}, {"STAGES", "2"}, {"MAX_BLOCKS", "2"}}, {256, 384, 256},
         with(kOnHopper,
              {{kInitFenced, {"T.cuda.cluster_sync(): barrier.cluster.arrive relaxed"}},
               {kFreesStage,
                {"used.wait(state): mbarrier.try_wait relaxed",
                 "empty.arrive(state.stage, rank=peer): fence.release at .cta",
                 "empty.arrive(state.stage, rank=peer): without fence.release"}},
               {kOnlyConverges, {"T.cuda.warp_sync(): without bar.warp.sync"}},
               {kOnlyLifetime, {"T.cuda.cluster_sync() #2: barrier.cluster.arrive relaxed"}}}));
}

TEST(Mutants, Blackwell) {
  mutate("sm_100a", {{"TILE_N", "128"}, {"STAGES", "2"}, {"MAX_BLOCKS", "2"}}, {256, 512, 192},
         {kInitFence,
          {kOnlyLifetime, {"T.cuda.cluster_sync(): barrier.cluster.arrive relaxed"}},
          {kOnlyConverges,
           {"T.cuda.warp_sync(): without bar.warp.sync",
            "T.cuda.warp_sync() #2: without bar.warp.sync"}},
          {kFreesStage, {"empty.wait(ahead): mbarrier.try_wait relaxed"}},
          {kCopyReleases,
           {"full.expect(ahead.stage, STAGE_BYTES): mbarrier.arrive.expect_tx relaxed"}},
          {kTensorFenced,
           {"drained.wait(target): mbarrier.try_wait relaxed",
            "summed.wait(source): mbarrier.try_wait relaxed",
            "drained.arrive(source.stage, rank=0): fence.release at .cta",
            "drained.arrive(source.stage, rank=0): without fence.release",
            "T.cuda.cluster_sync() #3: barrier.cluster.arrive relaxed"}},
          {kBeforeDealloc, {after_fence(3)}}});
}

const std::string kBeforeFence =
    "T.ptx.tcgen05.fence.before_thread_sync(): without tcgen05.fence::before_thread_sync";

TEST(Mutants, BlackwellLoop) {
  mutate("blackwell_1_loop", {}, {128, 128, 192},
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
  mutate("blackwell_2_pipeline", {}, {128, 128, 448},
         with(kInTileRing,
              {{kBeforeDealloc, {kBeforeFence}},
               {kOwnPipeline, {after_fence(3)}},
               {kTensorFenced, {"summed.wait(PipelineState(1)): mbarrier.try_wait relaxed"}}}));
}

TEST(Mutants, BlackwellWarps) {
  mutate("blackwell_3_warps", {{"STAGES", "2"}, {"MAX_BLOCKS", "1"}}, {128, 384, 192},
         with(kInTileRing, {{kTensorFenced,
                             {"drained.wait(target): mbarrier.try_wait relaxed",
                              "summed.wait(source): mbarrier.try_wait relaxed",
                              "drained.arrive(0): mbarrier.arrive relaxed"}}}));
}

}  // namespace
}  // namespace flatir::bench
