#include <flatir/engine/tests/running.h>

#include <algorithm>
#include <cmath>
#include <numeric>

namespace flatir::testing {
namespace {

using namespace ir;
using runtime::Array;

constexpr int kRows = 64;
constexpr int kColumns = 32;

/// A block of 128 threads runs the body on X and Y of (64, 32) and on R of (64, 1).
struct Computed {
  Numbers x;
  Numbers y;
  Numbers r;
};

std::string script_of(std::string_view body, DType dtype = float32) {
  return fmt::format(R"(
from flatir.pieces import mma_fragments, wgmma_fragment
from tvm.tirx.layout import R as Copies, S, TileLayout, laneid, warpid

@T.function
def f(X: T.Tensor((64, 32), "{0}"), Y: T.Tensor((64, 32), "{0}"), R: T.Tensor((64, 1), "{0}")):
    T.device_entry()
    thread = T.thread_id([128])
    warp = thread // 32
    {1})",
                     to_string(dtype), body);
}

Computed compute(std::string_view body, DType dtype = float32) {
  Array x = random_array(dtype, {kRows, kColumns}, 5);
  Array y = must(Array::zeros(dtype, {kRows, kColumns}));
  Array r = must(Array::of(dtype, Numbers(kRows, 1), {{kRows, 1}}));
  expect_clean(run(parse(script_of(body, dtype)), {x.view(), y.view(), r.view()}, checking()));
  return {x.to_doubles(), y.to_doubles(), r.to_doubles()};
}

TEST(Elementwise, ComputesEachFormula) {
  const std::vector<std::pair<const char*, double (*)(double)>> formulas{
      {"add(y, x, x)", [](double x) { return x + x; }},
      {"sub(y, 1, x)", [](double x) { return 1 - x; }},
      {"mul(y, x, 0.5)", [](double x) { return x / 2; }},
      {"fdiv(y, 3, x)", [](double x) { return 3 / x; }},
      {"maximum(y, x, 5)", [](double x) { return std::max(x, 5.0); }},
      {"minimum(y, x, 5)", [](double x) { return std::min(x, 5.0); }},
      {"fma(y, x, x, -2)", [](double x) { return (x * x) - 2; }},
      {"exp(y, x)", [](double x) { return std::exp(x); }},
      {"exp2(y, x)", [](double x) { return std::exp2(x); }},
      {"log2(y, x)", [](double x) { return std::log2(x); }},
      {"sqrt(y, x)", [](double x) { return std::sqrt(x); }},
      {"tanh(y, x)", [](double x) { return std::tanh(x); }},
      {"reciprocal(y, x)", [](double x) { return 1 / x; }},
      {"silu(y, x)", [](double x) { return x / (1 + std::exp(-x)); }},
      {"exp(y, x, -3, 0.5)", [](double x) { return std::exp((x / 2) - 3); }},
      {"exp2(y, x, scale=2)", [](double x) { return std::exp2(x * 2); }},
      {"log2(y, x, x)", [](double x) { return std::log2(x + x); }},
      {"sqrt(y, x, None, 3)", [](double x) { return std::sqrt(x * 3); }},
      {"sqrt_fma(y, x, x, 1)", [](double x) { return std::sqrt((x * x) + 1); }},
      {"exp(y)", [](double) { return 1.0; }},
      {"zero(y, x)", [](double) { return 0.0; }},
      {"zero(y)", [](double) { return 0.0; }}};
  std::string body = "Tx.cta.add(X, X, 5)\n    T.cuda.cta_sync()";
  for (std::size_t row = 0; row < formulas.size(); ++row)
    body += fmt::format("\n    for x, y in ((X[{0}, :], Y[{0}, :]),):\n        Tx.cta.{1}", row,
                        formulas[row].first);
  const Computed got = compute(body);
  for (std::size_t i = 0; i < formulas.size() * kColumns; ++i) {
    const auto& [name, formula] = formulas[i / kColumns];
    EXPECT_FLOAT_EQ(got.y[i], formula(got.x[i])) << name;
  }
}

TEST(Elementwise, BroadcastsRowsColumnsAndScalars) {
  for (const char* body :
       {"Tx.cta.fma(Y, X[:, 3:4], X[7, :], X[1:2, 2:3])",
        "held = T.alloc_local((64, 32), 'float32', layout=wgmma_fragment(64, 32))\n"
        "    Tx.wg.cast(held, X[:, 3:4])\n"
        "    Tx.wg.fma(Y, held, X[7, :], X[1, 2])"}) {
    const Computed got = compute(body);
    for (int i = 0; i < kRows * kColumns; ++i) {
      const auto x = [&](int row, int column) { return got.x[(row * kColumns) + column]; };
      ASSERT_EQ(got.y[i], (x(i / kColumns, 3) * x(7, i % kColumns)) + x(1, 2)) << body;
    }
  }
}

TEST(Elementwise, KeepsTheRangeOfItsType) {
  const Numbers y =
      compute("Tx.cta.fill(X, -12)\n    T.cuda.cta_sync()\n    Tx.cta.silu(Y, X)", float16).y;
  EXPECT_NEAR(y[0], -12 / (1 + std::exp(12.0)), 1e-7);
  EXPECT_EQ(compute("Tx.cta.copy(Y, X[64:128, :], clip=True, padding=0.1)", float64).y[0], 0.1);
  EXPECT_THAT(failure(parse_script(script_of("Tx.cta.fill(Y, 300)", int8))), HasSubstr("300"));
}

TEST(Elementwise, ConvertsOnlyTheResultAsApacheTvmDoes) {
  const std::string script = R"(
@T.prim_func
def f(X: T.Buffer((2,)), Y: T.Buffer((2,), "float16")):
    T.device_entry()
    T.thread_id([1])
    Tx.mul(Y, X, 0.001))";
  Array x = array(float32, {100000, 2000});
  Array y = must(Array::zeros(float16, {2}));
  expect_clean(run(parse(script), {x.view(), y.view()}, checking()));
  EXPECT_THAT(y.to_doubles(), ElementsAre(100, 2));
}

TEST(Elementwise, RoundsInTheDirectionThatItIsTold) {
  // From 2^23 on, a float32 holds only whole numbers.
  const auto through_large = [](const char* mode) {
    return compute(fmt::format("Tx.cta.fma(Y, X, 0.25, 12582912, rounding_mode='{}')", mode));
  };
  const Computed down = through_large("rm");
  const Computed up = through_large("rp");
  for (std::size_t i = 0; i < down.x.size(); ++i) {
    ASSERT_EQ(down.y[i] - 12582912, std::floor(down.x[i] / 4));
    ASSERT_EQ(up.y[i] - 12582912, std::ceil(up.x[i] / 4));
  }
  EXPECT_THAT(error_of(script_of("Tx.cta.exp(Y, X, rounding_mode='rz')")),
              HasSubstr("rounding_mode is for add, sub, mul, fdiv and fma"));
}

TEST(Elementwise, SaysWhatDoesNotFit) {
  for (const char* body : {"Tx.cta.sub(X, X, X[:, 0:1])", "Tx.cta.copy(X[1:4, :], X[0:3, :])"})
    EXPECT_THAT(error_of(script_of(body)), HasSubstr("overlaps the destination")) << body;
  EXPECT_THAT(error_of(script_of("Tx.cta.add(Y, X, X[0, 0:8])")),
              HasSubstr("shapes (64, 32) and (8) differ"));
  EXPECT_THAT(error_of(script_of("Tx.cta.exp(Y, X)", int32)),
              HasSubstr("it works on floats, not int32"));
  EXPECT_THAT(error_of(script_of("Tx.cta.add(Y, X, 'one')")), HasSubstr("a slice or a number"));
}

constexpr std::string_view kHeld =
    "held = T.alloc_local((64, 32), X.dtype, layout=wgmma_fragment(64, 32))\n"
    "    Tx.wg.copy(held, X)\n    ";

TEST(Reduce, FoldsRowsAtEveryScope) {
  const std::vector<std::pair<DType, std::string>> ways{
      {float32, "Tx.cta.OP(R, X, accum=True)"},
      {float16,
       "Tx.warp.OP(R[warp * 16 : warp * 16 + 16, 0], X[warp * 16 : warp * 16 + 16, :], 1, True)"},
      {int8, "if thread < 64:\n        Tx.OP(R[thread, 0], X[thread, :], [-1], True)"},
      {float64,
       "for i in range(warp, 64, 4):\n        mine: T.float64 = 1\n"
       "        Tx.warp.OP(mine, X[i, :], accum=True)\n        if thread % 32 == 9:\n            "
       "R[i, 0] = mine"},
      {int32, std::string(kHeld) + "Tx.wg.OP(R, held, accum=True)"},
      {bfloat16,
       std::string(kHeld) +
           "rows = TileLayout(S[(4, 2, 8) : (1 @ warpid, 1, 4 @ laneid)] + Copies[4 : 1 @ "
           "laneid])\n"
           "    each = T.alloc_local((64,), 'float32', layout=rows)\n    Tx.wg.fill(each, 1)\n"
           "    Tx.wg.OP(each, held, accum=True)\n    Tx.wg.cast(R, each)"}};
  const std::vector<std::pair<const char*, double (*)(double, double)>> folds{
      {"sum", [](double a, double b) { return a + b; }}, {"max", std::fmax}, {"min", std::fmin}};
  for (const auto& [dtype, way] : ways) {
    for (const auto& [name, fold] : folds) {
      const Computed got = compute(replaced(way, "OP", name), dtype);
      Numbers expected;
      for (auto row = got.x.begin(); row != got.x.end(); row += kColumns)
        expected.push_back(std::accumulate(row, row + kColumns, 1.0, fold));
      EXPECT_EQ(got.r, expected) << name << " in " << way;
    }
  }
}

/// For each key, the sum of the elements of X whose row and column give it.
Numbers sums_by(const Numbers& x, std::size_t count, int (*key)(int row, int column)) {
  Numbers sums(count);
  for (int i = 0; i < kRows * kColumns; ++i) sums[key(i / kColumns, i % kColumns)] += x[i];
  return sums;
}

void expect_sums(const std::string& body, std::size_t count, int (*key)(int row, int column)) {
  Computed got = compute(body);
  got.y.resize(count);
  EXPECT_EQ(got.y, sums_by(got.x, count, key)) << body;
}

TEST(Reduce, FoldsAnyAxes) {
  expect_sums("Tx.cta.sum(Y[0, :], X, axes=0)", 32, [](int, int column) { return column; });
  expect_sums("Tx.cta.sum(Y[0, 0:8], X.view(8, 8, 32), axes=(0, -1))", 8,
              [](int row, int) { return row % 8; });
  expect_sums(
      "held = T.alloc_local((64, 32), layout=TileLayout(S[(8, 8, 4, 4, 2) : (2, 4 @ laneid, 1 @ "
      "warpid, 1 @ laneid, 1)]))\n    Tx.wg.copy(held, X)\n    Tx.wg.sum(Y[0, :], held, axes=0)",
      32, [](int, int column) { return column; });
}

TEST(Reduce, GivesEachThreadOfARowItsPartOrTheWhole) {
  const std::string body =
      std::string(kHeld) +
      "parts = T.alloc_local((64, 4), layout=TileLayout(S[(4, 2, 32) : (1 @ warpid, 1, 1 @ "
      "laneid)]))\n    Tx.wg.sum(parts, held)\n    Tx.wg.copy(Y.view(512, 4)[0:64, :], parts)";
  expect_sums(body, 256, [](int row, int column) { return (row * 4) + (column / 2 % 4); });
  const Computed got = compute(replaced(body, "held)\n", "held, thread_reduce=True)\n"));
  const Numbers rows = sums_by(got.x, kRows, [](int row, int) { return row; });
  for (int i = 0; i < 4 * kRows; ++i) ASSERT_EQ(got.y[i], rows[i / 4]) << i;
}

TEST(Reduce, FoldsTheThreadsThatHoldCopiesOfTheResult) {
  expect_sums(
      "held = T.alloc_local((2048,), layout=TileLayout(S[(4, 32, 16) : (1 @ warpid, 1 @ laneid, "
      "1)]))\n    sums = T.alloc_local((64,), layout=TileLayout(S[(4, 16) : (1 @ warpid, 1)] + "
      "Copies[32 : 1 @ laneid]))\n    Tx.wg.copy(held, X.view(2048))\n    Tx.wg.sum(sums, held)\n"
      "    Tx.wg.copy(Y.view(2048)[0:64], sums)",
      64, [](int row, int column) { return (row / 16 * 16) + (column % 16); });
}

TEST(Reduce, SaysWhatDoesNotFit) {
  EXPECT_THAT(error_of(script_of("Tx.cta.sum(Y[0, :], X, axes=2)")),
              HasSubstr("`axes` must be constants from -2 to 1"));
  EXPECT_THAT(error_of(script_of("Tx.cta.sum(Y[0, :], X)")),
              HasSubstr("rows of (64, 32) do not fill (32)"));
  EXPECT_THAT(error_of(script_of(replaced(std::string(kHeld), "wgmma_fragment(64, 32)",
                                          "mma_fragments(64, 32, 16, (2, 2))[0]") +
                                 "Tx.wg.sum(R, held)")),
              HasSubstr("a row spans warps, so `barrier=` must"));
}

}  // namespace
}  // namespace flatir::testing
