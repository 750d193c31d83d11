// What scripts mean. Each case is stated as the plainest script that must give the same IR.

#include <flatir/ir/builder.h>
#include <flatir/ir/tests/scripts.h>

namespace flatir::testing {
namespace {

using namespace ir;

std::string body_of(const Module& module) {
  round_trip(module);
  return print_script(must(module.at(module.size() - 1)).body());
}

std::string meaning(std::string_view lines, std::string_view decorator = "T.function") {
  return body_of(parsed(function_of(lines, decorator)));
}

TEST(Script, BuildsWhatTheBuilderDoes) {
  Builder b("scale");
  const Var n = b.symbol("n");
  const Tensor x = b.tensor_param("x", {n}, float32);
  b.for_range("i", n, [&](Var i) { b.if_scope(x[i] > 0, [&] { x[i] = x[i] * 2; }); });
  const Module module = parsed(R"(
from tvm_tirx.script import tirx as T
size = T.dynamic("n")
Row = T.Tensor((size,), "float32")

@T.function
def scale(row: Row):
    """Doubles what is positive."""
    for j in range(size):
        if row[j] > 0:
            row[j] *= 2
)");
  EXPECT_TRUE(structural_equal(must(module["scale"]), must(b.finish())));
}

TEST(Script, BothSpellingsGiveOneIr) {
  const Module older =
      parsed("@T.prim_func\ndef f(A: T.Buffer(4)):\n for i in T.serial(4): A[i] = 0");
  const Module newer = parsed(
      "@T.function\ndef f(B: T.Tensor((4,), T.float32)):\n\n for j in range(4):\n  B[j] = 0.0");
  EXPECT_TRUE(must(structural_equal(older, newer)));
  EXPECT_EQ(must(structural_hash(older)), must(structural_hash(newer)));
}

TEST(Script, ComputesConstantsAsPythonDoes) {
  const std::pair<const char*, const char*> cases[] = {
      {"9 // -4, 9 % -4, T.ceildiv(9, -4), -2147483648 // 3", "(-3, -3, -2, -715827883)"},
      {"T.truncdiv(-7, 2), T.truncmod(-7, 2), 2 ** 10, ~5, -9 >> 1", "(-3, -1, 1024, -6, -5)"},
      {"(1 << 64) - 1, 1 << 31", "(T.uint64(18446744073709551615), T.int64(2147483648))"},
      {"1 / 4, 2 ** -1, float('-inf'), int(2.9)",
       R"((T.float32(0.25), T.float32(0.5), T.float32("-inf"), 2))"},
      {"1 < 2 < 2, 0 or 7, 3 and 0, not (), 2 in (1, 2), None is None",
       "(False, 7, 0, True, True, True)"},
      {"min(3, 1, 2), max([4, 9]), abs(-2), len((1,) + (2, 3))", "(1, 9, 2, 3)"},
      {"(5, 6, 7)[-1], *(5, 6, 7)[:2], {'a': 1}['a'], 'a' + 'b'", R"((7, 5, 6, 1, "ab"))"},
      {"*[i * j for i, j in enumerate(range(6, 0, -2))],", "(0, 4, 4)"},
      {"A.dtype == 'float32', M.shape[1], T.float16.bits, (lambda x, y=2: x * y)(4)",
       "(True, 16, 16, 8)"},
  };
  for (const auto& [written, value] : cases) {
    EXPECT_EQ(meaning(fmt::format("T.evaluate(({}))", written)),
              fmt::format("T.evaluate({})", value));
  }
}

TEST(Script, LiteralsTakeTheTypeBesideThem) {
  EXPECT_EQ(meaning("A[0] = A[1] * 0 + k"),
            R"(A[0] = T.Mul(A[1], T.float32(0.0)) + T.Cast("float32", k))");
  EXPECT_EQ(meaning("A[0] = -A[0]"), "A[0] = T.float32(-0.0) - A[0]");
  EXPECT_EQ(meaning("x = T.float64(A[0]) + 0.1"),
            R"(x: T.let[T.float64] = T.Cast("float64", A[0]) + T.float64(0.1))");
}

TEST(Script, BindsOnceStoresToScalarsAndPastesAliases) {
  EXPECT_EQ(
      meaning("s: T.int32 = 0\nonce = s + 1\nlive = T.meta_var(s + 1)\ns += 1\nM[once, live] = s"),
      "s: T.int32 = 0\nonce: T.let[T.int32] = s + 1\ns = s + 1\nM[once, s + 1] = s");
  EXPECT_EQ(meaning("s = T.local_scalar('int32')\nr: T.float32[4]\ns = 2\nr[s] = s[0]"),
            "s: T.int32\nr = T.alloc_local((4,), T.float32)\ns = 2\nr[s] = T.Cast(\"float32\", s)");
}

TEST(Script, ReadsTheRightSideBeforeItStores) {
  EXPECT_EQ(meaning("A[0], A[1] = A[1], A[0]"),
            "value: T.let[T.float32] = A[1]\nvalue_1: T.let[T.float32] = A[0]\nA[0] = value\nA[1] "
            "= value_1");
  EXPECT_EQ(meaning("t = (A[0], 1)\nA[0] = t[1]\nA[1] = t[0]"),
            "t: T.let[T.float32] = A[0]\nA[0] = T.float32(1.0)\nA[1] = t");
}

TEST(Script, UnderPrimFuncANameThatIsAssignedAgainIsAScalar) {
  EXPECT_EQ(
      meaning("x = A[0]\ny = A[1]\nfor i in range(n):\n x = x + A[i]\nA[0] = x * y", "T.prim_func"),
      "x: T.float32 = A[0]\ny: T.let[T.float32] = A[1]\nfor i in range(n):\n    x = x + A[i]\nA[0] "
      "= x * y");
  EXPECT_EQ(meaning("if k:\n x = 1\nelse:\n x = 2", "T.prim_func"),
            "if k != 0:\n    x: T.let[T.int32] = 1\nelse:\n    x: T.let[T.int32] = 2");
}

TEST(Script, ShortCircuitsAtRunTime) {
  EXPECT_EQ(meaning("A[0] = A[k] if 0 <= k < n and True else 0"),
            "A[0] = T.if_then_else(0 <= k and k < n and T.bool(True), A[k], T.float32(0.0))");
  EXPECT_EQ(meaning("if False and missing: A[0] = 1\nelif True or missing: A[0] = 2"),
            "A[0] = T.float32(2.0)");
}

TEST(Script, ReadsEveryLoop) {
  EXPECT_EQ(meaning("for i, j in T.grid(2, (k, 3)): M[i, j] = 0"),
            "for i in range(2):\n    for j in range(k, k + 3):\n        M[i, j] = 0");
  EXPECT_EQ(meaning("for i in T.vectorized(1, 9, step=2, dtype='int64'): continue"),
            "for i in T.vectorized(T.int64(1), T.int64(9), step=T.int64(2)):\n    continue");
  EXPECT_EQ(meaning("for i in T.serial(n, unroll=4): break"),
            "for i in T.serial(n, annotations={\"tirx.pragma_unroll\": 4}):\n    break");
  EXPECT_EQ(meaning("while True: break"), "while T.bool(True):\n    break");
  EXPECT_EQ(
      meaning("for c in (1, 2, 3, 4):\n if c == 2: continue\n if c == 4: break\n M[c, 0] = c"),
      "M[1, 0] = 1\nM[3, 0] = 3");
}

TEST(Script, ExpandsInlineFunctions) {
  EXPECT_EQ(meaning(R"(total: T.int32 = 0
@T.inline
def add(count, scale=2):
  if count > 0:
    term = M[count, 0] * scale
    total += term
    return add(count - 1, **{"scale": 3})
  return total
A[0] = add(2))"),
            "total: T.int32 = 0\nterm: T.let[T.int32] = M[2, 0] * 2\ntotal = total + term\n"
            "term_1: T.let[T.int32] = M[1, 0] * 3\ntotal = total + term_1\nA[0] = "
            "T.Cast(\"float32\", total)");
}

TEST(Script, ATunedLaunchPassesOverShapesThatLackASize) {
  EXPECT_THAT(meaning(R"(from flatir.pieces import launch_tuned
@T.inline
def launch(way=1): M[0, 0] = way
table = dict(multiprocessors=4, choices=[(dict(way=2), [dict(rows=4)])])
launch_tuned(table, dict(depth=k), launch))"),
              HasSubstr("matches = matches and T.bool(False)"));
}

TEST(Script, SlicesAreVectorsInArithmetic) {
  EXPECT_EQ(meaning("A[k:k + 4] = A[0:8:2] + 1"),
            "A[T.Ramp(k, 1, 4)] = A[T.Ramp(0, 2, 4)] + T.Broadcast(T.float32(1.0), 4)");
}

TEST(Script, PlacesAPoolsTensors) {
  const std::string placed = meaning(R"(T.device_entry()
pool = T.SMEMPool()
flag = pool.alloc((1,), "uint8")
bar = pool.alloc((1,), "uint64")
tile = pool.alloc((8, 64), "float16", layout=T.mma_shared_layout("float16", 3, (8, 64)))
pool.move_base_to(4098)
row = pool.alloc((4,), "int32", align=32)
pool.commit())");
  EXPECT_THAT(placed, HasSubstr("flag = T.decl_tensor(pool.data, ty_args"));
  EXPECT_THAT(placed, HasSubstr("bar = T.decl_tensor(pool.data, elem_offset=1,"));
  EXPECT_THAT(placed, HasSubstr("tile = T.decl_tensor(pool.data, elem_offset=512,"));
  EXPECT_THAT(placed, HasSubstr("row = T.decl_tensor(pool.data, elem_offset=1032,"));
}

TEST(Script, ReadsLayoutsAndViews) {
  EXPECT_EQ(meaning("from tvm.tirx.layout import S, R, laneid\nV = M.view(128, layout=S[(4, "
                    "32):(1, 1@laneid)] + R[2:k] + 3)"),
            "V = T.decl_tensor(M.data, ty_args=[T.Tensor((128,), T.int32, layout=T.TileLayout("
            "T.S[(4, 32):(1, 1 @ Axis.laneid)] + T.R[2:k] + 3))])");
  EXPECT_EQ(meaning("V = M.view('int64')"),
            "V = T.decl_tensor(M.data, ty_args=[T.Tensor((8, 8), T.int64)])");
}

TEST(Script, ReadsTileOperations) {
  EXPECT_EQ(meaning("T.wg.copy(M[k, 2:], M[0, k * 2 + 1:15 + 2 * k], dispatch='x', "
                    "unused=None)\nT.tile.fill(M, 0)"),
            "Tx.wg.copy(M[k, 2:16], M[0, k * 2 + 1:k * 2 + 1 + 14], dispatch=\"x\")\nTx.fill(M[:, "
            ":], 0)");
  EXPECT_EQ(meaning("D = T.alloc_local(2, 'float64')\nTx.fill(D[0], 0.1)"),
            "D = T.alloc_local((2,), T.float64)\nTx.fill(D[:1], T.float64(0.1))");
}

TEST(Script, ReadsWhatApacheTvmPrints) {
  const std::string read = meaning(R"(T.attr({"tirx.device_entry": T.bool(True)})
x, y = T.cta_id([2, 3])
heap = T.alloc_buffer((0,), "uint8", scope="shared.dyn")
slot = T.decl_scalar(T.uint32, data=heap.data, elem_offset=0, scope="shared.dyn")
bars = T.decl_buffer((2,), "uint64", data=heap.data, elem_offset=1, scope="shared.dyn")
with T.attr({"tirx.dyn_smem_bytes": T.int64(24)}):
    T.evaluate(0)
T.ptx.tcgen05.alloc(T.address_of(slot), 32, 2)
acc = T.decl_buffer((32,), scope="tmem", allocated_addr=slot[0])
far: T.let[T.handle("uint64", "shared")] = T.reinterpret(T.handle("uint64", "shared").ty, T.ptx.mapa(T.address_of(bars[1]), 0, "", "u64", "uint64"))
if T.filter(x, T.ptx.elect_sync()):
    T.ptx.mbarrier.arrive(far, 5, "", "", "shared", 1, 0, 0)
    T.ptx.mbarrier.arrive(far, 1, y == 0, "", "", "shared::cluster", 0, 1, 1)
    T.ptx.mbarrier.arrive.expect_tx(far, 64, 1, "", "", "shared::cluster", 1, 0))",
                                   "T.prim_func");
  EXPECT_THAT(read, HasSubstr("T.device_entry()\nx: T.let[T.int32] = T.cta_id(2)\ny: "
                              "T.let[T.int32] = T.cta_id(3, axis=1)\n"));
  EXPECT_THAT(
      read,
      HasSubstr(
          "T.ptx.tcgen05.alloc(slot.ptr_to([0]), 32, cta_group=2)\nacc = T.decl_tensor(slot[0],"));
  EXPECT_THAT(read,
              HasSubstr(R"(T.ptx.mapa(bars.ptr_to([1]), 0), ty=T.Ptr(T.uint64, scope="shared"))
if T.ptx.elect_sync():
    T.ptx.mbarrier.arrive(far, count=5)
    if y == 0:
        T.ptx.mbarrier.arrive_remote(far, 1)
    T.ptx.mbarrier.arrive_remote.expect_tx(far, 1, 64))"));
}

TEST(Script, ReadsWhatApacheTvmTirxPrints) {
  const std::pair<const char*, const char*> spellings[] = {
      {R"(with T.device_entry(k, 1, 1, 32, 1, 1, attrs={"cuda.kernel_attrs": {"min_blocks_per_sm": 2, "required_block_size": 0}, "cuda.launch_fields": ["grid.x", "grid.y", "grid.z", "block.x", "block.y", "block.z"]}):
    pass)",
       "T.device_entry(T.cuda.LaunchConfig(k, 32), kernel_attrs=T.cuda.KernelAttributes(2))"},
      {R"(L = T.alloc_tensor(ty_args=[T.Tensor((8,), T.int8, scope="local", data_alignment=16, layout=T.TileLayout.from_iters(shard=[T.Iter(4, 1, "m"), T.Iter(2, 4, "m")], replica=[], offset={"m": 4}))]))",
       "L = T.alloc_local((8,), T.int8, align=16, layout=T.S[(4, 2):(1, 4)] + 4)"},
      {"v = T.dynamic(\"v\")\ny = T.Let(v + v, where={v: k})", "y = T.Let(k, lambda v: v + v)"},
      {"y = T.reinterpret(k, ty=T.uint32)", "y = T.reinterpret(T.uint32, k)"},
      {R"(y = T.Call(T.GlobalVar("g"), [k, 1], ty=T.int32))",
       R"(y = T.call(T.GlobalVar("g"), k, 1, ty=T.int32))"},
  };
  for (const auto& [theirs, ours] : spellings) EXPECT_EQ(meaning(theirs), meaning(ours));
}

TEST(Script, CallsFunctionsOfTheModuleInAnyOrder) {
  const Module module = parsed(R"(
@T.ir_module
class Library:
    @T.function
    def main(A: T.Tensor((rows,), T.int64), rows: T.int32):
        low, high = Library.split(7)
        A[low] = split(x=high)[1]

    @T.function(private=True)
    def split(x: T.int64) -> T.Tuple(T.int64, T.int64):
        return x // 2, 1
)");
  must(check(module));
  EXPECT_FALSE(must(module["split"]).global_symbol());
  EXPECT_THAT(round_trip(module), HasSubstr("= Module.split(T.int64(7))\n"));
  EXPECT_EQ(body_of(module), "return (x // T.int64(2), T.int64(1))");
}

TEST(Script, ALibrarysOperatorsNeedNoParserCode) {
  Registry operators = Registry::builtin();
  must(operators.add({.name = "lib.timed",
                      .form = Operator::Form::Region,
                      .parameters = {{"unit", Accepts::Integer, 3}},
                      .body_params = {int32},
                      .result_vars = {int64}}));
  const Module module =
      parsed("import lib\n" +
                 function_of("with lib.timed() as (start, took):\n M[0, 0] = start\nA[took] = 0"),
             {.operators = &operators});
  EXPECT_EQ(
      body_of(module),
      "with T.region(\"lib.timed\", 3, params=[T.int32], results=[T.int64]) as (start, took):\n"
      "    M[0, 0] = start\nA[took] = T.float32(0.0)");
}

constexpr const char* kFactories = R"(
import tvm, torch
WIDTH = 4

def padded(size):
    while size % WIDTH:
        size += 1
    return size

def fill(N, dtype="int8", shape=()):
    assert N > 0, "N must be positive"
    @T.prim_func
    def kernel(A: T.Buffer((padded(N), *shape), tvm.DataType(dtype))): pass
    return kernel

def other():
    @T.function
    def empty(): pass

if __name__ == "__main__":
    try: print(f"{torch.ones(1)}")
    finally: pass
)";

TEST(Script, FactoriesAndConstantsTakeDefinitions) {
  const auto signature = [](decltype(ScriptOptions::definitions) definitions) {
    return print_signature(
        must(parsed(kFactories, {.definitions = std::move(definitions), .entry = "fill"}).at(0)));
  };
  EXPECT_EQ(signature({{"N", "5"}}), "T.Func([T.Tensor((8,), T.int8)], T.Tuple())");
  EXPECT_EQ(signature({{"N", "2 + 3"}, {"WIDTH", "3"}, {"dtype", "bfloat16"}, {"shape", "2,7"}}),
            "T.Func([T.Tensor((6, 2, 7), T.bfloat16)], T.Tuple())");
}

TEST(Script, SaysWhatIsWrongWithDefinitions) {
  const auto refusal = [](ScriptOptions options) {
    return failure(parse_script(kFactories, options));
  };
  EXPECT_THAT(refusal({}), HasSubstr("pick one with --func: fill, other"));
  EXPECT_THAT(refusal({.entry = "fil"}), HasSubstr("has no function `fil`"));
  EXPECT_THAT(refusal({.entry = "fill"}), HasSubstr("pass -D N=VALUE"));
  EXPECT_THAT(refusal({.definitions = {{"N", "0"}}, .entry = "fill"}),
              HasSubstr("N must be positive\n  --> <script>:11:12"));
  EXPECT_THAT(refusal({.definitions = {{"n", "1"}}, .entry = "other"}),
              HasSubstr("-D n is not used"));
}

}  // namespace
}  // namespace flatir::testing
