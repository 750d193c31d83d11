#include <flatir/sim/machine/tensor_core.h>
#include <flatir/sim/tests/harness.h>
#include <flatir/support/narrow_float.h>
#include <flatir/support/npy.h>

#include <bit>
#include <cstring>
#include <random>

namespace flatir::sim {
namespace {

using workloads::GemmKernel;
using workloads::Matrices;
using workloads::Path;
using workloads::Problem;

u16 half(double value, bool bfloat16) {
  return static_cast<u16>(encode(value, bfloat16 ? kBFloat16 : kFloat16));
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
            half(values[at], kernel.bfloat16);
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
                                  {GetParam(), true, true, false},
                                  {GetParam(), false, false, true}}) {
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
  // Without the wait for the product, the epilogue runs a whole phase ahead.
  const std::string unawaited = path == Path::Tcgen05 ? deadlock : race;
  return {race,      overrun, early, early, fence, deadlock,
          unawaited, fence,   early, early, fence, "error[tensor-memory]"};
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

/// Puts each record on the diagonal of a product, and returns how many come out bit for bit.
std::size_t matching_records(const NpyArray& file, const GemmKernel& kernel,
                             std::string_view arch) {
  constexpr std::size_t kBatch = 128;
  const auto width = static_cast<std::size_t>(file.shape[1]);
  const std::size_t depth = (width - 2) / 2;
  std::vector<float> values(file.data.size() / sizeof(float));
  std::memcpy(values.data(), file.data.data(), file.data.size());
  const std::string ptx = must(kernel.compile(kernel_folder()));
  std::size_t matches = 0;
  for (std::size_t first = 0; first < values.size() / width; first += kBatch) {
    const std::size_t count = std::min(kBatch, values.size() / width - first);
    Matrices matrices{std::vector<u16>(kBatch * 16), std::vector<u16>(kBatch * 16),
                      std::vector<float>(kBatch * kBatch)};
    for (std::size_t row = 0; row < count; ++row) {
      const float* record = &values[(first + row) * width];
      for (std::size_t k = 0; k < depth; ++k) {
        matrices.a[row * 16 + k] = half(record[k], kernel.bfloat16);
        matrices.b[row * 16 + k] = half(record[depth + k], kernel.bfloat16);
      }
      matrices.c[row * (kBatch + 1)] = record[width - 2];
    }
    EXPECT_EQ(simulate(gemm_launch(kernel, ptx, {kBatch, kBatch, 16}, matrices), {}, arch).text(),
              "");
    for (std::size_t row = 0; row < count; ++row) {
      matches += std::bit_cast<u32>(matrices.d[row * (kBatch + 1)]) ==
                 std::bit_cast<u32>(values[(first + row + 1) * width - 1]);
    }
  }
  return matches;
}

TEST(Records, MatchBitForBitThroughEachInstruction) {
  const auto folder = flatir::testing::external_path("tensor-core-records");
  if (!folder) GTEST_SKIP() << "the records are not part of the repository";
  struct Source {
    const char* card;
    const char* arch;
    Path path;
  };
  for (const auto [card, arch, path] : {Source{"a100", "sm_80", Path::Mma},
                                        {"more/ada", "sm_89", Path::Mma},
                                        {"h100", "sm_90a", Path::Mma},
                                        {"h100", "sm_90a", Path::Wgmma},
                                        {"b200", "sm_100a", Path::Mma},
                                        {"b200", "sm_100a", Path::Tcgen05}}) {
    for (const bool bfloat16 : {false, true}) {
      const std::string name =
          fmt::format("{}/{}_{}.npy", *folder, card, bfloat16 ? "bf16" : "fp16");
      EXPECT_EQ(matching_records(must(read_npy(name)), {path, bfloat16}, arch), 5000) << name;
    }
  }
}

float dot_of(Element element, std::vector<std::pair<double, double>> factors, float c,
             Adder adder = kHopperAdder) {
  OperandRow a{};
  OperandRow b{};
  for (std::size_t k = 0; k < factors.size(); ++k) {
    a[k / 2] |= u32{half(factors[k].first, element == Element::BFloat16)} << k % 2 * 16;
    b[k / 2] |= u32{half(factors[k].second, element == Element::BFloat16)} << k % 2 * 16;
  }
  return std::bit_cast<float>(dot({adder, element}, a, b, std::bit_cast<u32>(c)));
}

TEST(TensorCore, TruncatesEachTermToItsGenerationsWidth) {
  const std::vector<std::pair<double, double>> four(4, {0x1p-12, 0x1p-13});
  EXPECT_EQ(dot_of(Element::Float16, four, 1, kHopperAdder), 1 + 0x1p-23F);
  EXPECT_EQ(dot_of(Element::Float16, four, 1, kAmpereAdder), 1);
  EXPECT_EQ(dot_of(Element::Float16, {{-0x1.8p-12, 0x1p-12}}, -1), -1);
}

TEST(TensorCore, HandlesSubnormalsInfinitiesAndNaN) {
  const double infinity = HUGE_VAL;
  EXPECT_EQ(dot_of(Element::Float16, {{0x1p-24, 0x1p-24}}, 0), 0x1p-48F);
  EXPECT_EQ(dot_of(Element::BFloat16, {{0x1p-100, 0x1p-40}}, 0), 0x1p-140F);
  EXPECT_EQ(dot_of(Element::Float16, {}, 0x1p-149F), 0x1p-149F);
  EXPECT_EQ(dot_of(Element::BFloat16, {{0x1p100, -0x1p100}}, 0), -infinity);
  EXPECT_EQ(dot_of(Element::BFloat16, {{0x1p100, 0x1p100}, {0x1p100, -0x1p100}}, 0), 0);
  EXPECT_EQ(dot_of(Element::Float16, {{infinity, 2}}, 1), infinity);
  EXPECT_EQ(std::bit_cast<u32>(dot_of(Element::Float16, {{infinity, 0}}, 1)), 0x7FFFFFFF);
  EXPECT_EQ(std::bit_cast<u32>(dot_of(Element::Float16, {{infinity, 1}}, -HUGE_VALF)), 0x7FFFFFFF);
}

TEST(TensorCore, GivesTheSameBitsWithEveryInstructionSet) {
  std::mt19937 random(11);
  // The bits that are random and those that are set, in the operands and in the accumulator.
  constexpr std::array<std::array<u32, 4>, 7> kMasks{{
      {~0U, 0, ~0U, 0},                                  // anything
      {0x87FF87FF, 0x38003800, 0x87FFFFFF, 0x38000000},  // moderate numbers
      {0x9FFF9FFF, 0x20002000, 0x9FFFFFFF, 0x20000000},  // exponents far apart
      {0x84038403, 0, 0x80000000, 0},                    // subnormals and zeros
      {0x80008000, 0, 0x8FFFFFFF, 0},                    // a tiny accumulator alone
      {0x80008000, 0, 0x807FFFFF, 0},                    // a subnormal one
      {0x00010001, 0x3FFE3FFE, 0x000FFFFF, 0x3FF00000},  // sums that overflow 32 bits
  }};
  for (u32 round = 0; round < 420; ++round) {
    const auto [keep, set, keep_c, set_c] = kMasks[round % kMasks.size()];
    const Product product{round % 2 == 0 ? kAmpereAdder : kHopperAdder,
                          static_cast<Element>(round % 3), random() % 2 == 0, random() % 4 != 0};
    std::array<OperandRow, kStripRows + 8> rows;
    for (OperandRow& row : rows)
      std::ranges::generate(row, [&, keep = keep, set = set] { return (random() & keep) | set; });
    std::array<Strip, 8> c;
    for (Strip& strip : c)
      std::ranges::generate(strip,
                            [&, keep = keep_c, set = set_c] { return (random() & keep) | set; });
    std::array<Strip, 8> expected;
    for (u32 at = 0; at < 8 * kStripRows; ++at) {
      expected[at / 16][at % 16] =
          dot(product, rows[at % 16], rows[kStripRows + at / 16], c[at / 16][at % 16]);
    }
    for (const Simd simd : {Simd::Portable, Simd::Avx2, Simd::Avx512}) {
      if (simd > best_simd()) continue;
      std::array<Strip, 8> d = c;
      multiply(product, std::span(rows).first(kStripRows), std::span(rows).last(8),
               std::array{d.data()}, simd);
      ASSERT_EQ(std::memcmp(&d, &expected, sizeof d), 0)
          << "round " << round << ", set " << static_cast<int>(simd);
    }
  }
}

}  // namespace
}  // namespace flatir::sim
