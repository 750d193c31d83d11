// Each rule that the manual states for a kernel is refused while compiling if it is certain to be
// broken, and else found by `--check`. Beside each broken kernel stands one that keeps the rule.

#include <flatir/cli/tests/shell.h>

namespace flatir::testing {
namespace {

class ScriptRules : public Shell {
 protected:
  /// A kernel with a number `k` that is known only at run time. Its body starts on line 7.
  void kernel(std::string_view tensors, std::string_view body, int threads = 64) {
    script(fmt::format(
        "from tvm_tirx.layout import R, S, TCol, TileLayout, TLane, laneid, tid_in_wg\n"
        "from flatir.pieces import mma_fragments, wgmma_fragment\n"
        "@T.function\ndef f(k: T.int32, {}):\n    T.device_entry()\n    t = T.thread_id([{}])\n"
        "    {}\n",
        tensors, threads, body));
  }

  /// `--check` passes the kernel for one value of `k`, and fails it for the other.
  void expect_found(std::string_view arguments, int right, int wrong, const std::string& message,
                    int line = 0) {
    EXPECT_THAT(run(fmt::format("--check --deny-warnings k={} {}", right, arguments)), prints(""));
    EXPECT_THAT(run(fmt::format("--check k={} {}", wrong, arguments)),
                AllOf(fails(message), says(line != 0 ? fmt::format("k.py:{}:", line) : "k.py:")));
  }

  void expect_refused(const std::string& message) {
    EXPECT_THAT(sh("flatir build k.py"), fails(message));
    EXPECT_THAT(sh("flatir check k.py"), fails(message));
  }
};

constexpr std::string_view kOne = R"(A: T.Tensor((64,), "int32"))";
constexpr std::string_view kTwo = R"(A: T.Tensor((64,), "int32"), B: T.Tensor((64,), "int32"))";

// ---- Slices ----

TEST_F(ScriptRules, ASliceStaysInItsTensor) {
  kernel(R"(A: T.Tensor((4, 16)), B: T.Tensor((4, 8)))", "Tx.cta.copy(B, A[:, k : k + 8])");
  expect_found("A=1 B=0", 8, 9, "E0403]: the slice of `A` leaves its axis 1, of extent 16", 7);
  expect_found("A=1 B=0", 0, -1, "the slice of `A` leaves its axis 1", 7);
  kernel(R"(A: T.Tensor((4, 16)), B: T.Tensor((4,)))", "Tx.cta.sum(B, A[:, 0:k])");
  expect_found("A=1 B=0", 16, 17, "the slice of `A` leaves its axis 1", 7);
  kernel(kTwo,
         "Tx.cta.copy(B[60 : 60 + k], A[100 : 100 + k], clip=True)\n"
         "    Tx.cta.zero(B[64 + t * 0 : 64 + k])");
  expect_found("A=1 B=0", 0, 1, "the slice of `B` leaves its axis 0", 8);
}

TEST_F(ScriptRules, AStageOfAProductStaysInItsRing) {
  const auto multiplying = [&](std::string_view product) {
    kernel("Y: T.Tensor((64, 64))",
           fmt::format(R"(pool = T.SMEMPool()
    a = pool.alloc((2, 64, 64), "float16", swizzle=3)
    b = pool.alloc((64, 64), "float16", swizzle=3)
    s = T.alloc_local((64, 64), "float32", layout=wgmma_fragment(64, 64))
    Tx.cta.fill(a, 1)
    Tx.cta.fill(b, 2)
    T.ptx.fence.proxy_async()
    T.cuda.cta_sync()
    {}
    T.ptx.wgmma.commit_group()
    T.ptx.wgmma.wait_group(0)
    Tx.wg.copy(Y, s))",
                       product),
           128);
  };
  multiplying("Tx.wg.gemm_async(s, a[k, :, :], b)");
  expect_found("Y=0", 1, 2, "E0403]: the slice of `a` leaves its axis 0", 15);
  multiplying("for step in range(4): Tx.wg.gemm_async(s, a[step, :, :], b, accum=step > 0)");
  expect_refused("the slice of `a` leaves its axis 0");
  multiplying("Tx.wg.gemm_async(s, a[0, :, :], b, accum=k > 0)");
  expect_found("Y=0", 0, 1, "this reads an element of `s` that nothing wrote", 15);
}

TEST_F(ScriptRules, AnAsynchronousCopyStaysInItsTensors) {
  kernel("A: T.Tensor((2, 16))", R"(s = T.alloc_shared((8,))
    Tx.cta.copy_async(s, A[0, k * 4 : k * 4 + 8])
    T.ptx.cp_async.commit_group()
    T.ptx.cp_async.wait_group(0))");
  expect_found("A=1", 2, 3, "the slice of `A` leaves its axis 1", 8);

  kernel("A: T.Tensor((8, 32))", R"(pool = T.SMEMPool()
    s = pool.alloc((8, 32), align=128)
    after = pool.alloc((8, 32), align=128)
    bar = pool.alloc((1,), "uint64", align=8)
    T.ptx.mbarrier.init(bar.ptr_to([0]), 1)
    T.ptx.fence.proxy_async()
    T.ptx.mbarrier.arrive.expect_tx(bar.ptr_to([0]), 512)
    Tx.copy_async(s[k : k + 4, :], A[6:10, :], mbar=bar.ptr_to([0]))
    T.ptx.mbarrier.try_wait(bar.ptr_to([0]), 0))",
         1);
  expect_found("A=1", 4, 5, "the slice of `s` leaves its axis 0", 14);
}

TEST_F(ScriptRules, ATmaStoreWarnsOfARowThatEndsWithinSixteenBytes) {
  script(R"(
DTYPE = "float16"
@T.function
def put[N](D: T.Tensor((N,), DTYPE)):
    T.device_entry()
    t = T.thread_id([64])
    tile = T.SMEMPool().alloc((64,), DTYPE, align=128)
    tile[t] = 1
    T.ptx.fence.proxy_async("shared::cta")
    T.cuda.cta_sync()
    if t == 0:
        Tx.copy_async(D[0:64], tile)
        T.ptx.cp_async.bulk.commit_group()
        T.ptx.cp_async.bulk.wait_group(0, read=False)
)");
  EXPECT_THAT(run("--check N=3 D=0 --out D=-"), warns("D = [1.0, 1.0, 1.0]", "6 bytes past"));
  EXPECT_THAT(run("-DDTYPE=int32 N=5 D=0 --out D=-"), warns("D = [1, 1, 1, 1, 1]", "4 bytes past"));
  EXPECT_THAT(run("--check -DDTYPE=int32 N=4 D=0 --out D=-"), gives("D = [1, 1, 1, 1]"));
  EXPECT_THAT(run("--check --deny-warnings N=67 D=0"), prints(""));
}

// ---- Overlap ----

TEST_F(ScriptRules, ASourceIsTheDestinationOrLiesApart) {
  kernel(kOne, "Tx.copy(A[k : k + 4], A[0:4])", 1);
  expect_found("A=1", 4, 1, "E0403]: a source overlaps the destination in `A`", 7);
  expect_found("A=1", 0, 3, "a source overlaps the destination in `A`", 7);
  kernel(kOne, "Tx.add(A[8 : 8 + k], A[0:k], 1)", 1);
  expect_found("A=1", 8, 9, "a source overlaps the destination in `A`", 7);
  kernel(R"(A: T.Tensor((4, 4)))", "Tx.cta.sum(A[:, 0], A)");
  expect_refused("a source overlaps the destination in `A`");
}

TEST_F(ScriptRules, OverlapIsSeenThroughViews) {
  kernel(kOne, "Tx.copy(A.view(8, 8)[0, 1:5], A[0:4])", 1);
  expect_refused("the source in `A` overlaps the destination");
  kernel(kOne, "Tx.copy(A.view(8, 8)[1:5, k], A.view(16, 4)[0:4, 1])", 1);
  expect_found("A=1", 2, 1, "overlaps the destination", 7);
  kernel(kOne, R"(s = T.alloc_shared((64,), "int32")
    Tx.fill(s, 1)
    Tx.cast(T.decl_buffer((8,), "float32", data=s.data, elem_offset=k), s[8:16]))",
         1);
  expect_found("A=1", 8, 9, "overlaps the destination", 9);
  kernel(kOne, R"(x = T.alloc_local((8,), "int32")
    Tx.copy(x, A[0:8])
    Tx.copy(T.decl_buffer((3,), "int32", data=x.data, elem_offset=k), x[0:3])
    Tx.copy(A[0:8], x))",
         1);
  expect_found("A=1", 3, 1, "overlaps the destination", 9);
  // Columns interleave without meeting.
  kernel(kOne, "Tx.copy(A.view(32, 2)[:, 0], A.view(32, 2)[:, 1])", 1);
  EXPECT_THAT(run("--check k=0 A=1"), prints(""));
}

// ---- The threads of a scope ----

TEST_F(ScriptRules, EveryThreadOfTheScopeReachesAnOperation) {
  kernel(kTwo, "if t < 8:\n        Tx.cta.copy(B, A)");
  expect_refused("every thread of the cta must reach this tile operation");
  kernel(kTwo, "if t >= 16:\n        return\n    Tx.warp.zero(B)");
  expect_refused("every thread of the warp must reach this tile operation");
  kernel(kTwo, "if t < k:\n        Tx.cta.copy(B, A)");
  expect_found("A=1 B=0", 64, 32, "only 32 of the 64 threads that share a tile operation", 8);
  kernel(kTwo, "if t >= k:\n        Tx.warp.copy(B, A)");
  expect_found("A=1 B=0", 32, 33, "only 31 of the 32 threads", 8);
  kernel(kTwo, "for i in range(1 + t // k):\n        Tx.cta.copy(B, A)");
  expect_found("A=1 B=0", 64, 63, "only 1 of the 64 threads", 8);
}

TEST_F(ScriptRules, TheThreadsOfAScopeGiveTheSameOperands) {
  kernel(kTwo, "Tx.warp.copy(B[t % 2 * 32 : t % 2 * 32 + 32], A[0:32])", 32);
  expect_refused("the operands of this tile operation differ within the warp");
  kernel(kTwo, "first = t // k * 32\n    Tx.warp.copy(B[first : first + 32], A[0:32])");
  expect_found("A=1 B=0", 32, 48, "differ among the 32 threads", 8);
  kernel("A: T.Tensor((64,))", "Tx.cta.fill(A, T.float32(t // k))");
  expect_found("A=1", 64, 32, "differ among the 64 threads", 7);
  kernel(kOne, "Tx.cta.zero(T.decl_buffer((32,), \"int32\", data=A.data, elem_offset=t // k))");
  expect_found("A=1", 64, 32, "differ among the 64 threads", 7);
}

TEST_F(ScriptRules, CheckingAScopeHidesNoRace) {
  kernel(kTwo, R"(s = T.alloc_shared((64,), "int32")
    s[63 - t] = A[t]
    if k:
        T.cuda.cta_sync()
    Tx.cta.copy(B, s))");
  expect_found("A=1 B=0", 1, 0, "race");
}

// ---- Locals ----

TEST_F(ScriptRules, ALocalIsWrittenBeforeItIsRead) {
  const std::string unwritten = "E0403]: this reads an element of `x` that nothing wrote";
  kernel(kOne, "x: T.int32\n    if t == 0:\n        x = A[0]\n    T.cuda.cta_sync()\n    A[t] = x");
  expect_refused(unwritten);
  EXPECT_THAT(run("--check k=0 A=1"), fails("T.shared_scalar"));
  kernel(kOne, "x: T.int32\n    if t < k:\n        x = 1\n    A[t] = x");
  expect_found("A=1", 64, 63, unwritten, 10);
  kernel(kOne, "x: T.int32[40]\n    for i in range(k):\n        x[i] = i\n    A[t] = x[t % 40]");
  expect_found("A=1", 40, 39, unwritten, 10);
  kernel(kOne, "x: T.int32[8]\n    Tx.zero(x[0:k])\n    Tx.copy(A[0:8], x)", 1);
  expect_found("A=1", 8, 7, unwritten, 9);
  kernel(kOne, "x: T.int32[2]\n    x[0] = 1\n    x[k] += 1");
  expect_found("A=1", 0, 1, unwritten, 9);
}

TEST_F(ScriptRules, AShuffleReadsOnlyTheLaneThatItTakes) {
  kernel(kOne, "v: T.int32\n    if t == 0:\n        v = 7\n    A[t] = T.cuda.shfl(v, k)", 32);
  expect_found("A=1", 0, 1, "an element of `v` that nothing wrote", 10);
  kernel(
      kOne,
      "v: T.int32\n    if t == 0:\n        v = 7\n    A[t] = T.cuda.__shfl_sync(0xFFFFFFFF, v, k)",
      32);
  expect_found("A=1", 0, 1, "an element of `v` that nothing wrote", 10);
  kernel(kOne, R"(x = T.alloc_local((32,), "int32", layout=TileLayout(S[32 : 1 @ laneid]))
    x[t] = t
    A[t] = T.cuda.shfl(x[5], k))",
         32);
  expect_found("A=1", 5, 4, "another thread holds", 9);
}

TEST_F(ScriptRules, AViewOfALocalSharesWhatIsWritten) {
  kernel(kOne, R"(x = T.alloc_local((4,), "int8")
    for i in range(k):
        x[i] = 1
    whole = x.view("int32")
    A[t] = whole[0])");
  expect_found("A=1", 4, 3, "an element of `whole` that nothing wrote", 11);
}

TEST_F(ScriptRules, AnInstructionReadsOnlyRegistersThatAreWritten) {
  kernel("Y: T.Tensor((16, 8))", R"(layouts = mma_fragments(16, 8, 16)
    d = T.alloc_local((16, 8), layout=layouts[0])
    a = T.alloc_local((16, 16), "float16", layout=layouts[1])
    b = T.alloc_local((16, 8), "float16", layout=layouts[2])
    Tx.warp.fill(a, 1)
    if k:
        Tx.warp.fill(b, 1)
    Tx.warp.gemm(d, a, b, d)
    Tx.warp.copy(Y, d))",
         32);
  expect_found("Y=0", 1, 0, "an element of `b` that nothing wrote", 14);
}

TEST_F(ScriptRules, WhatAWidenedLoadDoesNotUseMayBeUnwritten) {
  kernel("X: T.Tensor((64, 4)), Y: T.Tensor((64,))", R"(s = T.alloc_shared((64, 4))
    Tx.cta.copy(s[:, 0:k], X[:, 0:k])
    T.cuda.cta_sync()
    Y[t] = s[t, 0] + s[t, 1] + s[t, 2])");
  expect_found("X=1 Y=0", 3, 2, "uninitialized", 10);
  kernel("X: T.Tensor((3,)), Y: T.Tensor((3,))", R"(s = T.alloc_shared((3,), align=16)
    Tx.cta.copy(s, X)
    T.cuda.cta_sync()
    if t == 0:
        Tx.copy(Y, s))");
  EXPECT_THAT(run("--check k=0 X=1 Y=0 --out Y=-"), gives("Y = [1.0, 1.0, 1.0]"));
}

// ---- Indices and views ----

TEST_F(ScriptRules, AnIndexThatIsCertainToBeOutsideIsRefused) {
  kernel(kOne, "A[t + 1] = 0");
  expect_refused("an index is outside `A`");
  kernel(kOne, "x: T.int32[4]\n    for i in range(5):\n        x[i] = 0");
  expect_refused("it is 4 on axis 0");
  kernel(kOne, "A[t] = A[-1]");
  expect_refused("it is -1 on axis 0");
  kernel(kOne, R"(if t < 63:
        A[t] = T.Select(t > 0, t, 0)
    if k > 0:
        A[64] = 0
    for i in range(100):
        if i == k:
            break
        A[i] = 0 if t >= 0 else A[-1])",
         1);
  EXPECT_THAT(run("--check k=0 A=1"), prints(""));
}

TEST_F(ScriptRules, AViewStaysInItsMemory) {
  kernel(kOne, R"(s = T.alloc_shared((64,), "int32")
    neighbour = T.alloc_shared((64,), "int32")
    T.decl_buffer((64,), "int32", data=s.data, elem_offset=k)[t] = 1)");
  expect_found("A=1", 0, 1, "this reaches outside the memory of `s`", 9);
  kernel(kOne, R"(x = T.alloc_local((4,), "int32")
    Tx.zero(x)
    A[t] = T.decl_buffer((2,), "int32", data=x.data, elem_offset=k)[1])");
  expect_found("A=1", 2, 3, "this reaches outside the memory of `x`", 9);
}

TEST_F(ScriptRules, AViewThatAnInstructionOrACalleeTakesFitsItsMemory) {
  kernel(kOne, R"(s = T.alloc_shared((64,), "int32")
    neighbour = T.alloc_shared((64,), "int32")
    Tx.copy_async(T.decl_buffer((4,), "int32", data=s.data, elem_offset=k * 4), A[0:4])
    T.ptx.cp_async.commit_group()
    T.ptx.cp_async.wait_group(0))",
         1);
  expect_found("A=1", 15, 16, "this reaches outside the memory of `s`", 9);
  script(R"(
@T.function(private=True)
def put(x: T.Tensor((4,), scope="shared"), k: T.int32):
    if k < 0:
        return
    T.decl_buffer((128,), data=x.data)[k % 8] = 7.0

@T.function
def f(k: T.int32):
    T.device_entry(launch=T.cuda.LaunchConfig(grid=1, block=1))
    s = T.alloc_shared((16,))
    neighbour = T.alloc_shared((64,))
    put(T.decl_buffer((4,), data=s.data, elem_offset=k // 8 * 8), k)
)");
  expect_found("", 3, 4, "this reaches outside the memory of `x`", 6);
  expect_found("", 8, 16, "this reaches outside the memory of `s`", 13);
}

TEST_F(ScriptRules, AViewStartsAtAnElement) {
  kernel("A: T.Tensor((2, 4))", "T.decl_buffer((1,), data=A.ptr_to([0, k]))[0] = 7", 1);
  expect_found("A=1", 3, 4, "an index is outside `A`", 7);
  kernel(kOne, "x = T.alloc_local((2, 4))\n    T.decl_buffer((1,), data=x.ptr_to([0, k]))[0] = 7");
  expect_found("A=1", 3, 4, "an index is outside `x`", 8);
}

TEST_F(ScriptRules, AKernelWithNoBlocksCannotFault) {
  script(R"(
@T.function
def f(A: T.Tensor((4,), "int32")):
    T.device_entry(launch=T.cuda.LaunchConfig(grid=4 % 2, block=1))
    A[4] = 0
)");
  EXPECT_THAT(run("A=1 --out A=-"), gives("A = [1, 1, 1, 1]"));
}

TEST_F(ScriptRules, ACallPassesTheShapesThatItsCalleeTakes) {
  script(R"(
@T.ir_module
class Module:
    @T.function(private=True)
    def dot[n](X: T.Tensor((n,)), Y: T.Tensor((n,))) -> T.float32:
        return X[0] * Y[0]

    @T.function
    def f[m, n](k: T.int32, A: T.Tensor((m,)), B: T.Tensor((n,))):
        T.device_entry(launch=T.cuda.LaunchConfig(grid=1, block=1))
        if k == 1:
            A[0] = Module.dot(A, B)
        A[0] = 1.0 if k != 2 else Module.dot(A, B)
)");
  expect_found("A=[1] B=[1,2]", 0, 1, "does not have the shape that `dot` takes", 12);
  expect_found("A=[1] B=[1,2]", 0, 2, "does not have the shape that `dot` takes", 13);
  EXPECT_THAT(run("--check k=2 A=[3] B=[2] --out A=-"), gives("A = [6.0]"));
}

// ---- Loops and arithmetic ----

TEST_F(ScriptRules, ALoopsStepIsAtLeastOne) {
  kernel(kOne, "for i in range(4, 0, k):\n        A[t] += i");
  expect_found("A=0", 1, -1, "E0403]: a loop's step is below 1", 7);
  kernel(kOne, "for i in T.unroll(0, 4, step=A[t] + k):\n        pass");
  expect_found("A=0", 1, 0, "a loop's step is below 1", 7);
  kernel(kOne, "step = 0\n    for i in range(0, k, step):\n        A[t] += i");
  expect_refused("a loop's step is 0, which is below 1");
}

TEST_F(ScriptRules, ArithmeticDoesNotFault) {
  kernel(kOne, "A[t] = A[t] // k");
  expect_found("A=5", -1, 0, "E0403]: this divides by zero", 7);
  expect_found("A=-2147483648", 1, -1, "this quotient overflows int32", 7);
  kernel(kOne, "A[t] = 1 << k");
  expect_found("A=0", 31, 32, "this shift is out of range for int32", 7);
  kernel(kOne, "A[t] = A[t] + k");
  expect_found("A=2147483646", 1, 2, "this sum overflows int32", 7);
  kernel(kOne, "A[0:4] = A[0:4] - k", 1);
  expect_found("A=-2147483647", 1, 2, "this difference overflows int32", 7);
  kernel(R"(A: T.Tensor((64,), "int64"))", "A[t] = A[t] * k");
  expect_found("A=4611686018427387904", -2, 2, "this product overflows int64", 7);
  kernel(R"(A: T.Tensor((640,), "int8"))", "Tx.cta.mul(A, A, T.int8(k))");
  expect_found("A=64", -2, 2, "this product overflows int8", 7);
  kernel(kOne, "for i in T.vectorized(4):\n        A[i] = k + i", 1);
  expect_found("A=0", 2147483644, 2147483645, "this sum overflows int32");
  kernel(kOne, "A[t] = T.abs(k - 1)");
  expect_found("A=0", -2147483646, -2147483647, "this absolute value overflows int32", 7);
  kernel(kOne, "A[t] = T.Select(k != 0, 8 // k, 0)");
  expect_found("A=0", 1, 0, "this divides by zero", 7);
  kernel(kOne, "A[t] = 8 // k if k != 0 else 0");
  EXPECT_THAT(run("--check k=0 A=0"), prints(""));
  kernel(kOne, "A[t] = k % (t - 63)");
  expect_refused("E0403");
}

TEST_F(ScriptRules, AnAssumptionHolds) {
  kernel(kOne, "T.assume(k % 4 == 0)\n    A[t] = k % 2");
  expect_found("A=0", 8, 7, "this assumption is false", 7);
}

}  // namespace
}  // namespace flatir::testing
