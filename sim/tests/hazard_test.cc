#include <flatir/sim/tests/harness.h>
#include <flatir/support/file.h>

#include <algorithm>
#include <bit>
#include <numeric>
#include <set>

namespace flatir::sim {
namespace {

using std::uint32_t;

std::string hazards_path() { return flatir::testing::source_path("sim/tests/kernels/hazards.cu"); }

/// Runs the kernels of kernels/hazards.cu on 256 words, in blocks of 64 threads.
class Hazards : public ::testing::Test {
 protected:
  static const std::string& ptx() {
    static const std::string compiled = test_kernels("hazards.cu");
    return compiled;
  }

  /// The line of hazards.cu that ends in this comment.
  static uint32_t line_of(std::string_view comment) {
    const Bytes file = must(read_file(hazards_path()));
    const std::string_view before = file.view().substr(0, file.view().find(comment));
    return static_cast<uint32_t>(std::ranges::count(before, '\n')) + 1;
  }

  Trial run(const char* kernel, int fault, uint32_t blocks = 1,
            const Options& options = {.check = true}) {
    words.assign(256, 0);
    if (kernel == std::string_view("pipeline")) std::iota(words.begin(), words.end(), 0);
    PtxLaunch launch = launch_on(ptx(), words, 64, fault, blocks);
    launch.kernel = kernel;
    return simulate(launch, options);
  }
  Trial pipeline(int trips, int fault, const Options& options = {.check = true}) {
    return run("pipeline", trips << 8 | fault, 1, options);
  }

  std::vector<uint32_t> words;
};

TEST_F(Hazards, RightKernelsAreCleanUnderEverySchedule) {
  for (const std::uint64_t seed : {0, 1, 2, 3, 4}) {
    const Options options{.check = true, .seed = seed};
    for (const char* kernel :
         {"exchange", "exchange_in_warp", "broadcast", "counter", "producer_and_consumer",
          "store_through_tma", "stray", "tensor_memory", "multiply_stores", "widened_load"}) {
      EXPECT_EQ(run(kernel, 0, 1, options).text(), "") << kernel << ", seed " << seed;
    }
    EXPECT_EQ(run("neighbouring_bytes", 0, 2, options).text(), "");
    EXPECT_EQ(run("peers", 0, 2, options).text(), "");
    EXPECT_EQ(words[0] * 10 + words[64], 21);
    EXPECT_EQ(run("flag", 0, 2, options).text(), "");
    EXPECT_EQ(words[191], 9);
    EXPECT_EQ(run("lock", 0, 3, options).text(), "");
    EXPECT_EQ(words[1], 192);
    for (const int trips : {0, 1, 2, 3, 6}) {
      EXPECT_EQ(pipeline(trips, 0, options).text(), "");
      EXPECT_EQ(words[1], trips + 16 * trips * (trips + 1));
    }
  }
}

TEST_F(Hazards, ARaceShowsBothAccesses) {
  const Trial trial = run("exchange", 1);
  const auto race = std::ranges::find(trial.findings, Kind::Race, &Finding::kind);
  ASSERT_NE(race, trial.findings.end()) << trial.text();
  ASSERT_EQ(race->accesses.size(), 2);
  const Access& write = race->accesses[0];
  const Access& read = race->accesses[1];
  EXPECT_THAT(write.source.file, ::testing::EndsWith("hazards.cu"));
  EXPECT_EQ(write.source.line, line_of("// exchange: write"));
  EXPECT_EQ(read.source.line, line_of("// exchange: read"));
  EXPECT_EQ(write.warp, 1);
  EXPECT_EQ(read.warp, 0);
  EXPECT_EQ(write.space, Space::Shared);
  EXPECT_EQ(write.address, 1024 + 32 * 4);
  EXPECT_EQ(trial.error, "");
}

TEST_F(Hazards, ARaceInAWarpShowsTwoLanes) {
  const Trial trial = run("broadcast", 1);
  ASSERT_EQ(trial.kinds(), "error[race]");
  EXPECT_EQ(trial.findings[0].accesses[0].lane, 0);
  EXPECT_EQ(trial.findings[0].accesses[1].lane, 1);
}

TEST_F(Hazards, ARaceBetweenBlocksShowsTheLaneOfEach) {
  const Trial trial = run("neighbouring_bytes", 5, 2);
  ASSERT_EQ(trial.kinds(), "error[race]");
  const std::vector<Access>& accesses = trial.findings[0].accesses;
  EXPECT_EQ(std::tuple(accesses[0].block.x, accesses[0].warp, accesses[0].lane),
            std::tuple(1, 0, 0));
  EXPECT_EQ(std::tuple(accesses[1].block.x, accesses[1].warp, accesses[1].lane),
            std::tuple(0, 1, 27));
  EXPECT_EQ(accesses[0].address % 256, 59);
}

TEST_F(Hazards, EachFaultHasItsFinding) {
  struct Fault {
    const char* kernel;
    int fault;
    uint32_t blocks;
    const char* kinds;
    const char* message;
  };
  for (const auto [kernel, fault, blocks, kinds, message] : std::initializer_list<Fault>{
           {"exchange", 2, 1, "error[uninitialized]", "shared memory that nothing has written"},
           {"exchange_in_warp", 1, 1, "error[race]", "shared memory after an earlier"},
           {"widened_load", 1, 1, "error[race]", "read by ld.shared.v2.u32"},
           {"widened_load", 2, 1, "error[race]", "read by ld.shared.v2.u32"},
           {"counter", 1, 1, "error[uninitialized]", "read by atom"},
           {"neighbouring_bytes", 1, 2, "error[race]", "two blocks"},
           {"producer_and_consumer", 1, 1, "error[deadlock]", "barrier 3, where 32 of 64 threads"},
           {"producer_and_consumer", 2, 1, "error[race]", "shared memory after an earlier"},
           {"flag", 1, 2, "warning[missing-fence]", "no release and acquire"},
           {"flag", 2, 2, "error[race]", "accesses to global memory"},
           {"lock", 1, 1, "error[race]", "global memory after an earlier"},
           {"peers", 1, 2, "error[race] error[uninitialized]", "shared memory after an earlier"},
           {"peers", 2, 2, "error[race]", "may exit while its shared memory is still in use"},
           {"store_through_tma", 1, 1, "warning[missing-fence]", "no fence.proxy.async"},
           {"store_through_tma", 2, 1, "warning[missing-fence]", "writes in flight"},
           {"stray", 1, 1, "error[out-of-range]",
            "write of 4 bytes at offset 1024 of an allocation of 1024"},
           {"stray", 2, 1, "error[out-of-range]", "read of 4 bytes at offset -4"},
           {"stray", 3, 1, "error[out-of-range]", "offset 32768 of 32768 bytes of shared memory"},
           {"stray", 4, 1, "error[misaligned]", "needs a multiple of 8 bytes"},
           {"stray", 5, 1, "error[misuse]", "used before it is initialised"},
           {"tensor_memory", 1, 1, "error[tensor-memory]", "after giving up its permit"},
           {"tensor_memory", 2, 1, "error[tensor-memory]", "not 48"},
           {"tensor_memory", 3, 1, "error[tensor-memory]", "not 64 to 95"},
           {"tensor_memory", 4, 1, "warning[tensor-memory]", "another warp's lanes"},
           {"tensor_memory", 5, 1, "error[tensor-memory]",
            "columns 32 to 32 of tensor memory are not all"},
           {"tensor_memory", 6, 1, "error[uninitialized]",
            "tensor memory that nothing has written"},
           {"tensor_memory", 7, 1, "error[tensor-memory]", "without freeing 32 columns"},
           {"tensor_memory", 8, 1, "warning[tensor-memory]", "freed twice"},
       }) {
    const Trial trial = run(kernel, fault, blocks);
    EXPECT_EQ(trial.kinds(), kinds) << kernel << " " << fault << "\n" << trial.text();
    EXPECT_THAT(trial.text(), HasSubstr(message)) << kernel << " " << fault;
  }
}

TEST_F(Hazards, AMissingProxyFenceIsAWarningThoughTheNumbersAreRight) {
  EXPECT_EQ(run("store_through_tma", 1).kinds(), "warning[missing-fence]");
  EXPECT_EQ(words[63], 63);
  EXPECT_EQ(run("multiply_stores", 1).kinds(), "warning[missing-fence]");
  EXPECT_EQ(std::bit_cast<float>(words[31]), 16);
}

TEST_F(Hazards, ARefillOfAStageThatIsStillReadIsARace) {
  EXPECT_THAT(pipeline(3, 1).kinds(), HasSubstr("error[race]"));
  EXPECT_EQ(words[1], 3 + 16 * 3 * 4);
}

TEST_F(Hazards, AWaitOnTheWrongParityReadsWhatHasNotArrived) {
  const Trial trial = pipeline(2, 2);
  EXPECT_THAT(trial.kinds(), HasSubstr("error[not-arrived]"));
  EXPECT_THAT(trial.text(), HasSubstr("read of data that has not arrived"));
}

TEST_F(Hazards, AWrongByteCountIsFoundWithoutTheChecker) {
  EXPECT_THAT(pipeline(1, 3, {}).text(), HasSubstr("0 of 1 arrivals missing and 16 bytes missing"));
  EXPECT_THAT(pipeline(1, 4, {}).text(), HasSubstr("completed without this copy's 64 bytes"));
}

TEST_F(Hazards, ADeadlockNamesTheWarpBarrierPhaseAndWhatIsMissing) {
  for (const int trips : {0, 1, 2, 3}) {
    const Trial trial = pipeline(trips, 6, {});
    ASSERT_EQ(trial.kinds(), "error[deadlock]");
    EXPECT_THAT(trial.error, HasSubstr("CUDA_ERROR_LAUNCH_TIMEOUT"));
    EXPECT_THAT(trial.findings[0].message,
                HasSubstr(fmt::format("warp 1 waits for phase {} of the mbarrier at shared offset "
                                      "{}, with 1 of 1 arrivals missing",
                                      trips / 2, trips % 2 * 8)));
    EXPECT_EQ(trial.findings[0].accesses[0].source.line, line_of("// pipeline: wait"));
  }
  EXPECT_THAT(pipeline(3, 5, {}).text(),
              HasSubstr("phase 0 of the mbarrier at shared offset 16, with 1 of 33"));
}

TEST_F(Hazards, ABoundedPollIsNoDeadlock) {
  EXPECT_EQ(run("gives_up", 0).text(), "");
  EXPECT_EQ(words[0], 100);
}

TEST_F(Hazards, EndlessLoopsAndSpinsEndInAReport) {
  EXPECT_EQ(run("stray", 6, 1000, {.max_steps = 100'000}).kinds(), "error[step-limit]");
  EXPECT_EQ(run("flag", 3, 2, {.max_steps = 100'000}).kinds(), "error[step-limit]");
}

TEST_F(Hazards, AGridBarrierNeedsEveryBlockToBeResident) {
  EXPECT_EQ(run("grid_barrier", 0, 148, {.max_steps = 1'000'000}).text(), "");
  EXPECT_EQ(words[0], 148);
  EXPECT_EQ(run("grid_barrier", 0, 2000, {.max_steps = 1'000'000}).kinds(), "error[step-limit]");
}

TEST_F(Hazards, FindingsDoNotDependOnTheNumberOfThreads) {
  for (const auto& [kernel, fault] : {std::pair("assertion", 0), {"neighbouring_bytes", 1}}) {
    const std::string alone = run(kernel, fault, 500, {.check = true, .threads = 1}).text();
    EXPECT_THAT(alone, HasSubstr(fault == 0 ? "block (2, 0, 0)" : "block (1, 0, 0)"));
    EXPECT_EQ(run(kernel, fault, 500, {.check = true, .threads = 7}).text(), alone);
  }
}

TEST_F(Hazards, ASeedPicksAScheduleAndRepeatsIt) {
  std::set<std::vector<uint32_t>> orders;
  for (std::uint64_t seed = 0; seed < 12; ++seed) {
    run("tickets", 0, 2, {.seed = seed});
    const std::vector<uint32_t> first = words;
    run("tickets", 0, 2, {.seed = seed});
    EXPECT_EQ(words, first);
    orders.insert(first);
  }
  EXPECT_GT(orders.size(), 1);
}

TEST_F(Hazards, CountersShowStridesLineByLine) {
  const auto counts = [&](int stride, std::string_view comment) {
    for (const LineCounts& line : run("traffic", stride, 1, {.count = true}).counters) {
      if (line.source.line == line_of(comment)) return line.counts;
    }
    return Counts{};
  };
  EXPECT_EQ(counts(1, "// traffic: load").global_read_bytes, 256);
  EXPECT_EQ(counts(1, "// traffic: load").global_sectors, 8);
  EXPECT_EQ(counts(4, "// traffic: load").global_sectors, 32);
  EXPECT_EQ(counts(0, "// traffic: store").bank_conflicts, 0);
  EXPECT_EQ(counts(3, "// traffic: store").bank_conflicts, 0);
  EXPECT_EQ(counts(4, "// traffic: store").bank_conflicts, 2 * 3);
  EXPECT_EQ(counts(1, "// traffic: wide").bank_conflicts, 0);
  EXPECT_EQ(counts(4, "// traffic: wide").bank_conflicts, 3);
}

}  // namespace
}  // namespace flatir::sim
