#include <flatir/engine/tests/running.h>

namespace flatir::testing {
namespace {

using namespace ir;
using runtime::Array;

engine::RunOptions checking() {
  engine::RunOptions options = test_options();
  options.simulator.check = options.device == engine::DeviceChoice::Simulator;
  return options;
}

std::string gemm_script() { return read_text(source_path("bench/kernels/blackwell_tile.py")); }

std::string ptx_of(const Module& module) {
  return std::string(must(engine::image_of(must(engine::compile(module, test_options().compile)),
                                           Image::Kind::Ptx))
                         .data.view());
}

Array transposed(const Array& matrix) {
  const auto [rows, columns] = std::pair(matrix.shape()[0], matrix.shape()[1]);
  Array result = must(Array::zeros(matrix.dtype(), {columns, rows}));
  for (std::int64_t i = 0; i < matrix.size(); ++i)
    result.set((i % columns * rows) + (i / columns), matrix[i]);
  return result;
}

/// Our GEMM, edited, against float64. It must also be clean under the simulator's checks.
void expect_gemm(const std::string& script, std::array<int, 3> size, Definitions definitions = {},
                 bool transpose = false) {
  const auto [m, n, k] = size;
  definitions.insert(
      {{"M", std::to_string(m)}, {"N", std::to_string(n)}, {"K", std::to_string(k)}});
  const DType dtype = definitions.contains("dtype") ? bfloat16 : float16;
  Array a = random_array(dtype, {m, k}, 1);
  Array b = random_array(dtype, {n, k}, 2);
  const Numbers expected = array(dtype, matmul_reference(a, b)).to_doubles();
  if (transpose) std::tie(a, b) = std::pair(transposed(a), transposed(b));
  Array d = must(Array::zeros(dtype, {m, n}));
  expect_clean(run(parse(script, definitions), {a.view(), b.view(), d.view()}, checking()));
  EXPECT_TRUE(d.to_doubles() == expected);
}

TEST(Gemm, IsRightForGridsTilesAndTypes) {
  expect_gemm(gemm_script(), {256, 128, 192});
  expect_gemm(gemm_script(), {128, 64, 256},
              {{"TILE_N", "32"}, {"TILE_K", "128"}, {"dtype", "bfloat16"}});
  expect_gemm(gemm_script(), {128, 256, 64}, {{"TILE_N", "256"}});
}

TEST(Gemm, IsRightForEverySwizzleAndBothMajors) {
  std::string by_columns = gemm_script();
  for (const auto& [from, to] : std::vector<std::pair<std::string, std::string>>{
           {"(TILE_M, TILE_K)", "(TILE_K, TILE_M)"},
           {"(TILE_N, TILE_K)", "(TILE_K, TILE_N)"},
           {"((M, K)", "((K, M)"},
           {"((N, K)", "((K, N)"},
           {"accum=", "transA=True, transB=True, accum="},
           {"top : top + TILE_M, k * TILE_K : (k + 1) * TILE_K",
            "k * TILE_K : (k + 1) * TILE_K, top : top + TILE_M"},
           {"left : left + TILE_N, k * TILE_K : (k + 1) * TILE_K",
            "k * TILE_K : (k + 1) * TILE_K, left : left + TILE_N"}}) {
    by_columns = replaced(by_columns, from, to);
  }
  for (const char* mode :
       {"SWIZZLE_NONE", "SWIZZLE_32B_ATOM", "SWIZZLE_64B_ATOM", "SWIZZLE_128B_ATOM"}) {
    SCOPED_TRACE(mode);
    expect_gemm(replaced(gemm_script(), "SWIZZLE_128B_ATOM", mode), {128, 128, 64});
    expect_gemm(replaced(by_columns, "SWIZZLE_128B_ATOM", mode), {128, 128, 64}, {},
                /*transpose=*/true);
  }
}

TEST(Gemm, TakesSlicesThatStartAtRunTime) {
  const std::string stepwise = replaced(gemm_script(), R"(Tx.gemm_async(
                        sums[:, :], a_tile[:, :], b_tile[:, :], accum=k > 0, dispatch="tcgen05"
                    ))",
                                        R"(for j in T.serial(4):
                        Tx.gemm_async(sums[:, :], a_tile[:, j * 16 : j * 16 + 16], b_tile[:, j * 16 : j * 16 + 16], accum=k + j > 0))");
  expect_gemm(stepwise, {128, 128, 128});
}

TEST(Gemm, SaysWhyNoLoweringFits) {
  const auto refusal = [](std::string_view from, std::string_view to) {
    return error_of(replaced(gemm_script(), from, to));
  };
  EXPECT_THAT(refusal(", layout=a_layout", ", layout=TileLayout(S[(128, 64) : (72, 1)])"),
              HasSubstr("cannot walk the layout"));
  EXPECT_THAT(refusal("a_tile[:, :], b_tile[:, :], accum", "a_tile[:, :32], b_tile[:, :], accum"),
              HasSubstr("does not fit A"));
  EXPECT_THAT(refusal("Tx.gemm_async", "Tx.warp.gemm_async"), HasSubstr("one thread issues it"));
  EXPECT_THAT(refusal("\"tcgen05\"", "\"wgmma\""), HasSubstr("other dispatches are \"tcgen05\""));
  EXPECT_THAT(refusal("1 @ tid_in_wg", "1 @ TLane"), HasSubstr("must be 128 rows on tid_in_wg"));

  engine::RunOptions hopper = test_options();
  hopper.compile.arch = Arch::Sm90a;
  EXPECT_THAT(error_of(gemm_script(), {}, hopper),
              ::testing::AllOf(HasSubstr("Tx.gemm_async("),
                               HasSubstr("it needs sm_100a, and the target is sm_90a")));
}

/// A kernel of 128 threads from a float16 matrix X to a float32 matrix Y.
std::string copying(std::string_view body, std::string_view shape = "16, 64") {
  return fmt::format(R"(
from tvm.tirx.layout import S, TileLayout, laneid, tid_in_wg, wid_in_wg
n = T.dynamic("n")

@T.function
def f(X: T.Tensor(({0}), T.float16), Y: T.Tensor(({0}), T.float32)):
    T.device_entry()
    warp = T.warp_id([4])
{1})",
                     shape, body);
}

void expect_copies(const std::string& script, const std::vector<std::int64_t>& shape = {16, 64}) {
  Array x = random_array(float16, shape, 3, /*whole=*/false);
  Array y = must(Array::zeros(float32, shape));
  expect_clean(run(parse(script), {x.view(), y.view()}, checking()));
  EXPECT_TRUE(y.to_doubles() == x.to_doubles()) << script;
}

TEST(Copy, WorksAtEveryScope) {
  expect_copies(copying("    Tx.cta.cast(Y, X)"));
  expect_copies(
      copying("    Tx.wg.cast(Y[:, 0:5], X[:, 0:5])\n    Tx.wg.cast(Y[:, 5:], X[:, 5:])"));
  expect_copies(
      copying("    Tx.warp.cast(Y[warp * 4 : warp * 4 + 4, :], X[warp * 4 : warp * 4 + 4, :])"));
  expect_copies(
      copying("    if T.cuda.thread_idx('x') < 64:\n        c = T.cuda.thread_idx('x')\n        "
              "Tx.cast(Y[:, c], X[:, c])"));
  expect_copies(copying("    Tx.cta.cast(Y, X)", "7, n"), {7, 45});
}

TEST(Copy, UsesTheWidestVectorsThatAreProvedAligned) {
  const std::string staged = R"(
    tile = T.alloc_shared((16, 32), "float16")
    Tx.cta.copy(tile, X[:, START : START + 32])
    T.cuda.cta_sync()
    Y[0, 0] = tile[warp, 0])";
  const auto ptx = [&](const char* start, const char* shape, const char* promise = "pass") {
    const std::string script = replaced(copying(staged, shape), "START", start);
    return ptx_of(parse(replaced(script, "    T.device_entry",
                                 fmt::format("    {}\n    T.device_entry", promise))));
  };
  EXPECT_THAT(ptx("8", "16, 64"), HasSubstr("ld.global.v4"));
  EXPECT_THAT(ptx("4", "16, 64"), HasSubstr("ld.global.v2"));
  EXPECT_THAT(ptx("8", "16, n"), Not(HasSubstr("ld.global.v")));
  EXPECT_THAT(ptx("8", "16, n", "assert n % 8 == 0, 'n'"), HasSubstr("ld.global.v4"));
}

TEST(Copy, FollowsFragmentsAndWritesReplicasOnce) {
  const std::string through = R"(
    narrow = T.alloc_local((16, 64), "float16", layout=LAYOUT)
    wide = T.alloc_local((16, 64), "float32", layout=LAYOUT)
    Tx.wg.fill(wide, -1)
    Tx.wg.copy(narrow, X)
    Tx.wg.cast(wide, narrow)
    Tx.wg.copy(Y, wide))";
  for (const char* layout :
       {"TileLayout(S[(2, 8, 4, 2, 4, 2) : (2, 4 @ laneid, 1 @ wid_in_wg, 4, 1 @ laneid, 1)])",
        "TileLayout(S[(128, 8) : (1 @ tid_in_wg, 1)])",
        "TileLayout(S[(16, 2, 32) : (2 @ laneid, 1 @ laneid, 1)] + T.R[4 : 1 @ wid_in_wg])"}) {
    expect_copies(replaced(copying(through), "LAYOUT", layout));
  }
}

TEST(Copy, GoesToTensorMemoryAndBack) {
  expect_copies(copying(R"(
    slot = T.alloc_shared((1,), "uint32")
    if warp == 0:
        T.ptx.tcgen05.alloc(slot.ptr_to([0]), 64)
    T.cuda.cta_sync()
    tmem = T.decl_buffer((128, 64), "float32", scope="tmem", allocated_addr=slot[0],
                         layout=TileLayout(S[(128, 64) : (1 @ T.Axis.TLane, 1 @ T.Axis.TCol)]))
    rows = TileLayout(S[(128, 24) : (1 @ tid_in_wg, 1)])
    there = T.alloc_local((128, 24), "float32", layout=rows)
    back = T.alloc_local((128, 24), "float32", layout=rows)
    Tx.wg.cast(there, X)
    Tx.wg.copy_async(tmem[:, 32:56], there)
    T.ptx.tcgen05.wait.st()
    Tx.wg.copy_async(back, tmem[:, 32:56])
    T.ptx.tcgen05.wait.ld()
    Tx.wg.copy(Y, back)
    T.ptx.tcgen05.fence.before_thread_sync()
    T.cuda.cta_sync()
    if warp == 0:
        T.ptx.tcgen05.fence.after_thread_sync()
        T.ptx.tcgen05.dealloc(slot[0], 64))",
                        "128, 24"),
                {128, 24});
}

TEST(Copy, GivesEveryLoweringsReason) {
  EXPECT_THAT(
      error_of(copying("    mine = T.alloc_local((16, 64), 'float16')\n    Tx.cta.copy(mine, X)")),
      ::testing::AllOf(HasSubstr("no lowering fits this copy at cta scope"),
                       HasSubstr("Tx.cta.copy(mine, X)"),
                       HasSubstr("\"vec_auto\": `mine` belongs to one thread"),
                       HasSubstr("\"fragment\": the layout of `mine` names no threads")));
  EXPECT_THAT(error_of(copying("    Tx.cta.copy(Y, X)")),
              HasSubstr("dtypes float32 and float16 differ"));
  EXPECT_THAT(error_of(copying("    Tx.cta.cast(Y[:8, :], X)")),
              HasSubstr("shapes (8, 64) and (16, 64) differ"));
  EXPECT_THAT(error_of(copying("    Tx.cta.cast(Y[:, 8:72], X)")), HasSubstr("leaves its axis 1"));
}

}  // namespace
}  // namespace flatir::testing
