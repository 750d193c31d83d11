// `flatir bench`, as far as it goes without timing anything.

#include "shell.h"

namespace flatir::testing {
namespace {

/// A card, if there is one, is hidden.
class Bench : public Shell {
 protected:
  Ran bench(const std::string& arguments) {
    return sh("CUDA_VISIBLE_DEVICES= flatir bench " + arguments);
  }
};

TEST_F(Bench, InspectsASuiteOrAScriptWithNoCard) {
  EXPECT_THAT(bench("--list"), prints(HasSubstr("gemm              31 shapes, on sm_80")));
  EXPECT_THAT(bench("split-k M=3 --sweep TILE_N=32,64"),
              prints(AllOf(HasSubstr("No speed is measured"),
                           HasSubstr("split_k.py TILE_N=32 on 3x256x2048"), HasSubstr("TILE_N=64"),
                           HasSubstr("simulated: right"))));
  folder.write("add.py", R"(
@T.function
def add[m, n](A: T.Tensor((m, n)), B: T.Tensor((m, n)), D: T.Tensor((m, n))):
    T.device_entry(launch=T.cuda.LaunchConfig(grid=1, block=32))
    Tx.cta.add(D, A, B))");
  EXPECT_THAT(bench("add.py m=2 n=8"), prints(AllOf(HasSubstr("result not checked"),
                                                    HasSubstr("128 bytes read, 64 written"))));
  EXPECT_THAT(bench("add.py --suite gemm"),
              AllOf(prints(::testing::_, 1), says("must take A (M, K)")));
}

TEST_F(Bench, RefusesAWrongGemm) {
  folder.write("short.py", R"(
@T.function
def gemm[m, n, k](X: T.Tensor((m, k)), Y: T.Tensor((k, n)), Z: T.Tensor((m, n))):
    T.device_entry(launch=T.cuda.LaunchConfig(grid=m, block=n))
    i, j = T.cuda.block_idx("x"), T.cuda.thread_idx("x")
    Z[i, j] = 0
    for step in range(SKIPPED, k):
        Z[i, j] += X[i, step] * Y[step, j])");
  EXPECT_THAT(bench("short.py --shape 4x8x16 -D SKIPPED=0"), prints(HasSubstr("simulated: right")));
  EXPECT_THAT(bench("short.py --shape 4x8x16 -D SKIPPED=1"),
              AllOf(prints(::testing::_, 1), says("of 4x8x16 is")));
}

TEST_F(Bench, SaysWhatItCannotDo) {
  EXPECT_THAT(bench("gem"),
              AllOf(prints(::testing::_, 1), says("no script or suite `gem`"), says("fp8-blocks")));
  for (const char* needs : {"--needs-card", "-o run.json", "--table ."})
    EXPECT_THAT(bench(needs), fails("a speed can only be measured on a GPU"));
  EXPECT_THAT(bench("attention --shape 128"), says("--shape is for a GEMM"));
  EXPECT_THAT(bench("int4 --shard 2/2"), says("has none of the 1 runs"));
  EXPECT_THAT(bench("int4 --shard 3/2"), AllOf(prints(::testing::_, 2), says("a shard is i/n")));
}

}  // namespace
}  // namespace flatir::testing
