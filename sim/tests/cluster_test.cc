#include <flatir/sim/tests/harness.h>

#include <algorithm>

// What the blocks of a cluster do to each other, and to clusters that have not started.
namespace flatir::sim {
namespace {

using std::uint32_t;
using Words = std::vector<uint32_t>;

/// Each block notes, for every position whose work it does, one more than the position it started
/// at.
const std::string& stealing_kernel() {
  static const std::string ptx = cuda(R"(
      extern "C" __global__ __cluster_dims__(2) void k(u32* doers, int fault) {
        const u32 response = shared(pool), barrier = response + 16;
        init(barrier, 1);
        u32 x = blockIdx.x - cluster_rank(), y = blockIdx.y, stolen = 1;
        for (u32 trip = 0; stolen || fault == 2; ++trip) {
          PTX("fence.proxy.async::generic.release.sync_restrict::shared::cta.cluster;");
          cluster_sync();
          expect(barrier, 16);
          if (cluster_rank() == 0) {
            PTX("clusterlaunchcontrol.try_cancel.async.shared::cta.mbarrier::complete_tx::bytes"
                ".multicast::cluster::all.b128 [%0], [%1];", "r"(response), "r"(barrier));
          }
          if (stolen) doers[y * gridDim.x + x + cluster_rank()] += 1 + blockIdx.y * gridDim.x + blockIdx.x;
          if (fault != 1) wait(barrier, trip & 1);
          asm volatile("{ .reg .b128 r; .reg .pred p; ld.shared.b128 r, [%3];"
                       "clusterlaunchcontrol.query_cancel.is_canceled.pred.b128 p, r; selp.u32 %0, 1, 0, p;"
                       "clusterlaunchcontrol.query_cancel.get_first_ctaid.v4.b32.b128 {%1, _, _, _}, r;"
                       "clusterlaunchcontrol.query_cancel.get_first_ctaid::y.b32.b128 %2, r; }"
                       : "=r"(stolen), "=r"(x), "=r"(y) : "r"(response) : "memory");
        }
        cluster_sync();
      })",
                                      "sm_100a");
  return ptx;
}

Trial steal(Words& doers, int fault, const Options& options = {.check = true}) {
  doers.assign(12, 0);
  PtxLaunch launch = launch_on(stealing_kernel(), doers, 1, fault);
  launch.grid = {6, 2};
  return simulate(launch, options);
}

TEST(LaunchControl, HandsEachClustersWorkToExactlyOneCluster) {
  Words doers;
  for (const unsigned threads : {1, 3}) {
    EXPECT_EQ(steal(doers, 0, {.check = true, .threads = threads}).text(), "");
    EXPECT_THAT(doers, ElementsAre(1, 2, 1, 2, 1, 2, 1, 2, 9, 10, 9, 10));
  }
  EXPECT_EQ(steal(doers, 0, {.check = true, .seed = 6}).text(), "");
  EXPECT_THAT(doers, ElementsAre(1, 2, 1, 2, 5, 6, 5, 6, 9, 10, 9, 10));
}

TEST(LaunchControl, FindsAResponseReadEarlyAndARequestAfterAFailure) {
  Words doers;
  EXPECT_THAT(steal(doers, 1).kinds(), HasSubstr("error[not-arrived]"));
  EXPECT_THAT(steal(doers, 2).text(), HasSubstr("after it has seen a request fail"));
}

TEST(AsyncStores, ReachAnotherBlockAndCountTheirBytes) {
  const std::string ptx = cuda(R"(
      extern "C" __global__ __cluster_dims__(2) void k(u32* out, int fault) {
        u32* const words = reinterpret_cast<u32*>(pool);
        const u32 t = threadIdx.x, rank = cluster_rank(), barrier = shared(pool) + 128;
        const u32 there = in_block(shared(pool), rank ^ 1);
        const u32 signal = in_block(barrier, fault == 3 ? rank : rank ^ 1);
        for (u32 at = 8 + t; at < 20; at += 2) words[at] = at;
        if (t == 0) init(barrier, 1);
        PTX("fence.proxy.async;");
        cluster_sync();
        if (t == 0) expect(barrier, 2 * 20 + 16);
        PTX("st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.v4.b32 [%0], {%1, 2, 3, %2}, [%3];",
            "r"(there + (fault == 2 ? 0 : 16 * t)), "r"(t), "r"(rank), "r"(signal));
        PTX("red.async.relaxed.cluster.shared::cluster.mbarrier::complete_tx::bytes.add.u32 [%0], %1, [%2];",
            "r"(there + 32), "r"(100 + t), "r"(signal));
        if (t == 0) {
          PTX("cp.reduce.async.bulk.shared::cluster.shared::cta.mbarrier::complete_tx::bytes.add.u32 [%0], [%1], 16, [%2];",
              "r"(there + 48), "r"(shared(pool) + 64), "r"(signal));
        }
        if (fault != 1) wait(barrier, 0);
        for (u32 at = t; at < 16; at += 2) out[16 * rank + at] = words[at];
        cluster_sync();
      })");
  Words words(32);
  const auto run = [&](int fault) { return simulate(launch_on(ptx, words, 2, fault, 2)); };
  EXPECT_EQ(run(0).text(), "");
  EXPECT_EQ(words, (Words{0, 2, 3, 1, 1, 2, 3, 1, 209, 9, 10, 11, 28, 30, 32, 34,
                          0, 2, 3, 0, 1, 2, 3, 0, 209, 9, 10, 11, 28, 30, 32, 34}));
  EXPECT_THAT(run(1).kinds(), HasSubstr("error[not-arrived]"));
  EXPECT_THAT(run(2).kinds(), HasSubstr("error[race]"));
  EXPECT_THAT(run(3).text(), HasSubstr("cannot signal an mbarrier in rank"));
}

TEST(AsyncStores, ReduceOnlyTheTypesThatTheManualLists) {
  for (const char* form : {"min.u64 [at], at", "xor.u32 [at], 1"}) {
    const std::string ptx = fmt::format(R"(.version 9.0 .target sm_90 .address_size 64
        .entry k() {{ .reg .b64 at; red.async.relaxed.cluster.mbarrier::complete_tx::bytes.{}, [at]; }})",
                                        form);
    EXPECT_THAT(simulate({.ptx = ptx}).text(), HasSubstr("does not take this type"));
  }
}

TEST(BlocksAreClusters, CountsTheGridInClusters) {
  const auto kernel = [](std::string_view directives) {
    return fmt::format(R"(.version 9.0 .target sm_90 .address_size 64
        .entry k(.param .u64 out, .param .u32 number) {} {{
          .reg .b64 at; .reg .b32 r;
          ld.param.u64 at, [out];
          red.global.add.u32 [at], 1;
          mov.u32 r, %nctaid.x; red.global.max.u32 [at+4], r;
        }})",
                       directives);
  };
  const std::string ptx = kernel(".blocksareclusters .reqntid 64 .reqnctapercluster 2");
  for (const uint32_t threads : {1, 64}) {
    Words words(2);
    EXPECT_EQ(simulate(launch_on(ptx, words, threads, 0, 3)).text(), "");
    EXPECT_THAT(words, ElementsAre(3 * 2 * 64, 6));
  }
  Words words(2);
  EXPECT_THAT(simulate(launch_on(ptx, words, 32)).text(), HasSubstr("requires (64, 1, 1)"));
  EXPECT_THAT(simulate(launch_on(kernel(".blocksareclusters"), words, 1)).text(),
              HasSubstr("needs `.reqntid` and `.reqnctapercluster`"));
}

}  // namespace
}  // namespace flatir::sim
