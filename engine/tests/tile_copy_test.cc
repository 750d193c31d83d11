#include <flatir/engine/tests/running.h>

namespace flatir::testing {
namespace {

using namespace ir;
using runtime::Array;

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

TEST(Copy, LeavesEachThreadItsOwnRegistersInOrder) {
  expect_copies(copying(R"(
    held = T.alloc_local((16, 64), "float16", layout=TileLayout(S[(128, 2, 4) : (1 @ tid_in_wg, 1, 3)]))
    Tx.wg.copy(held, X, dispatch="vec_auto")
    own = held.local()
    assert own.shape == (11,)
    for i, j in T.grid(2, 4):
        Y.view(128, 2, 4)[T.cuda.thread_rank(), i, j] = own[i + 3 * j])"));
  EXPECT_THAT(failure(parse_script(copying("    T.alloc_local((4,), 'int8').local(2, 3)"))),
              HasSubstr("this view needs 6 elements"));
}

TEST(Copy, ViewsASwizzledTileInAnotherType) {
  expect_copies(copying(R"(
    tile = T.SMEMPool().alloc((16, 64), "float16", swizzle=2)
    Tx.cta.copy(tile.view("uint8"), X.view("uint8"))
    T.cuda.cta_sync()
    Tx.cta.cast(Y, tile.view("uint64").view("float16")))"));
}

TEST(Copy, PermutesALayoutInPlace) {
  const std::string in_place = R"(
    rows = T.alloc_shared((16, 64), "float16")
    columns = rows.view(16, 64, layout=TileLayout(S[(16, 64) : (1, 16)]))
    Tx.cta.copy(rows, X)
    T.cuda.cta_sync()
    PERMUTE(columns, rows)
    T.cuda.cta_sync()
    Tx.cta.cast(Y, columns))";
  for (const char* permute :
       {"Tx.cta.permute_layout", "if warp == 1:\n        Tx.warp.permute_layout"})
    expect_copies(copying(replaced(in_place, "PERMUTE", permute)));
  EXPECT_THAT(error_of(copying(replaced(in_place, "PERMUTE", "Tx.cta.copy"))),
              HasSubstr("overlaps"));
}

TEST(Copy, ReadsTheLayoutsAndThreadsOfApacheTvm) {
  const std::string script = R"(
@T.prim_func
def f(X: T.Buffer((20, 64), "float16"), Y: T.Buffer((20, 64))):
    T.device_entry()
    group = T.warpgroup_id([1])
    warp = T.warp_id_in_wg([2])
    tile = T.alloc_shared((20, 64), "float16", layout=T.ComposeLayout(3, 3, 3, T.TileLayout(T.S[512:1])))
    own = T.alloc_local((1, 20), "float16", layout=T.TileLayout(T.S[(64, 20):(20, 1)]))
    Tx.cta.copy(tile, X)
    T.tvm_storage_sync("shared", T.bool(False), -1)
    Tx.copy(own, tile[:, T.cuda.thread_rank()])
    Tx.cast(Y[:, T.cuda.thread_rank()], own))";
  expect_copies(script, {20, 64});
  EXPECT_THAT(failure(parse_script(replaced(script, "prim_func", "function"))),
              HasSubstr("the layout places 512 elements"));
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

TEST(Copy, StopsAtTheEdgesIfItClips) {
  const std::string script = copying(R"(
    tile = T.alloc_shared((4, 8), "float16")
    Tx.cta.copy(tile, X[-1:3, 0:8], clip=True, padding=9)
    T.cuda.cta_sync()
    Tx.cta.cast(Y[0:4, -1:7], tile, clip=True))",
                                     "2, n");
  Array x = must(Array::of(float16, {1, 2, 3, 4, 5, 6}, {{2, 3}}));
  Array y = must(Array::zeros(float32, {2, 3}));
  expect_clean(run(parse(script), {x.view(), y.view()}, checking()));
  EXPECT_THAT(y.to_doubles(), ElementsAre(9, 9, 9, 2, 3, 9));
  EXPECT_THAT(error_of(replaced(script, "clip=True", "clip=n > 0")),
              HasSubstr("clip must be True, False or a tuple"));
}

TEST(Copy, MovesTensorCoreFragmentsAsMatrices) {
  const std::string through = R"(
    from flatir.pieces import mma_fragments
    there = T.SMEMPool().alloc((32, 64), "float16", swizzle=3)
    back = T.alloc_shared((32, 64), "float16")
    held = T.alloc_local((32, 64), "float16", layout=FRAGMENT)
    Tx.cta.copy(there, X)
    T.cuda.cta_sync()
    for c in T.serial(0, 64, step=WIDTH, unroll=True):
        Tx.cta.copy(held[:, c : c + WIDTH], there[:, c : c + WIDTH], dispatch="ldmatrix")
    Tx.cta.copy(back, held, dispatch="stmatrix")
    T.cuda.cta_sync()
    Tx.cta.cast(Y, back))";
  for (const auto& [fragment, width, form] : std::vector<std::array<const char*, 3>>{
           {"mma_fragments(32, 64, 16, (2, 2))[0]", "64", "x4.shared"},
           {"mma_fragments(32, 16, 64, (2, 2))[1]", "8", "x2.shared"},
           {"mma_fragments(32, 64, 32, (2, 2))[2]", "64", "x4.trans"},
           {"mma_fragments(16, 32, 64, (1, 4), transpose_B=True)[2]", "8", "x1.shared"}}) {
    const std::string script =
        replaced(replaced(copying(through, "32, 64"), "FRAGMENT", fragment), "WIDTH", width);
    expect_copies(script, {32, 64});
    EXPECT_THAT(ptx_of(parse(script)),
                HasSubstr(std::string("ldmatrix.sync.aligned.m8n8.") + form));
  }
}

TEST(CopyAsync, TakesTheWidestCpAsyncAtEveryScope) {
  const std::string staged = R"(
    tile = T.alloc_shared((16, 64), "float16")
    COPY
    T.ptx.cp_async.commit_group()
    T.ptx.cp_async.wait_group(0)
    T.cuda.cta_sync()
    Tx.cta.cast(Y, tile[:, 0 : X.shape[1]]))";
  const auto script = [&](const char* copy, int columns) {
    return replaced(copying(staged, fmt::format("16, {}", columns)), "COPY", copy);
  };
  for (const auto& [columns, bytes] : {std::pair(56, 16), {60, 8}, {62, 4}}) {
    const std::string whole = script("Tx.cta.copy_async(tile, X[:, 0:64], clip=True)", columns);
    expect_copies(whole, {16, columns});
    EXPECT_THAT(ptx_of(parse(whole)), HasSubstr(fmt::format("[source], {},", bytes)));
  }
  expect_copies(script("Tx.wg.copy_async(tile, X)", 64));
  expect_copies(script(
      "Tx.warp.copy_async(tile[warp * 4 : warp * 4 + 4, :], X[warp * 4 : warp * 4 + 4, :])", 64));
  expect_copies(
      script("t = T.cuda.thread_idx('x'); Tx.copy_async(tile[t // 8, t % 8 * 8 : t % 8 * 8 + 8], "
             "X[t // 8, t % 8 * 8 : t % 8 * 8 + 8])",
             64));
  EXPECT_THAT(error_of(script("Tx.cta.copy_async(tile, X[:, 0:64], clip=True)", 63)),
              HasSubstr("not known to be made of aligned runs of 2 elements"));
}

/// TMA loads a box of X, threads add 1 to it, and TMA stores it to Y.
constexpr std::string_view kThroughTma = R"(
from flatir.pieces import BarrierRing, PipelineState

@T.function
def f[n](X: T.Tensor((*SHAPE[:-1], n), dtype), Y: T.Tensor((*SHAPE[:-1], n), dtype)):
    T.device_entry()
    thread = T.thread_id([32])
    pool = T.SMEMPool()
    tile = pool.alloc(BOX, dtype, swizzle=SWIZZLE)
    full = BarrierRing(pool, 1)
    corner = T.meta_var([0 for _ in BOX])
    if thread == 0:
        full.init()
        T.ptx.fence.mbarrier_init()
        full.expect(0, BYTES)
        Tx.copy_async(tile, T.TensorRegion(X, corner, BOX), mbar=full.at(0))
    T.cuda.cta_sync()
    full.wait(PipelineState(1))
    Tx.cta.add(tile, tile, 1)
    T.ptx.fence.proxy_async("shared::cta")
    T.cuda.cta_sync()
    if thread == 0:
        Tx.copy_async(T.TensorRegion(Y, corner, BOX), tile)
        T.ptx.cp_async.bulk.commit_group()
        T.ptx.cp_async.bulk.wait_group(0, read=False)
)";

engine::Outcome through_tma(DType dtype, const std::vector<std::int64_t>& shape,
                            const std::vector<std::int64_t>& box, const char* swizzle) {
  std::int64_t bytes = dtype.bytes();
  for (const std::int64_t extent : box) bytes *= extent;
  const Module module = parse(kThroughTma, {{"SHAPE", runtime::shape_text(shape)},
                                            {"BOX", runtime::shape_text(box)},
                                            {"BYTES", std::to_string(bytes)},
                                            {"SWIZZLE", swizzle},
                                            {"dtype", to_string(dtype)}});
  Array x = random_array(dtype, shape, 4);
  Array y = must(Array::zeros(dtype, shape));
  engine::Outcome outcome = run(module, {x.view(), y.view()}, checking());
  Numbers expected = x.to_doubles();
  for (double& number : expected) ++number;
  EXPECT_TRUE(outcome.failed() || y.to_doubles() == expected)
      << runtime::shape_text(box) << swizzle;
  return outcome;
}

TEST(CopyAsync, CoversAnySliceWithBoxesOfTma) {
  expect_clean(through_tma(int8, {496}, {512}, "None"));
  expect_clean(through_tma(float64, {300, 14}, {512, 16}, "None"));
  for (const char* swizzle : {"0", "1", "2", "3"})
    expect_clean(through_tma(float16, {13, 104}, {16, 128}, swizzle));
  expect_clean(through_tma(float32, {2, 7, 60}, {3, 8, 64}, "3"));
  expect_clean(through_tma(bfloat16, {2, 1, 3, 8}, {2, 1, 4, 16}, "None"));
  expect_clean(through_tma(int32, {2, 3, 2, 3, 4}, {2, 4, 2, 4, 4}, "None"));
}

TEST(CopyAsync, PassesHintsToTma) {
  const auto hinted = [](const std::string& hint) {
    const std::string options = "prefetch_tensormap=True, cache_hint='" + hint + "'";
    const std::string loads = replaced(std::string(kThroughTma), "mbar=", options + ", mbar=");
    return parse(
        replaced(loads, "BOX), tile)", "BOX), tile, cache_hint='evict_last')"),
        {{"SHAPE", "4,"}, {"BOX", "4,"}, {"BYTES", "16"}, {"SWIZZLE", "None"}, {"dtype", "int32"}});
  };
  const std::string ptx = ptx_of(hinted("evict_first"));
  for (const char* once : {"prefetch.tensormap", "L2::evict_first", "L2::evict_last"})
    EXPECT_EQ(count(ptx, once), 1) << once;
  Array x = array(int32, {1, 2, 3, 4});
  expect_clean(run(hinted("evict_first"), {x.view(), x.view()}, checking()));
  EXPECT_THAT(x.to_doubles(), ElementsAre(2, 3, 4, 5));
  EXPECT_THAT(failure(engine::compile(hinted("soon"))), HasSubstr("evict_first"));
}

TEST(CopyAsync, SaysWhatTmaCannotDo) {
  const auto first = [](const engine::Outcome& outcome) {
    return render(outcome.diagnostics.at(0));
  };
  EXPECT_THAT(first(through_tma(float16, {4, 12}, {4, 16}, "None")),
              HasSubstr("TMA cannot copy `X`: the stride of its axis 0 is 24 bytes"));
  EXPECT_THAT(first(through_tma(float16, {4, 8}, {4, 4}, "None")),
              HasSubstr("runs of 16 adjacent bytes"));
  const std::string tile = "    tile = T.SMEMPool().alloc((16, 64), 'float16', swizzle=3)\n";
  EXPECT_THAT(error_of(copying(tile + "    Tx.copy_async(tile, X, dispatch='tma')")),
              HasSubstr("needs `mbar`"));
  EXPECT_THAT(error_of(copying(tile + "    Tx.copy_async(X[0:8, :], tile[4:12, :])")),
              HasSubstr("must start at a multiple of 512 elements"));
  EXPECT_THAT(error_of(copying(tile + "    Tx.copy_async(X.view(16, 64), tile)")),
              HasSubstr("define it before T.device_entry"));
}

TEST(Pieces, ReportOnTheLineThatCallsThem) {
  const std::string hangs = replaced(std::string(kThroughTma), "BYTES", "32");
  const Definitions definitions{
      {"SHAPE", "(4,)"}, {"BOX", "(4,)"}, {"SWIZZLE", "None"}, {"dtype", "int32"}};
  Array x = random_array(int32, {4}, 1);
  engine::RunOptions simulated = test_options();
  simulated.device = engine::DeviceChoice::Simulator;
  const engine::Outcome outcome = run(parse(hangs, definitions), {x.view(), x.view()}, simulated);
  const Diagnostic& deadlock = outcome.diagnostics.at(0);
  EXPECT_THAT(render(deadlock, {{deadlock.labels.at(0).location.file, hangs}}),
              ::testing::AllOf(HasSubstr("deadlock"), HasSubstr("full.wait(PipelineState(1))")));
  EXPECT_THAT(
      failure(parse_script("from flatir.pieces import wgmma_fragment\nwgmma_fragment(60, 8)")),
      ::testing::AllOf(HasSubstr("a multiple of 64 by 8"), HasSubstr("<script>:2:1")));
}

}  // namespace
}  // namespace flatir::testing
