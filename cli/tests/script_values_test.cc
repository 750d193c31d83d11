// Scripts that could mean two things: each gives the value that its author expects, or a warning.

#include <flatir/cli/tests/shell.h>

namespace flatir::testing {
namespace {

class ScriptValues : public Shell {
 protected:
  /// A kernel of one warp, whose body starts on line 6.
  void kernel(std::string_view parameters, std::string_view body,
              std::string_view decorator = "T.function") {
    script(
        fmt::format("from tvm_tirx.layout import R, S, TileLayout, laneid, warpid\n"
                    "@{}\ndef f({}):\n    T.device_entry()\n    t = T.thread_id([32])\n    {}\n",
                    decorator, parameters, body));
  }

  /// The same, and also once the script has been printed, and once it has been packed.
  void expect_in_every_form(std::string_view arguments, const std::string& expected) {
    EXPECT_THAT(run(arguments), gives(expected));
    EXPECT_THAT(sh("flatir print k.py > printed.py && flatir diff printed.py k.py"), prints(""));
    EXPECT_THAT(sh(fmt::format("flatir run printed.py --check {}", arguments)), gives(expected));
    EXPECT_THAT(sh(fmt::format("flatir pack k.py -o k.ftir && flatir run k.ftir {}", arguments)),
                gives(expected));
  }
};

// ---- Broadcasting. Each expected value is NumPy's. ----

TEST_F(ScriptValues, AnIndexDropsItsAxisOfTheDestination) {
  kernel(R"(M: T.Tensor((2, 1), "int32"), Y: T.Tensor((2, 2, 2), "int32"))",
         "Tx.cta.cast(Y[:, :, 0], M)");
  expect_in_every_form("M=[1,2] Y=0 --out Y=-", "Y = [[[1, 0], [1, 0]], [[2, 0], [2, 0]]]");
  kernel(R"(M: T.Tensor((2, 1), "int32"), Y: T.Tensor((2, 2, 2), "int32"))",
         "row = Y[:, 1, :]\n    Tx.cta.add(row, row, M)");
  expect_in_every_form("M=[1,2] Y=0 --out Y=-", "Y = [[[0, 0], [1, 1]], [[0, 0], [2, 2]]]");
}

TEST_F(ScriptValues, ASliceOfOneElementKeepsItsAxis) {
  kernel(R"(M: T.Tensor((2, 1), "int32"), Y: T.Tensor((2, 2, 2), "int32"))",
         "Tx.cta.cast(Y[:, :, 0:1], M)");
  expect_in_every_form("M=[1,2] Y=0 --out Y=-", "Y = [[[1, 0], [2, 0]], [[1, 0], [2, 0]]]");
  kernel(R"(k: T.int32, M: T.Tensor((2, 2), "int32"), Y: T.Tensor((2, 2), "int32"))",
         "Tx.cta.cast(Y, M[:, k : k + 1])");
  expect_in_every_form("k=1 M=[1,2,3,4] Y=0 --out Y=-", "Y = [[2, 2], [4, 4]]");
}

TEST_F(ScriptValues, AnIndexDropsItsAxisOfASource) {
  kernel(R"(M: T.Tensor((2, 2), "int32"), Y: T.Tensor((2, 2), "int32"))",
         "Tx.cta.cast(Y, M[:, 1])");
  expect_in_every_form("M=[1,2,3,4] Y=0 --out Y=-", "Y = [[2, 4], [2, 4]]");
}

TEST_F(ScriptValues, AnIndexThatPrintoutsWriteForAnAxisKeepsIt) {
  constexpr auto kSquare = R"(M: T.Tensor((2, 1), "int32"), Y: T.Tensor((2, 2), "int32"))";
  kernel(kSquare, "Tx.cta.cast(Y[:, :], M[:, 0])");
  EXPECT_THAT(run("M=[1,2] Y=0 --out Y=-"), warns("Y = [[1, 1], [2, 2]]", "squeeze=((), (1,))"));
  kernel(kSquare, "Tx.cta.cast(Y[:, :], M[:, 0], squeeze=((), (1,)))");
  expect_in_every_form("M=[1,2] Y=0 --out Y=-", "Y = [[1, 2], [1, 2]]");
  kernel(kSquare, "Tx.cta.cast(Y, M)");
  expect_in_every_form("M=[1,2] Y=0 --out Y=-", "Y = [[1, 1], [2, 2]]");

  kernel(R"(M: T.Buffer((2, 2), "int32"), Y: T.Buffer((2, 2), "int32"))",
         "T.cta.cast(Y[0:2, 0:2], M[0:2, 1])", "T.prim_func");
  EXPECT_THAT(run("M=[1,2,3,4] Y=0 --out Y=-"), warns("Y = [[2, 2], [4, 4]]", "NumPy"));
  kernel(R"(M: T.Tensor((2, 2), "int32"), Y: T.Tensor((2, 3), "int32"))",
         "Tx.cta.cast(Y, M[:, 1])");
  EXPECT_THAT(run("M=[1,2,3,4] Y=0 --out Y=-"), gives("Y = [[2, 2, 2], [4, 4, 4]]"));
}

TEST_F(ScriptValues, APrintoutOfVersionOneKeepsItsValue) {
  script(R"(from __future__ import annotations

# from tvm_tirx.script import tirx as T
# from tvm.script.tirx import tile as Tx

@T.function
def f(M: T.Tensor((2, 2), T.int32), Y: T.Tensor((2, 2), T.int32)):
    T.device_entry(launch=T.cuda.LaunchConfig(grid=1, block=32))
    Tx.cta.cast(Y[:, :], M[:, 0])
)");
  EXPECT_THAT(run("M=[1,2,3,4] Y=0 --out Y=-"), warns("Y = [[1, 1], [3, 3]]", "NumPy"));
}

// ---- Narrowing ----

TEST_F(ScriptValues, ANarrowedOperandKeepsItsValueAndWarns) {
  constexpr auto kToHalf = R"(A: T.Tensor((1,), "float32"), B: T.Tensor((1,), "float16"))";
  kernel(kToHalf, "Tx.cta.mul(B, A, 0.001)");
  EXPECT_THAT(run("A=100000 B=0 --out B=-"), warns("B = [inf]", R"(compute="float32")"));
  EXPECT_THAT(run("A=100000 B=0 --deny-warnings"), fails("narrowed to float16"));
  kernel(kToHalf, R"(Tx.cta.mul(B, A, 0.001, compute="float32"))");
  expect_in_every_form("A=100000 B=0 --out B=-", "B = [100.0]");
  kernel(kToHalf, "Tx.cta.mul(B, A, 0.001, compute=T.float16)");
  expect_in_every_form("A=100000 B=0 --out B=-", "B = [inf]");
  kernel(kToHalf, "Tx.cta.mul(A, B, 0.5)\n    Tx.cta.cast(B, A)\n    Tx.cta.mul(B, B, 0.001)");
  EXPECT_THAT(run("A=0 B=8 --out A=-"), gives("A = [4.0]"));
}

TEST_F(ScriptValues, AGoldenCaseShowsTheWarningsOfItsScript) {
  kernel(R"(A: T.Tensor((1,), "int32"))", "Tx.cta.mul(A, A, 2.5)");
  folder.write("k.toml", "snapshots = []\n[[run]]\ninputs.A = 4\noutputs.A.values = 8\n");
  EXPECT_THAT(sh("flatir test k.py 2>&1"), prints(HasSubstr("narrowed to int32")));
  EXPECT_THAT(sh("flatir test k.py --deny-warnings 2>&1"), prints(HasSubstr("narrowed"), 1));
}

TEST_F(ScriptValues, ALostLiteralOrNumberWarnsToo) {
  kernel(R"(A: T.Tensor((1,), "int32"))", "Tx.cta.mul(A, A, 0.5)");
  EXPECT_THAT(run("A=8 --out A=-"), warns("A = [0]", "narrowed to int32"));
  kernel(R"(A: T.Tensor((1,), "int32"))", R"(Tx.cta.mul(A, A, 0.5, compute="float32"))");
  EXPECT_THAT(run("A=8 --out A=-"), gives("A = [4]"));
  kernel(R"(k: T.int32, A: T.Tensor((1,), "uint8"))", "Tx.cta.minimum(A, A, k)");
  EXPECT_THAT(run("k=257 A=8 --out A=-"), warns("A = [1]", R"(compute="int32")"));
}

TEST_F(ScriptValues, AReductionOfFloatsSaturates) {
  kernel(R"(X: T.Tensor((2, 2)), Y: T.Tensor((2,), "int8"))", "Tx.cta.max(Y, X)");
  EXPECT_THAT(run("X=[200,1,-300,-200] Y=0 --out Y=-"), prints("Y = [127, -128]\n"));
  kernel(R"(X: T.Tensor((2, 2), "float16"), Y: T.Tensor((2,), "uint8"))", "Tx.cta.sum(Y, X)");
  EXPECT_THAT(run("X=[200,100,-3,1] Y=0 --out Y=-"), prints("Y = [255, 0]\n"));
}

TEST_F(ScriptValues, AReductionIntoIntegersWarnsThatItTruncatesFirst) {
  constexpr auto kToInteger = R"(X: T.Tensor((1, 4)), Y: T.Tensor((1,), "int32"))";
  kernel(kToInteger, "Tx.cta.sum(Y, X)");
  EXPECT_THAT(run("X=0.75 Y=9 --out Y=-"), warns("Y = [0]", "narrowed to int32"));
  kernel(kToInteger, R"(Tx.cta.sum(Y, X, compute="float32"))");
  EXPECT_THAT(run("X=0.75 Y=9 --out Y=-"), gives("Y = [3]"));
}

// ---- Fragments ----

TEST_F(ScriptValues, OnlyItsOwnerStoresAnElementOfAFragment) {
  kernel(R"(A: T.Tensor((32,), "int32"), B: T.Tensor((8,), "int32"))", R"(
    x = T.alloc_local((32,), "int32", layout=TileLayout(S[32 : 1 @ laneid]))
    Tx.warp.zero(x)
    x[5] = 1
    x[6] += 7
    x[1:3] = T.Ramp(20, 1, 2)
    Tx.warp.copy(A, x)
    T.cuda.warp_sync()
    Tx.warp.copy(B, A[0:8]))");
  expect_in_every_form("A=9 B=9 --out B=-", "B = [0, 20, 21, 0, 0, 1, 7, 0]");
}

TEST_F(ScriptValues, EveryReplicaOfAnElementIsStoredInEachWarp) {
  script(R"(
from tvm_tirx.layout import R, S, TileLayout, laneid
@T.function
def f(A: T.Tensor((2, 4, 2), "int32")):
    T.device_entry()
    warp = T.warp_id([2])
    lane = T.lane_id([32])
    x = T.alloc_local((4, 2), "int32", layout=TileLayout(S[(4, 2) : (8 @ laneid, 1)] + R[8 : 1 @ laneid]))
    Tx.warp.zero(x)
    x[2, 1] = warp + 1
    if lane % 8 == 7:
        A[warp, lane // 8, 0:2] = x[lane // 8, 0:2]
)");
  expect_in_every_form("A=9 --out A=-",
                       "A = [[[0, 0], [0, 0], [0, 1], [0, 0]], [[0, 0], [0, 0], [0, 2], [0, 0]]]");
}

TEST_F(ScriptValues, ReadingAnotherThreadsElementIsAnError) {
  const auto reading = [&](std::string_view statement) {
    kernel(R"(k: T.int32, A: T.Tensor((32,), "int32"))",
           fmt::format(R"(x = T.alloc_local((32,), "int32", layout=TileLayout(S[32 : 1 @ laneid]))
    Tx.warp.copy(x, A)
    {})",
                       statement));
  };
  reading("A[t] = x[5]");
  EXPECT_THAT(sh("flatir check k.py"), fails("an element of `x` that another thread holds"));
  reading("A[t] = x[t ^ k]");
  EXPECT_THAT(run("--check k=1 A=1"), AllOf(fails("another thread holds"), says("k.py:8:")));
  EXPECT_THAT(run("--check k=0 A=1"), prints(""));
  reading("x[k] = 0");
  EXPECT_THAT(run("--check k=32 A=1"), fails("an index is outside `x`"));
}

// ---- Slices and views ----

TEST_F(ScriptValues, AStepInATileOperationIsNamed) {
  constexpr auto kEightAndFour = R"(A: T.Tensor((8,), "int32"), B: T.Tensor((4,), "int32"))";
  kernel(kEightAndFour, "Tx.cta.copy(B, A[1:8:2])");
  EXPECT_THAT(run("A=0 B=0"), fails("its step is 2"));
  kernel(kEightAndFour, "Tx.cta.add(B, 1, A[0:8:2])");
  EXPECT_THAT(run("A=0 B=0"), fails("its step is 2"));
  kernel(kEightAndFour, "Tx.cta.copy(B, A.view(4, 2)[:, 1])");
  EXPECT_THAT(run("A=[0,1,2,3,4,5,6,7] B=0 --out B=-"), gives("B = [1, 3, 5, 7]"));
}

TEST_F(ScriptValues, ACopyPicksTheWidthThatAViewsOffsetAllows) {
  script(R"(
FIRST = 1
@T.function
def f(X: T.Tensor((8,), "int32"), Y: T.Tensor((4,), "int32")):
    tail = T.decl_buffer((4,), "int32", data=X.data, elem_offset=FIRST)
    T.device_entry()
    T.thread_id([32])
    s = T.alloc_shared((4,), "int32")
    Tx.cta.copy_async(s, tail)
    T.ptx.cp_async.commit_group()
    T.ptx.cp_async.wait_group(0)
    T.cuda.cta_sync()
    Tx.cta.copy(Y, s)
)");
  EXPECT_THAT(run("--check X=[0,1,2,3,4,5,6,7] Y=0 --out Y=-"), gives("Y = [1, 2, 3, 4]"));
  EXPECT_THAT(run("-DFIRST=2 X=[0,1,2,3,4,5,6,7] Y=0 --out Y=-"), gives("Y = [2, 3, 4, 5]"));
}

TEST_F(ScriptValues, APointerToALocalArrayReinterpretsAsItsAddress) {
  kernel(R"(A: T.Tensor((1,), "int64"))", R"(x = T.alloc_local((4,), "int32")
    Tx.zero(x)
    A[0] = T.reinterpret(x.ptr_to([3]), ty=T.int64) - T.reinterpret(x.data, ty=T.int64))");
  EXPECT_THAT(run("A=0 --out A=-"), gives("A = [12]"));
}

TEST_F(ScriptValues, AFunctionThatAKernelInlinesMayShareATileOperation) {
  script(R"(
@T.ir_module
class Module:
    @T.function(private=True)
    def double(A: T.Tensor((2,), "int32")):
        Tx.cta.add(A, A, A)

    @T.function
    def f(A: T.Tensor((2,), "int32")):
        T.device_entry(launch=T.cuda.LaunchConfig(grid=1, block=32))
        Module.double(A)
)");
  expect_in_every_form("A=[1,2] --out A=-", "A = [2, 4]");
}

// ---- Names that are assigned again ----

TEST_F(ScriptValues, AnOperandThatALaterInlineCallChangesWarns) {
  const auto host = [&](std::string_view body) {
    script(fmt::format(R"(@T.inline
def bump(v):
    v += 1
    return 100

@T.inline
def mark(B):
    B[1] = 1
    return 100

@T.function
def f(B: T.Tensor((2,), "int32")):
    x: T.int32 = 5
    {}
)",
                       body));
    return run("B=0 --out B=-");
  };
  const char* late = "this is read after the inline call";
  EXPECT_THAT(host("B[0] = x + bump(x)"), warns("B = [106, 0]", late));
  EXPECT_THAT(host("x += bump(x)\n    B[0] = x"), warns("B = [106, 0]", late));
  EXPECT_THAT(host("B[0] = T.min(x * 2, bump(x))"), warns("B = [12, 0]", late));
  EXPECT_THAT(host("B[0] = B[1] + mark(B)"), warns("B = [101, 1]", late));
  EXPECT_THAT(host("B[0], B[1] = x, bump(x)"), warns("B = [6, 100]", late));
  EXPECT_THAT(host("B[0], B[1] = [bump(x) + x for _ in (0, 1)]"), warns("B = [107, 107]", late));
  EXPECT_THAT(host("B[0] = {'a': x, 'b': bump(x)}.a"), warns("B = [6, 0]", late));
  EXPECT_THAT(host("B[0] = ((x, 1), bump(x))[0][0]"), warns("B = [6, 0]", late));
  EXPECT_THAT(host("B[bump(x) - 100] = x"), warns("B = [6, 0]", late));

  EXPECT_THAT(host("B[0] = bump(x) + x"), gives("B = [106, 0]"));
  EXPECT_THAT(host("B[0], B[1] = bump(x), x"), gives("B = [100, 6]"));
  EXPECT_THAT(host("B[x - 5] = bump(x)"), gives("B = [0, 100]"));
  EXPECT_THAT(host("B[0] = B[0] + mark(B)"), gives("B = [100, 1]"));
  EXPECT_THAT(host("old = x\n    B[0] = old + bump(x)"), gives("B = [105, 0]"));
}

TEST_F(ScriptValues, AHiddenNameKeepsTvmsValueAndWarns) {
  const auto host = [&](std::string_view body) {
    script(
        fmt::format("LIMIT = 5\n@T.prim_func\ndef f(c: T.int32, A: T.Buffer((2,), \"int32\"), "
                    "B: T.Buffer((2,), \"int32\")):\n    {}\n",
                    body));
    return run("c=9 A=1 B=0 --out B=-");
  };
  const auto ends = [](std::string_view name) {
    return fmt::format("the new value of `{}` ends with this body", name);
  };
  EXPECT_THAT(host("if c > 3:\n        c = 3\n    B[0] = c"), warns("B = [9, 0]", ends("c")));
  EXPECT_THAT(host("v = (100, 101)\n    if c > 0:\n        v = (v[0], v[1] + 42)\n    B[0] = v[1]"),
              warns("B = [101, 0]", ends("v")));
  EXPECT_THAT(host("for i in range(2):\n        B[i] = A[i] + 1\n        A, B = B, A"),
              warns("B = [2, 2]", ends("A")));
  EXPECT_THAT(host("for i in (0, 1):\n        B[i] = c\n        c += 1"),
              warns("B = [9, 9]", ends("c")));
  EXPECT_THAT(host("if c > 3:\n        LIMIT = 3\n    B[0] = LIMIT"),
              warns("B = [5, 0]", ends("LIMIT")));
  EXPECT_THAT(host("B = c + 1"), warns("B = [0, 0]", "stores nothing"));

  EXPECT_THAT(host("c = c + 1\n    B[0] = c"), gives("B = [10, 0]"));
  EXPECT_THAT(host("c_now: T.int32 = c\n    if c > 3:\n        c_now = 3\n    B[0] = c_now"),
              gives("B = [3, 0]"));
}

// ---- Apache TVM's printouts ----

TEST_F(ScriptValues, TvmPrintsATensorOfOneElementAsAScalar) {
  script(R"(
@T.prim_func
def store(A: T.Buffer((4,), "float32"), B: T.Buffer((1,), "float32")):
    T.attr({"tirx.device_entry": T.bool(True)})
    b = T.cta_id([1])
    t = T.thread_id([1])
    B = A[0] + A[1]
)");
  expect_in_every_form("A=[1,2,3,4] B=zeros --out B=-", "B = [3.0]");
  script(R"(
@T.prim_func
def count(A: T.Buffer((4,), "int32"), N: T.Buffer((1,), "int32"), C: T.Buffer((1,), "int32")):
    C = N
    if N:
        for i in range(N):
            C = C + A[i] * A[N]
)");
  expect_in_every_form("A=[1,2,3,4] N=2 C=0 --out C=-", "C = [11]");
  script(R"(
@T.prim_func
def through_view(A: T.Buffer((2,), "int32"), B: T.Buffer((1, 1), "int32")):
    v = B.view(1)
    v = A[1]
)");
  expect_in_every_form("A=[1,2] B=0 --out B=-", "B = [[2]]");
}

TEST_F(ScriptValues, TvmDeclaresShapeSymbolsInTheBody) {
  script(R"(
@T.prim_func
def dyn(A: T.Buffer(("n",), "float32"), B: T.Buffer((n,), "float32")):
    n = T.int32()
    T.attr({"tirx.device_entry": T.bool(True)})
    bx = T.cta_id([n])
    t = T.thread_id([1])
    B[bx] = A[bx]
)");
  expect_in_every_form("A=[1,2,3] B=zeros --out B=-", "B = [1.0, 2.0, 3.0]");
  script(R"(
@T.prim_func
def evens(A: T.Buffer(("n * 2",), "int32"), B: T.Buffer((n,), "int32")):
    T.func_attr({"tirx.noalias": True})
    n = T.int64()
    for i in range(n):
        B[i] = A[i * 2]
)");
  expect_in_every_form("A=[1,2,3,4] B=[0,0] --out B=-", "B = [1, 3]");
  script(R"(
@T.prim_func
def same(A: T.Buffer(("n", "m"), "int32"), B: T.Buffer((n, m), "int32")):
    n, m = T.int32(), T.int32()
    for i, j in T.grid(n, m):
        B[i, j] = A[i, j]
)");
  expect_in_every_form("A=[[1,2]] B=0 --out B=-", "B = [[1, 2]]");
}

// ---- Diagnostics ----

TEST_F(ScriptValues, CheckRefusesWhatNoTargetCanLower) {
  kernel("A: T.Tensor((8,)), B: T.Tensor((4,))", "Tx.cta.copy(B, A)");
  EXPECT_THAT(sh("flatir check k.py"), fails("the shapes (4) and (8) differ"));
  kernel("A: T.Tensor((8,)), B: T.Tensor((8,))", "Tx.cta.copy_async(B, A)");
  EXPECT_THAT(sh("flatir check k.py"), fails("E0301"));
  for (const char* target : {"sm_80", "sm_90a", "sm_100a"}) {
    EXPECT_THAT(sh(fmt::format("flatir check {}/{}.py", source_path("bench/gemm"), target)),
                AllOf(prints(""), Not(says("warning"))));
  }
}

TEST_F(ScriptValues, ATileOperationIsNamedAsItIsWritten) {
  kernel("A: T.Tensor((8,))", "Tx.cta.cpy(A, A)");
  EXPECT_THAT(sh("flatir check k.py"),
              AllOf(fails("`Tx.cta.cpy` is not known"), says("did you mean `Tx.cta.copy`?")));
  kernel("A: T.Tensor((8,))", "Tx.wg.copy(A)");
  EXPECT_THAT(sh("flatir check k.py"), fails("`Tx.wg.copy` is missing its argument `src`"));
}

TEST_F(ScriptValues, ADiagnosticQuotesItsLineWhateverEndsIt) {
  for (const char* end : {"\r", "\r\n", "\n"}) {
    script(fmt::format("@T.function{0}{0}def f():{0}    x = nowhere{0}", end));
    EXPECT_THAT(sh("flatir check k.py"), fails("4 |     x = nowhere\n"));
  }
}

TEST_F(ScriptValues, LeavesOutAParameterWhoseTypeIsNone) {
  folder.write("optional.py", R"(
WIDE = False
@T.function(private=True)
def add(a: T.int32, b: T.int32 if WIDE else None, c: T.int32) -> T.int32:
    return a + c + (0 if b is None else b)
@T.function
def f() -> T.int32:
    sizes = dict(a=1, bb=20, ccc=300)
    return add(*[sizes[name] for name in sizes if WIDE or name != "bb"]) + (4000 if str(12) + "3" == "123" else 0))");
  EXPECT_THAT(sh("flatir run optional.py"), gives("4301"));
  EXPECT_THAT(sh("flatir run optional.py -D WIDE=True"), gives("4321"));
}

}  // namespace
}  // namespace flatir::testing
