// The corners of functions of each element, bounds, atomics and narrow pairs. The golden cases have
// what they usually compute.

#include <flatir/engine/tests/running.h>

#include <cmath>

namespace flatir::testing {
namespace {

using namespace ir;
using runtime::Array;

std::string kernel_of(std::string_view body) {
  return fmt::format(R"(
from flatir.pieces import wgmma_fragment
@T.function
def f(X: T.Tensor((64, 32)), Y: T.Tensor((64, 32)), n: T.int32):
    T.device_entry()
    thread = T.thread_id([128])
    held = T.alloc_local((64, 32), layout=wgmma_fragment(64, 32))
    tile = T.alloc_shared((64, 32))
    {}
)",
                     body);
}

std::string checked_error(std::string_view body, int n = 0, bool in_place = false) {
  Array x = random_array(float32, {64, 32}, 1);
  Array y = random_array(float32, {64, 32}, 2);
  return error_of(kernel_of(body),
                  {x.view(), (in_place ? x : y).view(), Value::from_integer(int32, n)}, checking());
}

TEST(Map, PrintsAsItWasRead) {
  const Module module = parse(kernel_of(
      "Tx.cta.map(Y, lambda x, s, i, j: x * s if j < n else X[i, 0], X, 2.0, clip=(n, 32))"));
  expect_same(parse(must(print_script(module))), module);
}

TEST(Map, RefusesAFunctionThatDoesNotFit) {
  EXPECT_THAT(failure(parse_script(kernel_of("Tx.cta.map(Y, lambda x, i: x, X)"))),
              HasSubstr("a function of 1 parameters, or of 3 with the indices of `Y`"));
  EXPECT_THAT(
      failure(parse_script(kernel_of("Tx.cta.map(Y, T.Lambda([T.int32], lambda x: x), X)"))),
      HasSubstr("must take a number from each source"));
  EXPECT_THAT(checked_error("Tx.cta.map(Y, lambda x: T.cuda.shfl(x, 0), X)"),
              HasSubstr("may only compute a value"));
  EXPECT_THAT(checked_error("Tx.cta.map(Y, lambda i, j: Y[63 - i, j])"),
              HasSubstr("the function reads `Y`"));
}

TEST(Map, KeepsDefaultsAndTheDigitsOfLiterals) {
  Array x = array(float64, {1, 1});
  Array y = array(float64, {0, 0, 0, 0});
  expect_clean(run(parse(R"(
@T.function
def f(X: T.Tensor((2,), "float64"), Y: T.Tensor((4,), "float64")):
    T.device_entry()
    T.thread_id([32])
    Tx.cta.map(Y[0:2], lambda x, c, scale=2.0: x * c * scale, X, 0.1)
    Tx.cta.map(Y[2:4], lambda: 0.1))"),
                   {x.view(), y.view()}));
  EXPECT_THAT(y.to_doubles(), ElementsAre(0.2, 0.2, 0.1, 0.1));
}

TEST(Map, IsCheckedLikeOtherCode) {
  constexpr std::string_view kShifted = "Tx.cta.map(Y, lambda i, j: X[63 - i, j + n])";
  EXPECT_EQ(checked_error(kShifted), "no error");
  EXPECT_THAT(checked_error(kShifted, 1), HasSubstr("outside `X`"));
  EXPECT_THAT(checked_error(kShifted, 0, /*in_place=*/true), HasSubstr("overlaps"));
  EXPECT_THAT(checked_error("Tx.cta.map(Y, lambda i, j: i * n)", 1 << 30), HasSubstr("overflows"));
  EXPECT_THAT(checked_error("Tx.cta.map(Y, lambda i, j: thread)"), HasSubstr("E0501"));
  EXPECT_THAT(checked_error("Tx.cta.map(Y, lambda: T.cuda.thread_idx('x'))"), HasSubstr("E0501"));
  EXPECT_THAT(checked_error(
                  "own = T.alloc_local((2,)); Tx.fill(own, thread); Tx.cta.map(Y, lambda: own[1])"),
              HasSubstr("`own`, which is in registers"));
  EXPECT_THAT(
      checked_error("Tx.cta.copy(held, X); Tx.cta.map(Y, lambda x, i, j: held[i, j ^ 2], held)"),
      HasSubstr("`held`, which is in registers"));
}

TEST(Bounds, AreRefusedWhereTheyWouldDoNothing) {
  EXPECT_THAT(checked_error("Tx.cta.zero(tile, clip=(n, 32))"), HasSubstr("no global tensor"));
  EXPECT_THAT(checked_error("Tx.cta.zero(Y, clip=(1, n, 32))"),
              HasSubstr("an axis for each bound"));
  EXPECT_THAT(checked_error("Tx.cta.zero(Y, clip=(5))"), HasSubstr("a tuple of bounds"));
  EXPECT_THAT(checked_error("Tx.cta.add(Y, X, X[:, 8:9], clip=(64, 5))"),
              HasSubstr("at different indices"));
  EXPECT_THAT(checked_error("Tx.cta.zero(Y, clip=(0.5, 32))"), HasSubstr("must be integers"));
  EXPECT_THAT(checked_error("Tx.cta.zero(Y, clip=(thread, 32))"), HasSubstr("E0501"));
}

TEST(Clamp, RepeatsTheLastRowAndChecksTheOtherAxes) {
  const auto body = [](std::string_view columns) {
    return fmt::format(
        "Tx.cta.copy_async(tile, X[62:126, {}], clamp=0); T.ptx.cp_async.commit_group(); "
        "T.ptx.cp_async.wait_group(0); T.cuda.cta_sync(); Tx.cta.copy(Y, tile)",
        columns);
  };
  Array x = random_array(float32, {64, 32}, 1);
  Array y = must(Array::zeros(float32, {64, 32}));
  expect_clean(run(parse(kernel_of(body(":"))), {x.view(), y.view(), Value{int32}}, checking()));
  for (std::int64_t i = 0; i < y.size(); ++i)
    ASSERT_EQ(y[i], x[((i < 32 ? 62 : 63) * 32) + (i % 32)]);
  EXPECT_THAT(checked_error(body("4 * n : 4 * n + 32"), 1), HasSubstr("leaves its axis 1"));
}

TEST(Atomics, NeedMemoryThatThreadsShareAndATargetWithTheirScope) {
  EXPECT_THAT(failure(parse_script(kernel_of("T.cuda.fetch_add(held.data, 1)"))),
              HasSubstr("not local"));
  const Module wide = parse(kernel_of("T.cuda.fetch_add(Y.data, 1, scope='cluster')"));
  EXPECT_EQ(must(engine::lower(wide)).arch, Arch::Sm90a);
  EXPECT_THAT(failure(engine::cuda_source(wide, {.arch = Arch::Sm80})), HasSubstr("needs sm_90a"));
}

TEST(Gemm, LeavesCUnreadForABetaThatIsZeroAtRunTime) {
  Array d = array(float32, Numbers(128, NAN));
  expect_clean(run(parse(R"(
from flatir.pieces import mma_fragments
@T.function
def f(D: T.Tensor((128,)), beta: T.float32):
    T.device_entry()
    T.thread_id([32])
    d_layout, a_layout, b_layout = mma_fragments(16, 8, 16)
    d = T.alloc_local((16, 8), layout=d_layout)
    a = T.alloc_local((16, 16), "float16", layout=a_layout)
    b = T.alloc_local((16, 8), "float16", layout=b_layout)
    Tx.warp.fill(a, 1)
    Tx.warp.fill(b, 2)
    Tx.warp.copy(d, D.view(16, 8))
    Tx.warp.gemm(d, a, b, d, beta=beta)
    Tx.warp.copy(D.view(16, 8), d))"),
                   {d.view(), Value{float32}}));
  EXPECT_EQ(d.to_doubles(), Numbers(128, 32));
}

TEST(Pairs, TakeOneInstruction) {
  const std::string ptx = ptx_of(parse(R"(
from flatir.pieces import wgmma_fragment
@T.function
def f(X: T.Tensor((64, 16)), Y: T.Tensor((64, 16), "float16")):
    T.device_entry()
    T.thread_id([128])
    wide = T.alloc_local((64, 16), layout=wgmma_fragment(64, 16))
    tile = T.alloc_shared((64, 16), "float16")
    Tx.cta.copy(wide, X)
    Tx.cta.cast(tile, wide, dispatch="stmatrix")
    T.cuda.cta_sync()
    Tx.cta.mul(Y, tile, tile))"));
  EXPECT_EQ(count(ptx, "cvt.rn.f16x2.f32"), 4);
  EXPECT_EQ(count(ptx, "stmatrix"), 1);
  EXPECT_EQ(count(ptx, "mul.rn.f16x2"), 4);
  EXPECT_EQ(count(ptx, "cvt.f32.f16"), 0);
}

}  // namespace
}  // namespace flatir::testing
