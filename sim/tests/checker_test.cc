#include <flatir/sim/tests/harness.h>

#include <algorithm>
#include <set>

namespace flatir::sim {
namespace {

using std::uint32_t;

constexpr std::uint64_t kSeeds = 4;

/// A kernel that is right with fault 0.
struct Subject {
  const char* kernel;
  uint32_t blocks;
  uint32_t threads;
  /// The names of the findings, for each fault from 1 on.
  std::vector<std::string> findings;
};

class Checks : public ::testing::Test {
 protected:
  Trial run(const Subject& subject, int fault, std::uint64_t seed = 0) {
    words.assign(256, 0);
    PtxLaunch launch = launch_on(ptx, words, subject.threads, fault, subject.blocks);
    launch.kernel = subject.kernel;
    launch.arguments.insert(launch.arguments.end(), more_arguments.begin(), more_arguments.end());
    return simulate(launch, {.check = true, .seed = seed, .max_steps = 1'000'000});
  }

  /// Leaves in `words` the result of the right kernel.
  void expect(const Subject& subject) {
    for (int fault = static_cast<int>(subject.findings.size()); fault >= 0; --fault) {
      for (std::uint64_t seed = 0; seed < kSeeds; ++seed) {
        const Trial trial = run(subject, fault, seed);
        EXPECT_EQ(trial.names(), fault == 0 ? "" : subject.findings[fault - 1])
            << subject.kernel << ", fault " << fault << ", seed " << seed << "\n"
            << trial.text();
      }
    }
  }

  std::string ptx;
  std::vector<Argument> more_arguments;
  std::vector<uint32_t> words;
};

template <const std::string_view& kFile>
class ChecksOn : public Checks {
 protected:
  ChecksOn() {
    static const std::string compiled = test_kernels(kFile);
    ptx = compiled;
  }
};

constexpr std::string_view kOrder = "order.cu";
constexpr std::string_view kCollectives = "collectives.cu";
constexpr std::string_view kGuards = "guards.cu";
using Ordering = ChecksOn<kOrder>;
using Collectives = ChecksOn<kCollectives>;
using Guards = ChecksOn<kGuards>;

TEST_F(Ordering, OnlyAWarpBarrierOrdersItsLanes) {
  expect({"shuffled_sum", 1, 32, {"data-race", "data-race"}});
  EXPECT_EQ(words[0], 496 + 31);
  expect({"copy_for_neighbour", 1, 32, {"early-use", "early-use"}});
}

TEST_F(Ordering, LanesMeetOnlyThoseWithTheSameMask) {
  expect({"relay", 1, 3});
  EXPECT_EQ(words[0], 9);
}

TEST_F(Ordering, ALoadRacesOnlyInLanesThatActOnIt) {
  expect({"update_by_one", 1, 64, {"data-race", "data-race", "data-race", "data-race"}});
  EXPECT_THAT(std::span(words).first(4), ElementsAre(3, 0, 3, 0));
  expect({"sum_in_place", 1, 64, {"data-race"}});
}

TEST_F(Ordering, TheFirstGuessOfASwapMayBeStale) {
  expect({"swap_loop",
          2,
          64,
          {"swap-guess", "data-race release-acquire swap-guess", "data-race swap-guess"}});
  EXPECT_EQ(words[0], 256);
  expect({"stale_swap", 1, 64, {"data-race", "data-race release-acquire"}});
}

TEST_F(Ordering, AnExitIsARelaxedArrival) {
  expect({"leave_early", 1, 64, {"release-acquire", "data-race"}});
  EXPECT_EQ(words[31], 7);
}

TEST_F(Ordering, VolatileOrdersNothing) {
  expect({"volatile_tree", 1, 64, {"volatile-data"}});
  EXPECT_EQ(words[0], 2016);
  expect({"volatile_search", 1, 64, {"volatile-data"}});
  expect({"volatile_exchange", 2, 64, {"volatile-data", "volatile-data"}});
}

TEST_F(Ordering, AReleaseReachesOnlyThoseWhoReadItsLocation) {
  expect({"two_producers", 3, 32, {"data-race"}});
  EXPECT_EQ(words[2], 5);
}

TEST_F(Ordering, SomeSeedShowsAWaitThatIsTooShort) {
  for (const int fault : {2, 3}) {
    std::set<std::string> seen;
    for (std::uint64_t seed = 0; seed < kSeeds; ++seed)
      seen.insert(run({"two_producers", 3, 32}, fault, seed).names());
    EXPECT_THAT(seen, ::testing::Contains("data-race")) << fault;
  }
}

TEST_F(Ordering, AFenceReachesNoFurtherThanItsScopeAndRestriction) {
  const std::string weak = "release-acquire";
  expect({"publish", 2, 32, {weak, weak, weak, "data-race", weak, weak}});
  EXPECT_EQ(words[1], 7);
  expect({"remote_signal", 2, 64, {weak}});
}

TEST_F(Ordering, AFenceIsCumulative) {
  expect({"last_block", 2, 64, {"release-acquire", "fence-order", "release-acquire"}});
  EXPECT_EQ(words[63], 3);
}

TEST_F(Ordering, AtomicsRaceWithPlainStoresAndBeyondTheirScope) {
  expect({"total", 4, 64, {"data-race", "data-race"}});
  EXPECT_EQ(words[0], 256);
}

TEST_F(Ordering, BlocksShareAWorkQueue) {
  const Subject queue{"work_queue", 4, 64, {"data-race"}};
  expect(queue);
  run(queue, 0);
  EXPECT_EQ(std::set(words.begin() + 16, words.begin() + 144).size(), 4);
}

TEST_F(Ordering, StoresOfOneValueAreAWarning) {
  expect({"same_value", 2, 64, {"same-value", "same-value", "data-race"}});
}

TEST_F(Ordering, AStoreByAllLanesCanStillBeLate) {
  expect({"joint_store", 1, 32, {"data-race", "data-race", "warp-sync"}});
}

TEST_F(Ordering, LanesSideBySideAreToldApart) {
  const Subject row{"side_by_side", 2, 32, {"data-race", "data-race"}};
  expect(row);
  for (const int fault : {1, 2}) EXPECT_EQ(run(row, fault).findings.at(0).accesses.at(1).lane, 6);
}

TEST_F(Ordering, TheReadOnlyCacheMissesTheKernelsWrites) {
  expect({"read_only", 1, 64, {"read-only-written", "read-only-written stale-load"}});
}

TEST_F(Collectives, AnAbsentLaneGivesAValueThatMustBeDiscarded) {
  expect({"short_warp", 1, 44, {"absent-lane"}});
  EXPECT_EQ(words[0], 946);
}

TEST_F(Collectives, ShufflesAndVotesPairUpAcrossInstructions) {
  expect({"two_arms", 1, 32, {"deadlock"}});
  EXPECT_THAT(std::span(words).first(4), ElementsAre(1, 100, 3, 100));
  EXPECT_THAT(std::span(words).subspan(64, 32), ::testing::Each(0xAAAAAAAA));
}

TEST_F(Collectives, AnAlignedBarrierIsOneInstruction) {
  expect({"split_barrier", 1, 64, {"divergent-warps", "divergent-lanes"}});
}

TEST_F(Collectives, TwoGroupsCannotShareANamedBarrier) {
  const Subject pairs{"pairs_of_warps", 1, 128};
  expect(pairs);
  for (std::uint64_t seed = 0; seed < kSeeds; ++seed)
    EXPECT_THAT(run(pairs, 1, seed).names(), HasSubstr("shared-barrier"));
}

TEST_F(Collectives, WarpsAgreeOnWhatTheirBarrierIs) {
  expect({"handover", 1, 96, {"barrier-mismatch", "barrier-mismatch"}});
}

TEST_F(Collectives, EachArrivalBelongsToOnePhase) {
  expect({"counted_arrivals", 1, 64, {"unawaited-phase"}});
  expect({"arrivals_after_copies", 1, 64, {"unawaited-phase"}});
}

TEST_F(Collectives, AKindScheduleHidesNoMixingOfPhases) {
  expect({"second_phase", 1, 64, {"skipped-phase"}});
  expect({"arrival_elsewhere", 1, 64, {"late-expectation", "late-expectation"}});
}

TEST_F(Collectives, AWarpgroupTakesRegistersTogetherFromItsBlocksPool) {
  expect({"registers", 1, 256, {"partial-warpgroup", "deadlock"}});
}

TEST_F(Collectives, APairAllocatesAndFreesTogether) {
  expect({"pair_columns", 2, 32, {"deadlock", "deadlock", "peer-assumed"}});
  expect({"pair_copy", 2, 32});
}

TEST_F(Guards, AnMbarrierOwnsItsBytesUntilItIsInvalidated) {
  expect({"barrier_memory", 1, 32, {"mbarrier-overwritten", "mbarrier-reused"}});
}

TEST_F(Guards, ATensorMapIsReadUntilItsCopyEnds) {
  more_arguments = {
      TensorMapArgument{.type = "u32", .extents = {32}, .box = {32}, .by_pointer = true}};
  expect({"moved_map", 1, 1, {"data-race", "tensormap-fence", "tensormap-fence"}});
}

TEST_F(Guards, APeerMustHaveStarted) { expect({"write_to_peer", 2, 64, {"peer-not-started"}}); }

TEST_F(Guards, APeerMustOutliveEveryLanesRead) {
  expect({"read_from_peer", 2, 32, {"early-exit"}});
}

TEST_F(Guards, UndefinedBitsTravelThroughSharedMemory) {
  expect({"copied_padding", 2, 1, {"unwritten-value"}});
  expect({"bit_field", 1, 1, {"unwritten-value"}});
  EXPECT_EQ(words[0], 5);
  expect({"exchanged", 1, 1, {"unwritten-value"}});
  EXPECT_EQ(words[0], 1);
}

TEST_F(Guards, AResultThatCannotDependOnUnwrittenBitsIsDefined) {
  expect({"forced_bits", 1, 1, std::vector<std::string>(2, "unwritten-value")});
  EXPECT_EQ(words[0], 15);
  expect({"times_zero", 1, 1, std::vector<std::string>(4, "unwritten-value")});
  EXPECT_EQ(words[0], 7);
}

TEST_F(Guards, OnlyProductsIntoOneAccumulatorRunInOrder) {
  expect({"two_products", 1, 32, {"pipeline-order"}});
}

TEST_F(Guards, AStaticArrayHasBounds) {
  expect({"two_arrays", 1, 64, {"array-bounds", "array-bounds"}});
}

TEST_F(Guards, UnwrittenBitsMatterOnlyWhereTheyAreUsed) {
  expect({"half_written", 1, 1, std::vector<std::string>(4, "unwritten-value")});
  const Subject warp{"half_written", 1, 32};
  EXPECT_EQ(run(warp, 5).names(), "unwritten-value");
  EXPECT_EQ(run(warp, 6).names(), "unwritten-value");
  EXPECT_THAT(run(warp, 3).text(), HasSubstr("decides a branch"));
  EXPECT_THAT(run(warp, 2).text(), HasSubstr("makes an address"));
}

TEST_F(Guards, ARegisterDependencyStandsForTheWaitOfATensorLoad) {
  expect({"tensor_handover", 1, 160, {"tcgen05-wait", "data-race", "tcgen05-wait"}});
  EXPECT_EQ(words[0], 7);
}

}  // namespace
}  // namespace flatir::sim
