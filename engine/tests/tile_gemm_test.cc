#include <flatir/engine/tests/running.h>

namespace flatir::testing {
namespace {

using namespace ir;
using runtime::Array;

std::string gemm_script() { return read_text(source_path("bench/kernels/blackwell_tile.py")); }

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

TEST(Gemm, AlignsItsTilesWithoutBeingTold) {
  const std::string script = R"(
@T.function
def f(A: T.Tensor((64, 64), "float16"), D: T.Tensor((64, 64))):
    from flatir.pieces import wgmma_fragment
    T.device_entry()
    thread = T.thread_id([128])
    full = T.alloc_shared((1,), "uint64")
    tile = T.alloc_shared((64, 64), "float16", layout=T.mma_shared_layout("float16", 3, (64, 64)))
    if thread == 0:
        T.ptx.mbarrier.init(full.ptr_to([0]), 1)
        T.ptx.fence.proxy_async("shared::cta")
        T.ptx.mbarrier.arrive.expect_tx(full.ptr_to([0]), 8192)
        Tx.copy_async(tile, A, mbar=full.ptr_to([0]))
    T.cuda.cta_sync()
    T.ptx.mbarrier.try_wait(full.ptr_to([0]), 0)
    sums = T.alloc_local((64, 64), layout=wgmma_fragment(64, 64))
    Tx.wg.gemm_async(sums, tile, tile)
    T.ptx.wgmma.commit_group()
    T.ptx.wgmma.wait_group(0)
    Tx.wg.copy(D, sums))";
  Array a = random_array(float16, {64, 64}, 1);
  Array d = must(Array::zeros(float32, {64, 64}));
  expect_clean(run(parse(script), {a.view(), d.view()}, checking()));
  EXPECT_TRUE(d.to_doubles() == matmul_reference(a, a));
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
  EXPECT_THAT(refusal("Tx.gemm_async", "Tx.wg.gemm_async"), HasSubstr("one thread issues it"));
  EXPECT_THAT(refusal("\"tcgen05\"", "\"wgmma\""), HasSubstr("other dispatches are \"tcgen05\""));
  EXPECT_THAT(refusal("1 @ tid_in_wg", "1 @ TLane"), HasSubstr("the axis `TLane`"));

  engine::RunOptions hopper = test_options();
  hopper.compile.arch = Arch::Sm90a;
  EXPECT_THAT(error_of(gemm_script(), {}, hopper),
              ::testing::AllOf(HasSubstr("Tx.gemm_async("),
                               HasSubstr("it needs sm_100a or sm_100f, and the target is sm_90a")));
}

/// One block's product, from operands that are stored either way round.
std::string one_tile(std::string_view body) {
  return std::string(R"(
from flatir.pieces import mma_fragments, wgmma_fragment
A_SHAPE = (K, M) if A_BY_K else (M, K)
B_SHAPE = (K, N) if B_BY_K else (N, K)

@T.function
def f(A: T.Tensor(A_SHAPE, dtype), B: T.Tensor(B_SHAPE, dtype), D: T.Tensor((M, N), "float32")):
    T.device_entry()
    T.thread_id([THREADS])
    pool = T.SMEMPool()
    a_tile = pool.alloc(A_SHAPE, dtype, swizzle=SWIZZLE)
    b_tile = pool.alloc(B_SHAPE, dtype, swizzle=SWIZZLE)
    Tx.cta.copy(a_tile, A)
    Tx.cta.copy(b_tile, B))") +
         std::string(body) + "\n    Tx.cta.copy(D, sums)";
}

/// Each body adds the product to a tile of ones.
void expect_every_order(const std::string& script, std::array<int, 3> size, int threads,
                        int swizzle) {
  const auto [m, n, k] = size;
  for (const int order : {0, 1, 2, 3}) {
    const DType dtype = order == swizzle ? bfloat16 : float16;
    Array a = random_array(dtype, {m, k}, 1);
    Array b = random_array(dtype, {n, k}, 2);
    Numbers expected = matmul_reference(a, b);
    for (double& sum : expected) ++sum;
    if (order % 2 != 0) a = transposed(a);
    if (order / 2 != 0) b = transposed(b);
    Definitions definitions{{"dtype", to_string(dtype)}};
    for (const auto& [name, value] : {std::pair("M", m),
                                      {"N", n},
                                      {"K", k},
                                      {"A_BY_K", order % 2},
                                      {"B_BY_K", order / 2},
                                      {"THREADS", threads},
                                      {"SWIZZLE", swizzle}}) {
      definitions[name] = std::to_string(value);
    }
    Array d = must(Array::zeros(float32, {m, n}));
    expect_clean(run(parse(script, definitions), {a.view(), b.view(), d.view()}, checking()));
    EXPECT_TRUE(d.to_doubles() == expected) << "order " << order << ", swizzle " << swizzle;
  }
}

constexpr std::string_view kMmaSync = R"(
    T.cuda.cta_sync()
    d_layout, a_layout, b_layout = mma_fragments(M, N, K, WARPS, A_BY_K, not B_BY_K)
    a = T.alloc_local(A_SHAPE, dtype, layout=a_layout)
    b = T.alloc_local(B_SHAPE, dtype, layout=b_layout)
    ones = T.alloc_local((M, N), "float32", layout=d_layout)
    sums = T.alloc_local((M, N), "float32", layout=d_layout)
    Tx.SCOPE.copy(a, a_tile)
    Tx.SCOPE.copy(b, b_tile)
    Tx.SCOPE.fill(ones, 1)
    Tx.SCOPE.gemm(sums, a, b, ones, A_BY_K, not B_BY_K, beta=1.0))";

std::string mma_sync(const char* scope, const char* warps) {
  return one_tile(replaced(replaced(std::string(kMmaSync), "SCOPE", scope), "WARPS", warps));
}

TEST(MmaSync, IsRightAtEveryScopeForEitherOperandTransposed) {
  expect_every_order(mma_sync("warp", "(1, 1)"), {16, 8, 16}, 32, 0);
  expect_every_order(mma_sync("wg", "(4, 1)"), {64, 48, 32}, 128, 1);
  expect_every_order(
      replaced(mma_sync("cta", "(2, 3)"), "beta=1.0)", "beta=0)\n    Tx.cta.add(sums, sums, ones)"),
      {64, 96, 32}, 192, 2);
}

TEST(MmaSync, TakesEightColumnsOfAAtATime) {
  const std::string script =
      replaced(mma_sync("warp", "(1, 1)"), "mma_fragments(M, N, K, (1, 1), A_BY_K, not B_BY_K)",
               "mma_fragments(M, N, 16)[0], T.TileLayout(T.S[(2, 8, 3, 4, 2) : (2, 4 @ "
               "T.Axis.laneid, 4, 1 @ "
               "T.Axis.laneid, 1)]), T.TileLayout(T.S[(8, 3, 4, 2) : (4 @ T.Axis.laneid, 2, 1 @ "
               "T.Axis.laneid, 1)])");
  Array a = random_array(float16, {16, 24}, 1);
  Array b = random_array(float16, {8, 24}, 2);
  Array d = must(Array::zeros(float32, {16, 8}));
  Numbers expected = matmul_reference(a, b);
  for (double& sum : expected) ++sum;
  expect_clean(
      run(parse("M, N, K, A_BY_K, B_BY_K, THREADS, SWIZZLE, dtype = 16, 8, 24, 0, 0, 32, 0, "
                "'float16'" +
                script),
          {a.view(), b.view(), d.view()}, checking()));
  EXPECT_EQ(d.to_doubles(), expected);
}

constexpr std::string_view kWgmma = R"(
    T.ptx.fence.proxy_async("shared::cta")
    T.cuda.cta_sync()
    sums = T.alloc_local((M, N), "float32", layout=wgmma_fragment(M, N))
    Tx.wg.fill(sums, 1)
    Tx.wg.gemm_async(sums, a_tile, b_tile, A_BY_K, B_BY_K, accum=True)
    T.ptx.wgmma.commit_group()
    T.ptx.wgmma.wait_group(0))";

TEST(Wgmma, IsRightForEverySwizzleAndEitherOperandTransposed) {
  expect_every_order(one_tile(kWgmma), {64, 24, 32}, 128, 0);
  expect_every_order(one_tile(kWgmma), {64, 48, 48}, 128, 1);
  expect_every_order(one_tile(kWgmma), {128, 64, 64}, 128, 2);
  expect_every_order(one_tile(kWgmma), {128, 128, 128}, 128, 3);
}

TEST(Gemm, RefusesRegistersThatTensorCoresDoNotHoldSo) {
  const auto error_in = [](const std::string& script) {
    return error_of(
        "M, N, K, A_BY_K, B_BY_K, THREADS, SWIZZLE, dtype = 64, 64, 64, 0, 0, 128, 3, 'float16'" +
        script);
  };
  EXPECT_THAT(error_in(replaced(one_tile(kWgmma), "wgmma_fragment(M, N)",
                                "mma_fragments(M, N, K, (2, 2))[0]")),
              HasSubstr("`sums` is not laid out as wgmma holds its result"));
  EXPECT_THAT(error_in(replaced(mma_sync("cta", "(2, 2)"), "layout=d_layout",
                                "layout=wgmma_fragment(M, N)")),
              HasSubstr("each warp must hold the whole rows of A"));
}

}  // namespace
}  // namespace flatir::testing
