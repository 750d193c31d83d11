#include <flatir/sim/tests/rig.h>

#include <fmt/format.h>

#include <bit>
#include <cmath>

namespace flatir::sim {
namespace {

/// The numbers of registers are those in the manual's tables of fragments.
struct WmmaCase {
  u32 m, n, k;
  const char* input;
  u32 a_registers, b_registers;
  const char* c;
  const char* d = c;
};

constexpr WmmaCase kWmmaCases[] = {
    {16, 16, 16, "f16", 8, 8, "f32"},        {8, 32, 16, "f16", 8, 8, "f32"},
    {32, 8, 16, "f16", 8, 8, "f32"},         {16, 16, 16, "f16", 8, 8, "f16"},
    {8, 32, 16, "f16", 8, 8, "f16"},         {32, 8, 16, "f16", 8, 8, "f16"},
    {16, 16, 16, "f16", 8, 8, "f16", "f32"}, {32, 8, 16, "f16", 8, 8, "f32", "f16"},
    {16, 16, 16, "bf16", 4, 4, "f32"},       {8, 32, 16, "bf16", 2, 8, "f32"},
    {32, 8, 16, "bf16", 8, 2, "f32"},        {16, 16, 16, "s8", 2, 2, "s32"},
    {8, 32, 16, "u8", 1, 4, "s32"},          {32, 8, 16, "s8", 4, 1, "s32"},
    {16, 16, 8, "tf32", 4, 4, "f32"},        {8, 8, 32, "s4", 1, 1, "s32"},
    {8, 8, 32, "u4", 1, 1, "s32"},           {8, 8, 4, "f64", 1, 1, "f64"},
};

constexpr u32 kWmmaStride = 64;
/// Between the matrices in their buffer.
constexpr u32 kWmmaWords = 2048;

void put_matrix(std::span<u32> words, const Values& values, std::string_view type, bool by_rows) {
  for (u32 at = 0; at < values.all.size(); ++at) {
    const u32 row = at / values.columns;
    const u32 column = at % values.columns;
    const std::size_t index = by_rows ? row * kWmmaStride + column : column * kWmmaStride + row;
    if (type == "f64") {
      words[2 * index + 1] = static_cast<u32>(std::bit_cast<u64>(values.all[at]) >> 32);
    } else {
      const Number number(type);
      put_bits(words, index * number.bits, number.bits, number.bits_of(values.all[at]));
    }
  }
}

/// The statements see the buffer `at`, the array `tile`, and `lane`.
Trial run_wmma(std::string_view statements, std::vector<u32>& words, u32 threads = 32,
               std::string_view target = "sm_80") {
  return simulate(launch_on(fmt::format(R"(.version 9.0 .target {} .address_size 64
      .entry k(.param .u64 out, .param .u32 number) {{
        .reg .b32 a<8>, b<8>, c<8>, d<8>, lane, x; .reg .b64 A<1>, B<1>, C<2>, D<2>, at, own;
        .reg .pred p; .shared .align 32 .b8 tile[1024]; .shared .align 32 .b8 next[1024];
        .local .align 32 .b8 stack[1024];
        ld.param.u64 at, [out]; mov.u32 lane, %laneid; st.shared.b32 [next], 0;
        {}
      }})",
                                        target, statements),
                            words, threads),
                  {.check = true, .count = true, .allow = {"same-value"}});
}

TEST(Wmma, EveryFormMultipliesInEveryLayout) {
  for (const WmmaCase& form : kWmmaCases) {
    const std::string_view input = form.input;
    const bool is_double = input == "f64";
    const auto list = [&](char name, u32 count) {
      return Rig::list(0, count, is_double ? name - 32 : name);
    };
    const auto sums = [&](char name, std::string_view type) {
      return list(name, form.m * form.n / (type == "f16" ? 64 : 32));
    };
    const Values a = Values::small(form.m, form.k, is_double ? "s8" : form.input, 1);
    const Values b = Values::small(form.n, form.k, is_double ? "s8" : form.input, 2);
    const Values c = Values::small(form.m, form.n, "s8", 3);
    Values d = c;
    for (u32 at = 0; at < d.all.size(); ++at) d.all[at] += a.dot(at / form.n, b, at % form.n);

    for (u32 layouts = 0; layouts < 16; layouts += input.ends_with('4') && !is_double ? 4 : 1) {
      const auto by_rows = [&](u32 matrix) { return (layouts >> matrix & 1) == 0; };
      const auto layout = [&](u32 matrix) {
        return by_rows(matrix) != (matrix == 1) ? "row" : "col";
      };
      std::vector<u32> words(std::size_t{4} * kWmmaWords);
      const auto part = [](std::vector<u32>& all, std::size_t matrix) {
        return std::span(all).subspan(matrix * kWmmaWords);
      };
      put_matrix(part(words, 0), a, input, by_rows(0));
      put_matrix(part(words, 1), b, input, by_rows(1));
      put_matrix(part(words, 2), c, form.c, by_rows(2));
      std::vector<u32> expected = words;
      put_matrix(part(expected, 3), d, form.d, by_rows(3));

      const std::string statements = fmt::format(
          R"(wmma.load.a.sync.aligned.{1}.{0}.{5} {9}, [at], 64;
          wmma.load.b.sync.aligned.{2}.{0}.global.{5} {10}, [at+8192], 64;
          wmma.load.c.sync.aligned.{3}.{0}.{6} {11}, [at+16384], 64;
          wmma.mma.sync.aligned.{1}.{2}.{0}.{7}{8}.{6} {12}, {9}, {10}, {11};
          wmma.store.d.sync.aligned.{4}.{0}.{7} [at+24576], {12}, 64;)",
          fmt::format("m{}n{}k{}", form.m, form.n, form.k), layout(0), layout(1), layout(2),
          layout(3), input, form.c, form.d, input == "f16" ? "" : fmt::format(".{0}.{0}", input),
          list('a', form.a_registers), list('b', form.b_registers), sums('c', form.c),
          sums('d', form.d));
      ASSERT_EQ(run_wmma(statements, words).text(), "") << statements;
      ASSERT_TRUE(words == expected) << statements;
    }
  }
}

/// Of 16 by 16 float32.
std::string load_sums(std::string_view from, std::string_view layout = "row") {
  return fmt::format("wmma.load.c.sync.aligned.{}.m16n16k16.f32 {}, {};", layout,
                     Rig::list(0, 8, 'c'), from);
}

std::string store_sums(std::string_view to, std::string_view stride = "16",
                       std::string_view layout = "row") {
  return fmt::format("wmma.store.d.sync.aligned.{}.m16n16k16.f32 {}, {}, {};", layout, to,
                     Rig::list(0, 8, 'c'), stride);
}

TEST(Wmma, AnAccumulatorIsScaledInPlaceAndCounted) {
  std::vector<u32> words(256, std::bit_cast<u32>(3.0F));
  std::string scale;
  for (int at = 0; at < 8; ++at) scale += fmt::format("mul.f32 c{0}, c{0}, 0.5;", at);
  const Trial trial = run_wmma(load_sums("[at]") + scale + store_sums("[at]"), words);
  EXPECT_EQ(trial.text(), "");
  EXPECT_THAT(words, ::testing::Each(std::bit_cast<u32>(1.5F)));
  const Counts& counts = trial.counters.at(0).counts;
  EXPECT_EQ(counts.global_read_bytes, 1024);
  EXPECT_EQ(counts.global_written_bytes, 1024);
  EXPECT_EQ(counts.global_sectors, 64);
}

/// The terms are 1, -1 and, in the second half of K, 2^-30. One block of eight would lose the last.
TEST(Wmma, Tf32IsSummedFourProductsAtATime) {
  std::vector<u32> words(512);
  words[0] = words[128] = words[129] = words[132] = std::bit_cast<u32>(1.0F);
  words[1] = std::bit_cast<u32>(-1.0F);
  words[4] = std::bit_cast<u32>(0x1p-30F);
  const std::string statements = load_sums("[at+1024]") + R"(
      wmma.load.a.sync.aligned.row.m16n16k8.tf32 {a0, a1, a2, a3}, [at];
      wmma.load.b.sync.aligned.col.m16n16k8.tf32 {b0, b1, b2, b3}, [at+512];
      wmma.mma.sync.aligned.row.col.m16n16k8.f32.tf32.tf32.f32 {c0, c1, c2, c3, c4, c5, c6, c7},
          {a0, a1, a2, a3}, {b0, b1, b2, b3}, {c0, c1, c2, c3, c4, c5, c6, c7};)" +
                                 store_sums("[at+1024]");
  EXPECT_EQ(run_wmma(statements, words, 32, "sm_90").text(), "");
  EXPECT_EQ(std::bit_cast<float>(words[256]), 0x1p-30F);
}

TEST(Wmma, BreakingARuleIsAFinding) {
  const std::string fill = load_sums("[at]") + store_sums("[tile]");
  const std::string keep = store_sums("[at+2048]");
  const std::string halves = Rig::list(0, 8, 'a');
  const std::string square = fmt::format(
      "wmma.load.a.sync.aligned.row.m16n16k16.shared.f16 {0}, [tile];"
      "wmma.mma.sync.aligned.row.col.m16n16k16.f32.f32 {1}, {0}, {0}, {1};",
      halves, Rig::list(0, 8, 'c'));
  for (const auto& [statements, names] : std::vector<std::pair<std::string, std::string>>{
           {load_sums("[at], 20") + keep, ""},
           {load_sums("[at], 18"), "misaligned"},
           {load_sums("[at+8]"), "misaligned"},
           {load_sums("[at+16]") + keep, "matrix-storage"},
           {load_sums("[at], 0") + keep, "matrix-storage"},
           {store_sums("[at]", "8"), "misuse"},
           {load_sums("[at], 128"), "out-of-range"},
           {load_sums("[stack]"), "out-of-range"},
           {"mad.wide.u32 own, lane, 32, at;" + load_sums("[own]"), "misuse"},
           {"setp.eq.u32 p, lane, 3; @p exit;" + load_sums("[at]"), "misuse"},
           {fill + load_sums("[tile]") + keep, ""},
           {fill + load_sums("[tile]", "col") + keep, "warp-sync"},
           {fill + "ld.shared.b32 x, [tile]; st.global.b32 [at+4000], x;", "warp-sync"},
           {fill + "bar.warp.sync -1;" + square + keep, ""},
           {load_sums("[tile]") + keep, "unwritten-value"},
           {load_sums("[at]") + square + keep, "unwritten-value"},
           {load_sums("[at]") + square, ""},
       }) {
    std::vector<u32> words(1024);
    EXPECT_EQ(run_wmma(statements, words).names(), names) << statements;
  }
  std::vector<u32> words(1024);
  EXPECT_THAT(run_wmma(load_sums("[at]") + store_sums("[tile]", "20"), words).names(),
              HasSubstr("array-bounds"));
  EXPECT_EQ(run_wmma(load_sums("[at]") + store_sums("[at]"), words, 64).names(), "data-race");
}

}  // namespace
}  // namespace flatir::sim
