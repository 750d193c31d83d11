#include <flatir/sim/tests/harness.h>
#include <flatir/support/driver.h>

#include <fmt/format.h>

namespace flatir::sim {
namespace {

constexpr auto kCards = std::to_array<std::string_view>(
    {"sm_80", "sm_86", "sm_89", "sm_90a", "sm_100a", "sm_100f", "sm_120"});

std::string kernel_for(std::string_view target, std::string_view statement = "ret") {
  return fmt::format(R"(.version 9.0 .target {} .address_size 64 .entry k() {{
      .reg .b16 h; .reg .b32 r, f; .reg .b64 at, w; .reg .b128 q; .reg .pred p;
      .shared .align 128 .b8 cell[128];
      ret;
      {}; }})",
                     target, statement);
}

/// The names for which `accepts` holds, with spaces between them.
template <class Accepts>
std::string those(std::span<const std::string_view> names, Accepts accepts) {
  std::vector<std::string_view> accepted;
  std::ranges::copy_if(names, std::back_inserter(accepted), accepts);
  return fmt::format("{}", fmt::join(accepted, " "));
}

/// The limits are those of NVIDIA's occupancy calculator and of libcu++'s `arch_traits`.
TEST(Targets, ReportTheirOwnLimits) {
  const auto limits = [](std::string_view arch) {
    const Simulator simulator(model_for(arch).value());
    const Driver& driver = simulator.driver();
    driver.init(driver.context, 0);
    std::vector<int> values;
    for (const CUdevice_attribute attribute :
         {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR,
          CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR,
          CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN,
          CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR,
          CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR,
          CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR, CU_DEVICE_ATTRIBUTE_CLUSTER_LAUNCH}) {
      driver.device_get_attribute(driver.context, &values.emplace_back(), attribute, 0);
    }
    return values;
  };
  EXPECT_THAT(limits("sm_80"), ElementsAre(8, 0, 166912, 167936, 2048, 32, 0));
  EXPECT_THAT(limits("sm_86"), ElementsAre(8, 6, 101376, 102400, 1536, 16, 0));
  EXPECT_THAT(limits("sm_89"), ElementsAre(8, 9, 101376, 102400, 1536, 24, 0));
  EXPECT_THAT(limits("sm_90"), ElementsAre(9, 0, 232448, 233472, 2048, 32, 1));
  EXPECT_THAT(limits("sm_100"), ElementsAre(10, 0, 232448, 233472, 2048, 32, 1));
  EXPECT_THAT(limits("sm_100f"), ElementsAre(10, 3, 232448, 233472, 2048, 32, 1));
  EXPECT_THAT(limits("sm_120"), ElementsAre(12, 0, 101376, 102400, 1536, 24, 1));
  for (const char* unknown : {"sm_75", "sm_80a", "sm_90f", "sm_130", "sm_", "h100"})
    EXPECT_FALSE(model_for(unknown)) << unknown;
}

TEST(Targets, RefuseLaunchesPastTheirLimits) {
  const auto cards_that_launch = [](std::uint32_t shared_bytes, std::optional<Dim3> cluster) {
    const PtxLaunch launch{.ptx = ".version 9.0 .target sm_80 .entry k() {}",
                           .grid = {2},
                           .cluster = cluster,
                           .shared_bytes = shared_bytes};
    return those(kCards,
                 [&](std::string_view card) { return simulate(launch, {}, card).error.empty(); });
  };
  EXPECT_EQ(cards_that_launch(99 * 1024, {}), "sm_80 sm_86 sm_89 sm_90a sm_100a sm_100f sm_120");
  EXPECT_EQ(cards_that_launch((99 * 1024) + 1, {}), "sm_80 sm_90a sm_100a sm_100f");
  EXPECT_EQ(cards_that_launch(0, Dim3{2}), "sm_90a sm_100a sm_100f sm_120");
}

TEST(Targets, LoadForwardWithinAFamilyOrOnOneChip) {
  const auto cards_that_run = [](std::string_view target) {
    return those(kCards, [&](std::string_view card) {
      return simulate({.ptx = kernel_for(target)}, {}, card).error.empty();
    });
  };
  EXPECT_EQ(cards_that_run("sm_86"), "sm_86 sm_89 sm_90a sm_100a sm_100f sm_120");
  EXPECT_EQ(cards_that_run("sm_90a"), "sm_90a");
  EXPECT_EQ(cards_that_run("sm_100"), "sm_100a sm_100f sm_120");
  EXPECT_EQ(cards_that_run("sm_100f"), "sm_100a sm_100f");
  EXPECT_EQ(cards_that_run("sm_100a"), "sm_100a");
  EXPECT_EQ(cards_that_run("sm_103f"), "sm_100f");
  EXPECT_EQ(cards_that_run("sm_120a"), "sm_120");
  EXPECT_EQ(cards_that_run("sm_121f"), "");
  EXPECT_EQ(cards_that_run("sm_80a"), "");
}

TEST(Targets, HaveACardForEachThatPtxasKnows) {
  for (const char* target :
       {"sm_52",   "sm_75",   "sm_80",   "sm_86",   "sm_87",   "sm_88",   "sm_89",   "sm_90",
        "sm_90a",  "sm_100",  "sm_100f", "sm_100a", "sm_103",  "sm_103f", "sm_103a", "sm_110",
        "sm_110f", "sm_110a", "sm_120",  "sm_120f", "sm_120a", "sm_121",  "sm_121f", "sm_121a"}) {
    EXPECT_EQ(simulate({.ptx = kernel_for(target)}).text(), "") << target;
  }
  EXPECT_EQ(must(arch_for(kernel_for("sm_75"))), "sm_80");
  EXPECT_EQ(must(arch_for(kernel_for("sm_89"))), "sm_89");
  EXPECT_THAT(flatir::testing::failure(arch_for(kernel_for("sm_130"))),
              HasSubstr("no model of a card that runs PTX for sm_130"));
}

/// The expected targets are those for which ptxas 13.0 accepts the statement.
TEST(Targets, RefuseTheInstructionsThatTheyLack) {
  constexpr auto kTargets =
      std::to_array<std::string_view>({"sm_80", "sm_86", "sm_89", "sm_90", "sm_90a", "sm_100",
                                       "sm_100f", "sm_100a", "sm_110f", "sm_120", "sm_120a"});
  const std::string from_100 = "sm_100 sm_100f sm_100a sm_110f sm_120 sm_120a";
  const std::string from_90 = "sm_90 sm_90a " + from_100;
  const std::string from_89 = "sm_89 " + from_90;
  const std::string all = "sm_80 sm_86 " + from_89;
  const std::string suffixed = "sm_90a sm_100f sm_100a sm_110f sm_120a";
  for (const auto& [statement, expected] : std::vector<std::pair<const char*, std::string>>{
           {"fma.rn.bf16 h, h, h, h", all},
           {"cvt.f32.bf16 f, h", all},
           {"mbarrier.arrive.noComplete.shared.b64 w, [cell], 2", all},
           {"cvt.rn.satfinite.e4m3x2.f32 h, f, f", from_89},
           {"add.bf16 h, h, h", from_90},
           {"add.s16x2 r, r, r", from_90},
           {"barrier.cluster.arrive", from_90},
           {"cp.async.bulk.commit_group", from_90},
           {"cvt.rn.bf16.s32 h, r", from_90},
           {"cvt.rn.tf32.f32 r, f", from_90},
           {"elect.sync r|p, -1", from_90},
           {"fence.acq_rel.cluster", from_90},
           {"fence.proxy.async", from_90},
           {"griddepcontrol.wait", from_90},
           {"isspacep.shared::cluster p, at", from_90},
           {"mbarrier.arrive.shared.b64 w, [cell], 2", from_90},
           {"mbarrier.try_wait.shared.b64 p, [cell], w", from_90},
           {"mov.u32 r, %clusterid.x", from_90},
           {"prefetch.tensormap [at]", from_90},
           {"red.global.add.v2.f32 [at], {f, f}", from_90},
           {"stmatrix.sync.aligned.m8n8.x1.shared.b16 [cell], {r}", from_90},
           {"red.async.relaxed.cluster.mbarrier::complete_tx::bytes.add.u32 [at], r, [at]",
            from_90},
           {"add.f32x2 w, w, w", from_100},
           {"clusterlaunchcontrol.query_cancel.is_canceled.pred.b128 p, q", from_100},
           {"st.async.release.gpu.global.u32 [at], r", from_100},
           {"cvt.rz.ue8m0x2.f32 h, f, f", "sm_100f sm_100a sm_110f sm_120a"},
           {"cvt.rs.bf16x2.f32 r, f, f, r", "sm_100a"},
           {"add.f32.f16 f, h, f", from_100},
           {"max.f32 f, f, f, f", from_100},
           {"st.global.v4.b64 [at], {w, w, w, w}", from_100},
           {"setmaxnreg.inc.sync.aligned.u32 64", suffixed},
           {"tensormap.replace.tile.rank.global.b1024.b32 [at], 1", suffixed},
           {"wgmma.fence.sync.aligned", "sm_90a"},
           {"tcgen05.fence::before_thread_sync", "sm_100f sm_100a sm_110f"},
           {"redux.sync.min.f32 f, f, -1", "sm_100f sm_100a"},
           {"mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {w, w}, {w}, {w}, {w, w}", all},
           {"mma.sync.aligned.m16n8k4.row.col.f64.f64.f64.f64 {w, w, w, w}, {w, w}, {w}, {w, w, w, "
            "w}",
            from_90},
           {"mma.sync.aligned.m16n8k16.row.col.f16.e4m3.e5m2.f16 {r, f}, {r, r}, {r}, {r, f}",
            from_89},
           {"mma.sync.aligned.m16n8k32.row.col.kind::f8f6f4.f16.e2m1.e5m2.f16 {r, f}, {r, r, r, "
            "r}, {r, r}, {r, f}",
            "sm_120a"},
           {"stmatrix.sync.aligned.m16n8.x1.trans.shared.b8 [cell], {r}",
            "sm_100f sm_100a sm_110f sm_120a"},
           {"tcgen05.ld.red.sync.aligned.32x32b.x2.max.u32 {r, r}, f, [r]", "sm_110f"},
           {"tcgen05.mma.cta_group::1.kind::i8 [r], w, w, r, p", "sm_100a"},
           {"tcgen05.mma.cta_group::1.kind::f16 [r], w, w, r, p, 3", "sm_100f sm_100a"},
           {"tcgen05.mma.cta_group::1.kind::mxf4.block_scale.block32 [r], w, w, r, [r], [r], p",
            "sm_100f sm_100a sm_110f"},
           {"tcgen05.mma.cta_group::1.kind::mxf4.block_scale.scale_vec::2X [r], w, w, r, [r], [r], "
            "p",
            "sm_100a"},
       }) {
    const auto accepts = [statement = statement](std::string_view target) {
      const std::string text = simulate({.ptx = kernel_for(target, statement)}).text();
      EXPECT_THAT(text, ::testing::AnyOf("", HasSubstr("it needs .target"))) << statement;
      return text.empty();
    };
    EXPECT_EQ(those(kTargets, accepts), expected) << statement;
  }
}

/// The limits are those that ptxas 13.0 reports.
TEST(Targets, AllowMuchStaticSharedMemoryOnlyWithTheSuffixA) {
  for (const auto& [target, limit] : {std::pair("sm_90", 0xC000),
                                      {"sm_90a", 0x38C00},
                                      {"sm_100f", 0xC000},
                                      {"sm_100a", 0x38C00},
                                      {"sm_120a", 0x18C00}}) {
    const auto with = [target = target](int bytes) {
      return simulate({.ptx = fmt::format(".version 9.0 .target {} .entry k() {{ .shared .b8 "
                                          "all[{}]; st.shared.u8 [all+{}], 1; }}",
                                          target, bytes, bytes - 1)})
          .text();
    };
    EXPECT_EQ(with(limit), "") << target;
    EXPECT_THAT(with(limit + 1), HasSubstr(fmt::format("the limit is {}", limit)));
  }
}

TEST(Targets, RefuseClusterDirectivesWithoutClusters) {
  EXPECT_THAT(
      simulate({.ptx = ".version 9.0 .target sm_89 .entry k() .reqnctapercluster 1 {}"}).text(),
      HasSubstr("`.reqnctapercluster` needs .target sm_90 or later"));
}

}  // namespace
}  // namespace flatir::sim
