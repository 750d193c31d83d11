// Tile operations on Blackwell's tensor memory. The simulator places each word by its own reading
// of the PTX manual, so values that come back at their logical positions confirm the lowering's.

#include <flatir/engine/tests/running.h>

namespace flatir::testing {
namespace {

using namespace ir;
using runtime::Array;

/// A warpgroup runs the body with all of tensor memory, which starts at `base`.
std::string with_tmem(std::string_view parameters, std::string_view body) {
  return fmt::format(R"(
from tvm.tirx.layout import R, S, TCol, TileLayout, TLane, laneid, tid_in_wg, wid_in_wg

def by_lanes(columns):
    return TileLayout(S[(128, columns) : (1 @ TLane, 1 @ TCol)])

def by_threads(columns):
    return TileLayout(S[(128, columns) : (1 @ tid_in_wg, 1)])

@T.inline
def everyone_waits():
    T.ptx.tcgen05.fence.before_thread_sync()
    T.ptx.fence.proxy_async("shared::cta")
    T.cuda.cta_sync()
    T.ptx.tcgen05.fence.after_thread_sync()

@T.inline
def store(tmem, X, layout):
    held = T.alloc_local(X.shape, X.dtype, layout=layout)
    Tx.wg.copy(held, X)
    Tx.wg.copy_async(tmem, held)
    T.ptx.tcgen05.wait.st()
    everyone_waits()

@T.inline
def load(Y, tmem, layout):
    held = T.alloc_local(Y.shape, Y.dtype, layout=layout)
    Tx.wg.copy_async(held, tmem)
    T.ptx.tcgen05.wait.ld()
    Tx.wg.copy(Y, held)

@T.function
def f({}):
    T.device_entry()
    thread = T.thread_id([128])
    slot = T.alloc_shared((1,), "uint32")
    done = T.alloc_shared((1,), "uint64")
    if thread < 32:
        T.ptx.tcgen05.alloc(slot.ptr_to([0]), 512)
    if thread == 0:
        T.ptx.mbarrier.init(done.ptr_to([0]), 1)
    everyone_waits()
    base = slot[0]

    @T.inline
    def finish():
        if thread == 0:
            T.ptx.tcgen05.commit(done.ptr_to([0]))
        T.ptx.mbarrier.try_wait(done.ptr_to([0]), 0)
        everyone_waits()
{}
    everyone_waits()
    if thread < 32:
        T.ptx.tcgen05.dealloc(base, 512))",
                     parameters, body);
}

constexpr std::string_view kThereAndBack = R"(
    tmem = T.decl_buffer((128, 2 * C), X.dtype, scope="tmem", allocated_addr=base, layout=by_lanes(2 * C))
    store(tmem[:, C:], X, THERE)
    load(Y, tmem[:, C:], BACK))";

std::string there_and_back(DType dtype, int columns, std::string_view there,
                           std::string_view back) {
  const std::string tensor = fmt::format("T.Tensor((128, C), '{}')", to_string(dtype));
  return fmt::format("C = {}", columns) +
         with_tmem(fmt::format("X: {0}, Y: {0}", tensor),
                   replaced(replaced(std::string(kThereAndBack), "THERE", there), "BACK", back));
}

TEST(TensorMemory, IsCopiedInEveryShapeAndWidth) {
  struct Way {
    DType dtype;
    int columns;
    std::string layout;
    const char* instruction;
  };
  for (const Way& way : std::vector<Way>{
           {float32, 1, "(128, 1) : (1 @ tid_in_wg, 1)", "32x32b.x1"},
           {int8, 44, "(128, 44) : (1 @ tid_in_wg, 1)", "32x32b.x8"},
           {float32, 24,
            "(4, 2, 2, 8, 3, 4, 2) : (1 @ wid_in_wg, 12, 2, 4 @ laneid, 4, 1 @ laneid, 1)",
            "16x256b.x2"},
           {float16, 32,
            "(4, 2, 2, 8, 4, 4, 2) : (1 @ wid_in_wg, 16, 2, 4 @ laneid, 4, 1 @ laneid, 1)",
            "16x128b.x4"},
           {int32, 8,
            "(4, 2, 2, 8, 4, 2) : (1 @ wid_in_wg, 4, 1 @ laneid, 4 @ laneid, 1, 2 @ laneid)",
            "16x64b.x4"}}) {
    const std::string shaped = "TileLayout(S[" + way.layout + "])";
    for (const bool loads : {false, true}) {
      const Module module =
          parse(there_and_back(way.dtype, way.columns, loads ? "by_threads(C)" : shaped,
                               loads ? shaped : "by_threads(C)"));
      Array x = random_array(way.dtype, {128, way.columns}, 1);
      Array y = must(Array::zeros(way.dtype, {128, way.columns}));
      expect_clean(run(module, {x.view(), y.view()}, checking()));
      EXPECT_TRUE(y.to_doubles() == x.to_doubles()) << way.instruction << ", loads: " << loads;
      if (loads) {
        EXPECT_THAT(ptx_of(module), HasSubstr(std::string("ld.sync.aligned.") + way.instruction));
      }
    }
  }
}

constexpr std::string_view kHalves = R"(
    whole = T.decl_buffer((128, 8), scope="tmem", allocated_addr=base, layout=by_lanes(8))
    upper = T.decl_buffer((64, 8), scope="tmem", allocated_addr=base,
                          layout=TileLayout(S[(4, 16, 8) : (32 @ TLane, 1 @ TLane, 1 @ TCol)] + 16 @ TLane))
    store(whole, X, by_threads(8))
    held = T.alloc_local((64, 8), layout=TileLayout(S[(4, 2, 8, 4, 2) : (1 @ wid_in_wg, 2, 4 @ laneid, 1 @ laneid, 1)]))
    Tx.wg.copy_async(held, SOURCE)
    T.ptx.tcgen05.wait.ld()
    Tx.wg.copy(Y, held))";

TEST(TensorMemory, GivesSixteenLanesOfEachQuarter) {
  const std::string script = with_tmem("X: T.Tensor((128, 8)), Y: T.Tensor((64, 8))", kHalves);
  const std::string plain = replaced(script, "SOURCE", "whole[0:64, :]");
  EXPECT_THAT(error_of(plain), HasSubstr("no shape of the instruction pairs the lanes of `whole`"));
  for (const auto& [source, first] : std::vector<std::pair<std::string, int>>{
           {replaced(script, "SOURCE", "upper"), 16},
           {replaced(script, "SOURCE", "whole[0:64, :], half_lanes=True"), 0},
           {replaced(plain, "T.function", "T.prim_func"), 0}}) {
    Array x = random_array(float32, {128, 8}, 2, /*whole=*/false);
    Array y = must(Array::zeros(float32, {64, 8}));
    expect_clean(run(parse(source), {x.view(), y.view()}, checking()));
    const Numbers all = x.to_doubles();
    Numbers expected;
    for (int lane = first; lane < 128; lane += 32)
      expected.insert(expected.end(), &all[lane * 8], all.data() + ((lane + 16) * 8));
    EXPECT_TRUE(y.to_doubles() == expected) << first;
  }
}

TEST(TensorMemory, RefusesPartsOfWords) {
  const std::string script = there_and_back(float16, 8, "by_threads(C)", "by_threads(C)");
  EXPECT_THAT(error_of(replaced(script, "store(tmem[:, C:]", "store(tmem[:, 1:9]")),
              HasSubstr("must start at a multiple of 2 elements along a lane of `tmem`"));
  EXPECT_THAT(error_of(there_and_back(float16, 3, "by_threads(C)", "by_threads(C)")),
              HasSubstr("no shape of the instruction"));
}

}  // namespace
}  // namespace flatir::testing
