// Tile operations on Blackwell's tensor memory. The simulator places each word by its own reading
// of the PTX manual, so values that come back at their logical positions confirm the lowering's.

#include <flatir/engine/tests/running.h>

#include <fmt/format.h>

#include <cmath>
#include <numeric>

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

constexpr std::string_view kOneWarp = R"(
    tmem = T.decl_buffer((128, 8), scope="tmem", allocated_addr=base, layout=by_lanes(8))
    store(tmem, X, by_threads(8))
    held = T.alloc_local((ROWS, 8), layout=TileLayout(S[LAYOUT]))
    top = TOP
    if thread // 32 % 2 == 1:
        Tx.warp.copy_async(held, tmem[top : top + ROWS, :])
        T.ptx.tcgen05.wait.ld()
        Tx.warp.add(held, held, 1.0)
        Tx.warp.copy_async(tmem[top : top + ROWS, :], held)
        T.ptx.tcgen05.wait.st()
    everyone_waits()
    load(Y, tmem, by_threads(8)))";

/// The odd warps add 1 to some rows, while the even ones do nothing.
std::string by_odd_warps(std::string_view top, int rows, std::string_view layout) {
  return fmt::format("ROWS = {}", rows) +
         with_tmem("X: T.Tensor((128, 8)), Y: T.Tensor((128, 8))",
                   replaced(replaced(std::string(kOneWarp), "TOP", top), "LAYOUT", layout));
}

constexpr std::string_view kRowPerLane = "(32, 8) : (1 @ laneid, 1)";

TEST(TensorMemory, IsCopiedByOneWarp) {
  for (const auto& [first, rows, layout] : std::vector<std::tuple<int, int, std::string_view>>{
           {0, 32, kRowPerLane},
           {0, 32, "(2, 2, 8, 4, 2) : (4, 2, 4 @ laneid, 1 @ laneid, 1)"},
           {16, 16, "(2, 8, 4, 2) : (2, 4 @ laneid, 1 @ laneid, 1)"}}) {
    const std::string script =
        by_odd_warps(fmt::format("thread // 32 * 32 + {}", first), rows, layout);
    Array x = random_array(float32, {128, 8}, 1);
    Array y = must(Array::zeros(float32, {128, 8}));
    expect_clean(run(parse(script), {x.view(), y.view()}, checking()));
    Numbers expected = x.to_doubles();
    for (const int top : {32 + first, 96 + first}) {
      for (int at = top * 8; at < (top + rows) * 8; ++at) expected[at] += 1;
    }
    EXPECT_TRUE(y.to_doubles() == expected) << layout;
  }
}

TEST(TensorMemory, KeepsAWarpToItsOwnQuarter) {
  EXPECT_THAT(error_of(by_odd_warps("0", 64, "(2, 32, 8) : (8, 1 @ laneid, 1)")),
              HasSubstr("a warp reaches only its own quarter"));
  EXPECT_THAT(error_of(by_odd_warps("16", 32, kRowPerLane)),
              HasSubstr("a warp reaches only its own quarter"));
  Array x = random_array(float32, {128, 8}, 1);
  Array y = must(Array::zeros(float32, {128, 8}));
  EXPECT_THAT(error_of(by_odd_warps("32", 32, kRowPerLane), {x.view(), y.view()}),
              HasSubstr("lanes 96 to 127"));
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

TEST(TensorMemory, HasItsAddressReadAtEachUseAsInApacheTvm) {
  std::string script = there_and_back(float32, 4, "by_threads(C)", "by_threads(C)");
  script = replaced(script, "    tmem = T.decl_buffer",
                    "    late: T.uint32 = 1 << 20\n    tmem = T.decl_buffer");
  script = replaced(replaced(script, "addr=base", "addr=late"), "    store(tmem[",
                    "    late = base\n    store(tmem[");
  Array x = random_array(float32, {128, 4}, 1);
  Array y = must(Array::zeros(float32, {128, 4}));
  EXPECT_THAT(error_of(script, {x.view(), y.view()}), HasSubstr("tensor memory"));
  expect_clean(
      run(parse(replaced(script, "T.function", "T.prim_func")), {x.view(), y.view()}, checking()));
  EXPECT_TRUE(y.to_doubles() == x.to_doubles());
}

TEST(TensorMemory, RefusesPartsOfWords) {
  const std::string script = there_and_back(float16, 8, "by_threads(C)", "by_threads(C)");
  EXPECT_THAT(error_of(replaced(script, "store(tmem[:, C:]", "store(tmem[:, 1:9]")),
              HasSubstr("must start at a multiple of 2 elements along a lane of `tmem`"));
  EXPECT_THAT(error_of(there_and_back(float16, 3, "by_threads(C)", "by_threads(C)")),
              HasSubstr("no shape of the instruction"));
}

TEST(TensorMemory, RefusesALayoutOverThreads) {
  EXPECT_THAT(error_of(with_tmem("Y: T.Tensor((128, 8))", R"(
    layout = T.meta_var(TileLayout(S[(128, 2, 4) : (1 @ TLane, 1 @ laneid, 1 @ TCol)]))
    load(Y, T.decl_buffer((128, 8), scope="tmem", allocated_addr=base, layout=layout), by_threads(8)))")),
              HasSubstr("must be laid out on 128 lanes of TLane"));
}

TEST(TensorMemory, IsFilledFromSharedMemoryInEveryShape) {
  constexpr std::string_view kBody = R"(
    tile = T.alloc_shared(X.shape, X.dtype, layout=T.mma_shared_layout(X.dtype, SWIZZLE, X.shape))
    tmem = T.decl_buffer(X.shape, X.dtype, scope="tmem", allocated_addr=base, layout=TileLayout(LAYOUT))
    whole = T.decl_buffer(Y.shape, Y.dtype, scope="tmem", allocated_addr=base, layout=by_lanes(64))
    store(whole, Y, by_threads(64))
    Tx.cta.copy(tile, X)
    everyone_waits()
    if thread == 0:
        Tx.copy_async(tmem, tile OPTIONS)
    finish()
    load(Y, whole, by_threads(64)))";
  struct Way {
    int rows;
    const char* layout;
    const char* instruction;
    /// The row that a lane receives, or -1.
    int (*row_on)(int lane);
    const char* options = "";
  };
  const char* plain = "S[(128, 64) : (1 @ TLane, 1 @ TCol)]";
  for (const Way& way : std::vector<Way>{
           {128, plain, "128x256b", [](int lane) { return lane; }},
           {128, plain, "128x128b", [](int lane) { return lane; }, ", shape='128x128b'"},
           {8, "S[(2, 4, 64) : (1 @ TLane, 32 @ TLane, 1 @ TCol)]", "4x256b",
            [](int lane) { return lane % 32 < 2 ? (lane % 32 * 4) + (lane / 32) : -1; }},
           {64, "S[(64, 64) : (1 @ TLane, 1 @ TCol)] + R[2 : 64 @ TLane]", "64x128b.warpx2::02_13",
            [](int lane) { return lane % 64; }},
           {64, "S[(2, 32, 64) : (64 @ TLane, 1 @ TLane, 1 @ TCol)] + R[2 : 32 @ TLane]",
            "64x128b.warpx2::01_23", [](int lane) { return (lane / 64 * 32) + (lane % 32); }},
           {32, "S[(32, 64) : (1 @ TLane, 1 @ TCol)] + R[4 : 32 @ TLane]", "32x128b.warpx4",
            [](int lane) { return lane % 32; }}}) {
    const std::string script = with_tmem(
        fmt::format("X: T.Tensor(({}, 64), 'float16'), Y: T.Tensor((128, 64), 'float16')",
                    way.rows),
        replaced(replaced(std::string(kBody), "LAYOUT", way.layout), " OPTIONS", way.options));
    for (const char* swizzle : {"0", way.rows == 64 ? "1" : "3"}) {
      const Module module = parse(script, {{"SWIZZLE", swizzle}});
      Array x = random_array(float16, {way.rows, 64}, 3, /*whole=*/false);
      Array y = must(Array::zeros(float16, {128, 64}));
      expect_clean(run(module, {x.view(), y.view()}, checking()));
      const Numbers rows = x.to_doubles();
      Numbers expected(std::size_t{128} * 64);
      for (int i = 0; i < 128 * 64; ++i) {
        if (const int row = way.row_on(i / 64); row >= 0) expected[i] = rows[(row * 64) + (i % 64)];
      }
      EXPECT_TRUE(y.to_doubles() == expected) << way.instruction << ", swizzle " << swizzle;
      if (*swizzle == '0') {
        EXPECT_THAT(ptx_of(module), HasSubstr(way.instruction));
      }
    }
  }
}

/// D = A B^T, where `setup` may redefine `inputs` and the layouts `result` and `back`.
std::string product(DType dtype, std::array<int, 3> size, std::string_view setup,
                    std::string_view options = "", std::string_view more_parameters = "") {
  return fmt::format("M, N, K = {}\ndtype = '{}'", fmt::join(size, ", "), to_string(dtype)) +
         with_tmem(fmt::format("A: T.Tensor((M, K), dtype), B: T.Tensor((N, K), dtype), D: "
                               "T.Tensor((M, N)){}",
                               more_parameters),
                   fmt::format(R"(
    a = T.alloc_shared((M, K), dtype, layout=T.mma_shared_layout(dtype, 1, (M, K)))
    b = T.alloc_shared((N, K), dtype, layout=T.mma_shared_layout(dtype, 1, (N, K)))
    Tx.cta.copy(a.view("uint8"), A.view("uint8"))
    Tx.cta.copy(b.view("uint8"), B.view("uint8"))
    result, back = by_lanes(N), by_threads(N)
    inputs = dict(A=a, B=b)
    {}
    sums = T.decl_buffer((M, N), scope="tmem", allocated_addr=base, layout=result)
    everyone_waits()
    if thread == 0:
        Tx.gemm_async(sums, **inputs{})
    finish()
    load(D, sums, back))",
                               setup, options));
}

void expect_product(DType dtype, std::array<int, 3> size, std::string_view setup,
                    std::string_view options = "") {
  const auto [m, n, k] = size;
  Array a = random_array(dtype, {m, k}, 1);
  Array b = random_array(dtype, {n, k}, 2);
  Array d = must(Array::zeros(float32, {m, n}));
  expect_clean(
      run(parse(product(dtype, size, setup, options)), {a.view(), b.view(), d.view()}, checking()));
  EXPECT_TRUE(d.to_doubles() == matmul_reference(a, b)) << to_string(dtype) << setup << options;
}

TEST(Tcgen05, MultipliesEachType) {
  expect_product(float8_e4m3fn, {128, 16, 64}, "");
  expect_product(float8_e5m2, {128, 24, 32}, "");
  expect_product(float32, {128, 8, 16}, "", ", is_AB_tf32=True");
  EXPECT_THAT(error_of(product(float32, {128, 8, 16}, "")), HasSubstr("reads only 19 bits"));
  EXPECT_THAT(error_of(product(float4_e2m1fn, {128, 8, 64}, "")), HasSubstr("only with scales"));
}

TEST(Tcgen05, RefusesTooFewColumnsOfTransposedBytes) {
  EXPECT_THAT(error_of(with_tmem("D: T.Tensor((128, 8))", R"(
    a = T.alloc_shared((128, 32), "float8_e4m3fn", layout=T.mma_shared_layout("float8_e4m3fn", 1, (128, 32)))
    b = T.alloc_shared((32, 32), "float8_e4m3fn", layout=T.mma_shared_layout("float8_e4m3fn", 1, (32, 32)))
    sums = T.decl_buffer(D.shape, scope="tmem", allocated_addr=base, layout=by_lanes(8))
    if thread == 0:
        Tx.gemm_async(sums, a, b[:, 0:8], transB=True))")),
              HasSubstr("needs a multiple of 16"));
}

TEST(Tcgen05, LetsAWarpElectTheThreadThatIssuesIt) {
  std::string script = product(float16, {128, 8, 16}, "");
  script = replaced(script, "thread == 0:\n        Tx.gemm_async",
                    "thread < 32:\n        Tx.warp.gemm_async");
  script = replaced(script, "thread == 0:\n            T.ptx.tcgen05.commit",
                    "thread < 32 and T.ptx.elect_sync():\n            T.ptx.tcgen05.commit");
  Array a = random_array(float16, {128, 16}, 1);
  Array b = random_array(float16, {8, 16}, 2);
  Array d = must(Array::zeros(float32, {128, 8}));
  expect_clean(run(parse(script), {a.view(), b.view(), d.view()}, checking()));
  EXPECT_TRUE(d.to_doubles() == matmul_reference(a, b));
}

TEST(Tcgen05, TakesTheFormThatTheLayoutsAskFor) {
  expect_product(float16, {64, 8, 32}, R"(
    result = TileLayout(S[(4, 16, N) : (32 @ TLane, 1 @ TLane, 1 @ TCol)] + 16 @ TLane)
    back = TileLayout(S[(4, 2, 8, 4, 2) : (1 @ wid_in_wg, 2, 4 @ laneid, 1 @ laneid, 1)]))");
  expect_product(float16, {64, 64, 16}, R"(
    result = TileLayout(S[(64, 2, 32) : (1 @ TLane, 64 @ TLane, 1 @ TCol)])
    back = TileLayout(S[(64, 2, 32) : (1 @ tid_in_wg, 64 @ tid_in_wg, 1)]))");
  expect_product(bfloat16, {128, 16, 32}, R"(
    left = T.decl_buffer((M, K), dtype, scope="tmem", allocated_addr=base + 64, layout=by_lanes(K))
    store(left, A, by_threads(K))
    inputs = dict(A=left, B=b))");
  expect_product(float16, {128, 48, 16}, "", ", mma_m=128, mma_n=16");
  EXPECT_THAT(error_of(product(float16, {128, 48, 16}, "", ", mma_n=32")),
              HasSubstr("instructions of 32 columns cannot make up these 48"));
  EXPECT_THAT(error_of(product(float16, {128, 8, 16},
                               "result = TileLayout(S[(128, 8) : (1 @ TLane, 2 @ TCol)])")),
              HasSubstr("`sums` is not laid out as the instruction writes a result"));
}

/// Four factors of each of 128 rows go through shared memory, as tcgen05.cp wants them.
constexpr std::string_view kScales = R"(
    staged = T.alloc_shared((2, 128, 4), SF.dtype, layout=TileLayout(S[(2, 4, 32, 4) : (512, 4, 16, 1)]))
    factors = T.decl_buffer((2, 128, 4), SF.dtype, scope="tmem", allocated_addr=base + 256,
        layout=TileLayout(S[(2, 4, 32, 4) : (16 @ TCol, 4 @ TCol, 1 @ TLane, 1 @ TCol)] + R[4 : 32 @ TLane]))
    Tx.cta.copy(staged, SF)
    everyone_waits()
    if thread == 0:
        Tx.copy_async(factors, staged)
    inputs = dict(A=a, B=b, SFA=factors[0, :, :], SFB=factors[1, 0:N, :]))";

Array scaled_blocks(const Array& matrix, std::int64_t rows, std::span<const double> factors) {
  Numbers numbers = matrix.to_doubles();
  const std::size_t block = numbers.size() / rows / 4;
  for (std::size_t i = 0; i < numbers.size(); ++i) numbers[i] *= factors[i / block];
  return must(Array::of(float64, numbers, {{rows, static_cast<std::int64_t>(block * 4)}}));
}

TEST(Tcgen05, ScalesEachBlockOfARow) {
  for (const auto& [dtype, scale, k] :
       std::vector<std::tuple<DType, DType, int>>{{float8_e4m3fn, float8_e8m0fnu, 128},
                                                  {float4_e2m1fn, float8_e8m0fnu, 128},
                                                  {float4_e2m1fn, float8_e4m3fn, 64}}) {
    Numbers factors = random_array(float32, {2, 128, 4}, 3).to_doubles();
    for (double& factor : factors) factor = std::exp2(std::trunc(factor / 2));
    Array sf = must(Array::of(scale, factors, {{2, 128, 4}}));
    Array a = random_array(dtype, {128, k}, 1);
    Array b = random_array(dtype, {64, k}, 2);
    Array d = must(Array::zeros(float32, {128, 64}));
    const std::string script =
        product(dtype, {128, 64, k}, kScales, "",
                fmt::format(", SF: T.Tensor((2, 128, 4), '{}')", to_string(scale)));
    expect_clean(run(parse(script), {a.view(), b.view(), d.view(), sf.view()}, checking()));
    EXPECT_TRUE(d.to_doubles() ==
                matmul_reference(scaled_blocks(a, 128, factors),
                                 scaled_blocks(b, 64, std::span(factors).subspan(512))))
        << to_string(dtype) << " by " << to_string(scale);
    EXPECT_THAT(error_of(replaced(script, "factors[0, :, :]", "factors[0, 0:64, :]")),
                HasSubstr("must have 128 rows of 4 factors"));
  }
}

TEST(TensorMemory, TakesInstructionsAsApacheTvmPrintsThem) {
  const std::string script =
      with_tmem("X: T.Tensor((128, 2), 'uint32'), Y: T.Tensor((128, 6), 'uint32')", R"(
    tile = T.alloc_shared((128, 4), "uint32", align=128)
    Tx.cta.copy(tile.view(128, 2, 2)[:, 0, :], X)
    Tx.cta.copy(tile.view(128, 2, 2)[:, 1, :], X)
    everyone_waits()
    if thread == 0:
        descriptor: T.uint64
        T.ptx.tcgen05.encode_matrix_descriptor(descriptor.buffer.data, T.tvm_access_ptr(T.type_annotation("uint32"), tile.data, 0, 512, 1), 0, 8, 0)
        T.ptx.tcgen05.cp(base, descriptor, "128x128b", 1, "", "", 0, 4)
    finish()
    words = T.alloc_local((6,), "uint32")
    T.ptx.tcgen05.st(base, thread // 32 * 32, 8, "32x32b", 2, T.bool(False), X[thread, 0], X[thread, 1])
    T.ptx.tcgen05.wait.st()
    T.ptx.tcgen05.ld(base, thread // 32 * 32, 4, "32x32b", 4, T.bool(False), words[0], words[1], words[2], words[3])
    T.ptx.tcgen05.ld(base, words[4], words[5], shape="32x32b", num=2, row=thread // 32 * 32, col=8)
    T.ptx.tcgen05.wait.ld()
    Tx.copy(Y[thread, :], words))");
  Numbers pairs(256);
  std::iota(pairs.begin(), pairs.end(), 1);
  Array x = must(Array::of(uint32, pairs, {{128, 2}}));
  Array y = must(Array::zeros(uint32, {128, 6}));
  expect_clean(run(parse(script), {x.view(), y.view()}, checking()));
  const Numbers got = y.to_doubles();
  for (int i = 0; i < 128 * 6; ++i) ASSERT_EQ(got[i], pairs[(i / 6 * 2) + (i % 2)]) << i;
}

TEST(TensorMemory, KeepsWhatItLoadsInRegistersUntilTheWait) {
  const std::string script = replaced(
      there_and_back(float32, 128, "by_threads(C)", "by_threads(C)"), "    Tx.wg.copy(Y, held)",
      "    own = held.local()\n    for i in range(C):\n        Y[T.cuda.thread_rank(), i] = "
      "own[i]");
  for (const char* wait : {"wait.ld()", "wait__ld.sync.aligned()"}) {
    Array x = random_array(float32, {128, 128}, 1);
    Array y = must(Array::zeros(float32, {128, 128}));
    expect_clean(run(parse(replaced(script, "wait.ld()", wait)), {x.view(), y.view()}, checking()));
    EXPECT_TRUE(y.to_doubles() == x.to_doubles());
  }
}

}  // namespace
}  // namespace flatir::testing
