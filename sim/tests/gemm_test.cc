#include <flatir/sim/machine/lanes.h>
#include <flatir/sim/tests/harness.h>
#include <flatir/support/narrow_float.h>

#include <random>

namespace flatir::sim {
namespace {

using workloads::GemmKernel;
using workloads::Input;
using workloads::Matrices;
using workloads::Path;
using workloads::Problem;

/// Sixteen bits whose products are those of the value. Of two 8-bit floats, one is zero.
u16 stored_as(Input input, double value, int k) {
  if (input == Input::E4M3) return static_cast<u16>(encode(value, kFloat8E4M3) << k % 2 * 8);
  return static_cast<u16>(encode(value, input == Input::BFloat16 ? kBFloat16 : kFloat16));
}

/// Small integers, on which every order of summation gives the same result.
struct IntegerCase {
  IntegerCase(const GemmKernel& kernel, Problem problem) : kernel(kernel), problem(problem) {
    std::mt19937 random(7);
    const auto fill = [&](int rows, bool mn_major, std::vector<u16>& stored) {
      std::vector<int> values(static_cast<std::size_t>(rows) * problem.k);
      stored.resize(values.size());
      for (int at = 0; at < rows * problem.k; ++at) {
        values[at] = static_cast<int>(random() % 7) - 3;
        stored[mn_major ? at % problem.k * rows + at / problem.k : at] =
            stored_as(kernel.input, values[at], at % problem.k);
      }
      return values;
    };
    const std::vector<int> a = fill(problem.m, kernel.a_mn_major, matrices.a);
    const std::vector<int> b = fill(problem.n, kernel.b_mn_major, matrices.b);
    for (int at = 0; at < problem.m * problem.n; ++at) {
      const int* x = a.data() + std::ptrdiff_t{at / problem.n} * problem.k;
      const int* y = b.data() + std::ptrdiff_t{at % problem.n} * problem.k;
      int sum = at % 5;
      matrices.c.push_back(static_cast<float>(sum));
      for (int k = 0; k < problem.k; ++k) sum += x[k] * y[k];
      expected.push_back(static_cast<float>(sum));
    }
  }

  Trial run(const std::string& ptx, const Options& options = {.check = true}) {
    return simulate(gemm_launch(kernel, ptx, problem, matrices), options);
  }
  [[nodiscard]] bool is_right() const { return matrices.d == expected; }

  GemmKernel kernel;
  Problem problem;
  Matrices matrices;
  std::vector<float> expected;
};

class Gemm : public ::testing::TestWithParam<Path> {};

TEST_P(Gemm, IsRightAndCleanInEveryLayout) {
  for (const GemmKernel kernel : {GemmKernel{GetParam()},
                                  {GetParam(), Input::E4M3},
                                  {GetParam(), Input::BFloat16, true, false},
                                  {GetParam(), Input::Float16, false, true}}) {
    const std::string ptx = must(kernel.compile(kernel_folder()));
    IntegerCase ragged(kernel, {.m = 168, .n = 136, .k = 72});
    for (const int span : {16, 32, 64, 128}) {
      SCOPED_TRACE(
          fmt::format("swizzle {}, MN-major {} {}", span, kernel.a_mn_major, kernel.b_mn_major));
      ragged.problem.span = span;
      EXPECT_EQ(ragged.run(ptx).text(), "");
      EXPECT_TRUE(ragged.is_right());
    }
  }
}

TEST_P(Gemm, IsRightAndCleanForAnyTripsAndSchedule) {
  const GemmKernel kernel{GetParam()};
  const std::string ptx = must(kernel.compile(kernel_folder()));
  for (const int trips : {0, 1, 2, 3}) {
    IntegerCase test(kernel, {.m = 136, .n = 136, .k = 64 * trips});
    for (const u64 seed : {0, 1, 2, 3}) {
      EXPECT_EQ(test.run(ptx, {.check = true, .seed = seed}).text(), "")
          << trips << " trips, seed " << seed;
      EXPECT_TRUE(test.is_right());
    }
  }
}

TEST_P(Gemm, CountsItsInstructionsAndTraffic) {
  const GemmKernel kernel{GetParam()};
  IntegerCase test(kernel, {.m = 256, .n = 128, .k = 64});
  Counts total;
  for (const LineCounts& line :
       test.run(must(kernel.compile(kernel_folder())), {.count = true}).counters)
    total += line.counts;
  // By `Path`: the elements of one instruction's result, and the rows of A and B that are loaded.
  const auto path = static_cast<std::size_t>(GetParam());
  const std::array elements{16 * 8, 64 * 128, 128 * 128, 256 * 128};
  const std::array rows{8 * 128, 384, 512, 384};
  EXPECT_EQ(total.tensor_core_instructions, 256 * 128 * 4 / elements[path]);
  EXPECT_EQ(total.global_read_bytes, rows[path] * 128 + 256 * 128 * 4);
  EXPECT_EQ(total.global_written_bytes, 256 * 128 * 4);
}

/// What taking out each piece of the kernel's synchronisation must give, in the order of its enum.
std::vector<std::string> findings_without(Path path) {
  const std::string fence = "warning[missing-fence]";
  const std::string early = "error[not-arrived]";
  const std::string race = "error[race]";
  const std::string overrun = "error[misuse]";
  const std::string deadlock = "error[deadlock]";
  switch (path) {
    case Path::Mma: return {early, early, race};
    case Path::Wgmma:
      return {fence,    overrun, early, fence,           early,
              deadlock, fence,   race,  "warning[race]", "warning[race]"};
    default: break;
  }
  // Without the first barrier, the address of the accumulator is read before it is stored.
  const std::string unallocated = path == Path::Tcgen05 ? race : "error[uninitialized]";
  return {unallocated, overrun, early, early, fence, deadlock,
          deadlock,    fence,   fence, early, fence, "error[tensor-memory]"};
}

TEST_P(Gemm, NeedsEachOfItsBarriersWaitsAndFences) {
  const GemmKernel kernel{GetParam()};
  const std::string ptx = must(kernel.compile(kernel_folder()));
  IntegerCase test(kernel, {.m = 256, .n = 256, .k = 192});
  for (const std::string& expected : findings_without(GetParam())) {
    ++test.problem.omit;
    const Trial trial = test.run(ptx);
    EXPECT_THAT(trial.kinds(), HasSubstr(expected)) << "without piece " << test.problem.omit << "\n"
                                                    << trial.text();
    if (expected.starts_with("warning")) {
      EXPECT_EQ(trial.kinds(), expected) << trial.text();
      EXPECT_TRUE(test.is_right());
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Paths, Gemm,
                         ::testing::Values(Path::Mma, Path::Wgmma, Path::Tcgen05,
                                           Path::Tcgen05Pair));

TEST(LateCompletion, MakesAMissingWaitGiveWrongNumbersWithoutTheChecker) {
  // The waits for cp.async, for TMA before wgmma and before tcgen05.mma, and for tcgen05.mma.
  for (const auto& [path, omit] :
       {std::pair(Path::Mma, 1), {Path::Wgmma, 3}, {Path::Tcgen05, 3}, {Path::Tcgen05, 7}}) {
    const GemmKernel kernel{path};
    IntegerCase test(kernel, {.m = 128, .n = 128, .k = 64, .omit = omit});
    test.run(must(kernel.compile(kernel_folder())), {});
    EXPECT_FALSE(test.is_right()) << kernel.arch() << " without piece " << omit;
  }
}

}  // namespace
}  // namespace flatir::sim
