// The copies that a script asks for by a dispatch or an option.

#include <flatir/engine/tests/running.h>

#include <cmath>
#include <numeric>

namespace flatir::testing {
namespace {

using namespace ir;
using runtime::Array;

/// One thread of each block runs the body. `full` is a barrier that `wait` completes.
std::string one_thread(std::string_view body, int blocks = 1) {
  return fmt::format(R"(
@T.function
def f(X: T.Tensor((8, 32)), Y: T.Tensor((8, 32))):
    columns = X.view(32, 8, layout=T.TileLayout(T.S[(32, 8) : (1, 32)]))
    T.device_entry(launch=T.cuda.LaunchConfig(grid={0}, block=1{1}))
    tile = T.alloc_shared((8, 32))
    barrier = T.alloc_shared((1,), "uint64")
    full = barrier.ptr_to([0])
    T.ptx.mbarrier.init(full, 1)

    @T.inline
    def wait(bytes):
        T.ptx.mbarrier.arrive.expect_tx(full, bytes)
        T.ptx.mbarrier.try_wait(full, 0)
    {2})",
                     blocks, blocks == 1 ? "" : fmt::format(", cluster={}", blocks), body);
}

/// X counts up from 0, and Y starts as 100.
void expect_result(const std::string& script, double (*expected)(int row, int column)) {
  Numbers counting(256);
  std::iota(counting.begin(), counting.end(), 0);
  Array x = must(Array::of(float32, counting, {{8, 32}}));
  Array y = must(Array::of(float32, Numbers(256, 100), {{8, 32}}));
  expect_clean(run(parse(script), {x.view(), y.view()}, checking()));
  const Numbers got = y.to_doubles();
  for (int i = 0; i < 256; ++i)
    ASSERT_THAT(got[i], ::testing::NanSensitiveDoubleEq(expected(i / 32, i % 32))) << i << script;
}

double same_as_x(int row, int column) { return (row * 32) + column; }

constexpr std::string_view kByVectors = R"(
    x, y, s = X.view(256).view("uint8"), Y.view(256).view("uint8"), tile.view(256).view("uint8")
    own = T.alloc_local((BYTES,), "uint8")
    for i in range(0, 1024, BYTES):
        Tx.copy(s[i : i + BYTES], x[i : i + BYTES], dispatch=WAY, cache="nc", l1_evict="L1::no_allocate")
        Tx.copy(own, s[i : i + BYTES], dispatch=WAY)
        Tx.copy(y[i : i + BYTES], own, dispatch=WAY))";

std::string by_vectors(int bytes, int bits) {
  return fmt::format("BYTES, WAY = {}, 'vec_{}b'", bytes, bits) + one_thread(kByVectors);
}

TEST(VectorCopy, MakesOneAccessOfTheWidthThatItNames) {
  for (const int bytes : {2, 4, 8, 16}) expect_result(by_vectors(bytes, 8 * bytes), same_as_x);
  EXPECT_THAT(ptx_of(parse(by_vectors(16, 128))), HasSubstr("ld.global.nc.L1::no_allocate.v4.b32"));
  const std::string widest = one_thread(
      "for i, j in T.grid(8, 4):\n        Tx.copy(Y[i, 8 * j : 8 * j + 8], X[i, 8 * j : 8 * j + "
      "8], "
      "dispatch='vec_256b')");
  expect_result(widest, same_as_x);
  EXPECT_THAT(ptx_of(parse(widest)), HasSubstr("st.global.v8.b32"));
}

TEST(VectorCopy, SaysWhatDoesNotFit) {
  EXPECT_THAT(error_of(by_vectors(8, 128)), HasSubstr("does not have exactly 128 bits"));
  EXPECT_THAT(error_of(by_vectors(32, 256)),
              HasSubstr("only global memory has accesses of 256 bits"));
  EXPECT_THAT(error_of(one_thread("Tx.copy(Y[0:4, 0], X[0, 0:4], dispatch='vec_128b')")),
              HasSubstr("the slice of `Y` are not adjacent"));
  EXPECT_THAT(error_of(replaced(by_vectors(4, 32), "\"nc\"", "'fast'")),
              HasSubstr("`cache` must be \"nc\""));
}

TEST(CpAsync, SkipsOrZeroesWhereItsPredicateIsFalse) {
  const std::string script = one_thread(R"(
    Tx.fill(tile, 7)
    for i in range(8):
        Tx.copy_async(tile[i, :], X[i, :], dispatch="ldgsts", predicate=i < 5, OPTION)
    T.ptx.cp_async.commit_group()
    T.ptx.cp_async.wait_group(0)
    Tx.copy(Y, tile))");
  expect_result(replaced(script, "OPTION", "prefetch_size=128"),
                [](int row, int column) { return row < 5 ? same_as_x(row, column) : 7; });
  expect_result(replaced(script, "OPTION", "fill_mode='zero'"),
                [](int row, int column) { return row < 5 ? same_as_x(row, column) : 0; });
}

TEST(TmaOptions, GatherRowsOfTheTensorThatIsSelected) {
  for (const char* swizzle : {"tile", "T.SMEMPool().alloc((8, 32), swizzle=3)"}) {
    expect_result(one_thread(fmt::format(R"(
    rows = {}
    Tx.copy_async(rows[0:4, :], X[0, :], gather4=[7, 2, 9, 2], mbar=full, src_selector=[[X[0, 1] == 0, Y]])
    Tx.copy_async(rows[4:8, :], Y[0, :], gather4=[1, 0, 5, 3], mbar=full, src_selector=[[X[0, 1] == 1, X]])
    wait(1024)
    Tx.copy(Y, rows))",
                                         swizzle)),
                  [](int row, int column) {
                    const int source = std::array{7, 2, 9, 2, 1, 0, 5, 3}[row];
                    return source < 8 ? same_as_x(source, column) : 0;
                  });
  }
}

TEST(TmaOptions, ReduceIntoGlobalMemory) {
  const std::string script = one_thread(R"(
    Tx.copy(tile, X)
    T.ptx.fence.proxy_async("shared::cta")
    Tx.copy_async(Y, tile, use_tma_reduce="add", tensormap_l2_promotion="L2::64B")
    T.ptx.cp_async.bulk.commit_group()
    T.ptx.cp_async.bulk.wait_group(0, False))");
  expect_result(script, [](int row, int column) { return same_as_x(row, column) + 100; });
  EXPECT_THAT(error_of(replaced(script, "\"add\"", "'xor'")),
              HasSubstr("no reduction \"xor\" of float32"));
  EXPECT_THAT(error_of(replaced(script, "64B", "32B")),
              HasSubstr("tensormap_l2_promotion must be"));
}

TEST(TmaOptions, FillWithNan) {
  expect_result(
      one_thread("Tx.copy_async(tile, X[2:10, :], mbar=full, oob='nan')\n    wait(1024)\n    "
                 "Tx.copy(Y, tile)"),
      [](int row, int column) { return row < 6 ? same_as_x(row + 2, column) : std::nan(""); });
}

TEST(TmaOptions, FollowTheStridesOfAColumnMajorTensor) {
  expect_result(one_thread(R"(
    turned = tile.view(32, 8, layout=T.TileLayout(T.S[(32, 8) : (1, 32)]))
    Tx.fill(tile[0:2, :], 0)
    Tx.copy_async(turned[:, 2:8], columns[:, 0:6], mbar=full)
    wait(768)
    Tx.copy(Y, tile))"),
                [](int row, int column) { return row < 2 ? 0 : same_as_x(row - 2, column); });
}

TEST(TmaOptions, StepOverAnAxisThatIsOutermostInSharedMemory) {
  expect_result(replaced(one_thread(R"(
    halves = tile.view(8, 2, 16, layout=T.TileLayout(T.S[(8, 2, 16) : (16, 128, 1)]))
    Tx.copy_async(halves, columns, mbar=full)
    wait(1024)
    Tx.copy(Y.view(8, 2, 16), halves))"),
                         "32, 8, layout=T.TileLayout(T.S[(32, 8) : (1, 32)]))\n    T.device",
                         "8, 2, 16)\n    T.device"),
                same_as_x);
}

TEST(TmaOptions, RoundToTf32) {
  // 1 + 3 / 4096 lies nearer to the next number with ten bits of fraction than to 1.
  Array x = must(Array::of(float32, Numbers(256, 1 + (3.0 / 4096)), {{8, 32}}));
  Array y = must(Array::zeros(float32, {8, 32}));
  const std::string script = one_thread(
      "Tx.copy_async(tile, X, mbar=full, tma_dtype='tf32')\n    wait(1024)\n    Tx.copy(Y, tile)");
  expect_clean(run(parse(script), {x.view(), y.view()}, checking()));
  EXPECT_EQ(y.to_doubles(), Numbers(256, 1 + (1.0 / 1024)));
}

TEST(ClusterCopy, SendsRunsToAnotherBlock) {
  const std::string script = one_thread(R"(
    T.ptx.fence.mbarrier_init()
    T.cuda.cluster_sync()
    if T.cuda.block_idx("x") == 0:
        Tx.copy(tile, X)
        T.ptx.fence.proxy_async("shared::cta")
        Tx.copy_async(tile[:, 0:8], tile[:, 4:12], mbar=full, remote_cta_id=1)
    else:
        wait(256)
        Tx.copy(Y[:, 0:8], tile[:, 0:8])
    T.cuda.cluster_sync())",
                                        2);
  expect_result(script,
                [](int row, int column) { return column < 8 ? same_as_x(row, column + 4) : 100; });
  EXPECT_THAT(error_of(replaced(script, "4:12", "3:11")),
              HasSubstr("aligned runs of a multiple of 4"));
}

}  // namespace
}  // namespace flatir::testing
