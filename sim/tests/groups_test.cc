// What cooperative groups need of the machine, used as the toolkit's headers use it.

#include <flatir/sim/tests/bare.h>

namespace flatir::sim {
namespace {

TEST(Groups, AGridSynchronisesOnlyInACooperativeLaunch) {
  const std::string ptx = cuda(R"(
      extern "C" __global__ void k(u32* out, int) {
        u32 high, low;
        asm("mov.u32 %0, %%envreg1; mov.u32 %1, %%envreg2;" : "=r"(high), "=r"(low));
        u32* const workspace = reinterpret_cast<u32*>(u64(high) << 32 | low);
        if (workspace == nullptr) __trap();
        out[blockIdx.x] = blockIdx.x * 3;
        __threadfence();
        atomicAdd(workspace + 1, 1);
        while (atomicAdd(workspace + 1, 0) != gridDim.x) {}
        __threadfence();
        out[32 + blockIdx.x] = out[19 - blockIdx.x];
      })");
  std::vector<u32> words(256);
  PtxLaunch launch = launch_on(ptx, words, 1, 0, 20);
  launch.cooperative = true;
  EXPECT_EQ(simulate(launch).text(), "");
  for (u32 block = 0; block < 20; ++block) EXPECT_EQ(words[32 + block], (19 - block) * 3);
  launch.cooperative = false;
  EXPECT_EQ(simulate(launch).names(), "trap");
}

TEST(Groups, EachBlockHasZeroedScratchAndNoMoreOfTheReservedMemory) {
  const std::string ptx = cuda(R"(
      extern "C" __global__ void __cluster_dims__(2, 1, 1) k(u32* out, int number) {
        u32 start;
        asm("mov.u32 %0, %%reserved_smem_offset_1;" : "=r"(start));
        u32* const scratch = static_cast<u32*>(__cvta_shared_to_generic(start));
        atomicAdd(scratch + number, 1);
        __syncthreads();
        if (threadIdx.x == 0) out[blockIdx.x] = scratch[number];
        if (number == 1) pool[-number] = 1;
      })");
  std::vector<u32> words(4);
  for (const int index : {0, 71}) {
    EXPECT_EQ(simulate(launch_on(ptx, words, 64, index, 4), {.check = true, .threads = 1}).text(),
              "");
    EXPECT_THAT(words, ::testing::Each(64));
  }
  for (const int index : {-1, 72, 1})
    EXPECT_EQ(simulate(launch_on(ptx, words, 64, index, 2), {}).names(), "out-of-range");
}

TEST(Groups, OnlyLanesOfOneWarpMayRelyOnRunningTogetherInTheScratch) {
  const std::string ptx = cuda(R"(
      extern "C" __global__ void k(u32* out, int reader) {
        u32 start;
        asm("mov.u32 %0, %%reserved_smem_offset_1;" : "=r"(start));
        u32* const scratch = static_cast<u32*>(__cvta_shared_to_generic(start));
        if (threadIdx.x == 0) scratch[out[1]] = 5;
        out[2 + threadIdx.x] = __shfl_sync(~0u, threadIdx.x, 0);
        if (threadIdx.x == reader) out[0] = *scratch;
      })");
  std::vector<u32> words(66);
  EXPECT_EQ(simulate(launch_on(ptx, words, 64, 1)).names(), "warp-sync");
  EXPECT_EQ(simulate(launch_on(ptx, words, 64, 32)).names(), "data-race");
}

TEST(Groups, OtherKernelsHaveNoScratch) {
  const std::string ptx = cuda(R"(
      extern "C" __global__ void k(u32*, int number) { pool[number] = 1; })");
  std::vector<u32> words(1);
  EXPECT_EQ(simulate(launch_on(ptx, words, 1, -768), {}).names(), "out-of-range");
}

TEST(Variables, SayWhetherTheyAreManaged) {
  const ptx::Module module = must(ptx::parse(R"(.version 9.0 .target sm_80
      .global .attribute(.managed) .align 4 .u32 both = 3;
      .global .align 4 .u32 device;)"));
  EXPECT_TRUE(module.variables.at("both").is_managed);
  EXPECT_FALSE(module.variables.at("device").is_managed);
}

}  // namespace
}  // namespace flatir::sim
