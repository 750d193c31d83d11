// Which target is picked for a card or for a kernel, and what each target allows.

#include <flatir/engine/tests/recording_driver.h>

namespace flatir::testing {
namespace {

using ir::Arch;
using runtime::Array;

constexpr int kKiB = 1024;

/// Its shared memory is `KIB` KiB, and it adds 1 to `X[0]`.
constexpr std::string_view kStaged = R"(
def staged(KIB=1):
    @T.function
    def f(X: T.Tensor((1,), T.int32)):
        T.device_entry(launch=T.cuda.LaunchConfig(grid=1, block=1))
        tile = T.alloc_shared((KIB * 256,), "int32")
        tile[KIB * 256 - 1] = X[0] + 1
        X[0] = tile[KIB * 256 - 1]
    return f
)";

ir::Module staged(int kib) { return parse(kStaged, {{"KIB", std::to_string(kib)}}); }

ir::Module hopper_gemm() {
  const std::string path = source_path("bench/gemm/sm_90a.py");
  return must(ir::parse_script(read_text(path), {.path = path}));
}

// The limits are those of the table of compute capabilities in CUDA's programming guide.
TEST(Targets, EachCardGetsTheTargetThatSuitsIt) {
  struct Card {
    int major;
    int minor;
    int shared_kib;
    std::optional<Arch> target;
    bool takes_cubin;
    bool integrated = false;
  };
  for (const Card& card : std::to_array<Card>({
           {7, 5, 64, std::nullopt, false},
           {8, 0, 163, Arch::Sm80, true},
           {8, 6, 99, Arch::Sm86, true},
           {8, 7, 163, Arch::Sm80, false, /*integrated=*/true},
           {8, 9, 99, Arch::Sm89, true},
           {9, 0, 227, Arch::Sm90a, true},
           {10, 0, 227, Arch::Sm100a, true},
           {10, 3, 227, Arch::Sm100f, true},
           {11, 0, 227, Arch::Sm80, false, /*integrated=*/true},
           {12, 0, 99, Arch::Sm120, true},
           {12, 1, 99, Arch::Sm120, false, /*integrated=*/true},
           {13, 0, 99, Arch::Sm120, false},
       })) {
    SCOPED_TRACE(fmt::format("compute capability {}.{}", card.major, card.minor));
    const runtime::DeviceInfo info{.major = card.major,
                                   .minor = card.minor,
                                   .integrated = card.integrated,
                                   .max_shared_bytes = card.shared_kib * kKiB};
    EXPECT_EQ(info.own_arch(), card.target);
    EXPECT_EQ(info.runs_cubin(card.target.value_or(Arch::Sm80)), card.takes_cubin);
  }
}

TEST(Targets, AKernelRunsOnEveryCardThatTheSimulatorModels) {
  for (const auto& [card, target] :
       std::to_array<std::pair<std::string, std::string>>({{"sm_86", "sm_86"},
                                                           {"sm_87", "sm_80"},
                                                           {"sm_89", "sm_89"},
                                                           {"sm_100f", "sm_100f"},
                                                           {"sm_110a", "sm_80"},
                                                           {"sm_120", "sm_120"},
                                                           {"sm_121a", "sm_120"}})) {
    RecordingDriver driver({.arch = card});
    engine::Program program =
        must(engine::Program::load(staged(99), {.device = engine::DeviceChoice::Cuda,
                                                .compile = {.assemble = false, .cache_folder = ""},
                                                .driver = &driver.table()}));
    EXPECT_EQ(program.device(), "Recorded (" + target + ")");
    Array x = array(ir::int32, {4});
    expect_clean(program.run("f", std::array<runtime::Argument, 1>{x.view()}));
    EXPECT_THAT(x.to_doubles(), ElementsAre(5));
  }
}

TEST(Targets, SharedMemoryBeyondTheLimitIsRefusedWhileCompiling) {
  for (const auto& [arch, limit] : std::to_array<std::pair<Arch, int>>({{Arch::Sm80, 163},
                                                                        {Arch::Sm86, 99},
                                                                        {Arch::Sm89, 99},
                                                                        {Arch::Sm90a, 227},
                                                                        {Arch::Sm100a, 227},
                                                                        {Arch::Sm100f, 227},
                                                                        {Arch::Sm120, 99}})) {
    EXPECT_TRUE(engine::cuda_source(staged(limit), {.arch = arch})) << to_string(arch);
    EXPECT_THAT(failure(engine::cuda_source(staged(limit + 1), {.arch = arch})),
                HasSubstr(fmt::format("the limit on {} is {}", to_string(arch), limit * kKiB)));
  }
}

TEST(Targets, SoIsALaunchThatAsksForTooMuch) {
  const ir::Module module = parse(
      "@T.function\ndef f(X: T.Tensor((1,), T.int32)):\n"
      "  T.device_entry(launch=T.cuda.LaunchConfig(grid=1, block=1, dynamic_smem_bytes=200000))\n  "
      "X[0] = 1");
  EXPECT_THAT(failure(engine::cuda_source(module, {.arch = Arch::Sm89})),
              HasSubstr("is 200000, but the limit on sm_89 is 101376"));
  EXPECT_EQ(must(engine::lower(module)).arch, Arch::Sm90a);
}

TEST(Targets, WithNoCardTheFirstThatWillDoIsTaken) {
  const auto picked = [](const ir::Module& module) { return must(engine::lower(module)).arch; };
  EXPECT_EQ(picked(staged(163)), Arch::Sm80);
  EXPECT_EQ(picked(staged(164)), Arch::Sm90a);
  EXPECT_EQ(picked(hopper_gemm()), Arch::Sm90a);
  EXPECT_EQ(picked(parse(read_text(source_path("bench/kernels/blackwell_tile.py")))), Arch::Sm100a);
}

TEST(Targets, AnOperatorIsOfferedWhereTheManualHasItsInstruction) {
  const auto offered = [](std::string_view name) {
    return to_string(ir::Registry::builtin().find(name)->archs);
  };
  EXPECT_EQ(offered("tirx.ptx.tma.load_2d"), "sm_90a or newer");
  EXPECT_EQ(offered("tirx.ptx.wgmma.mma_async"), "sm_90a");
  EXPECT_EQ(offered("tirx.ptx.tcgen05.mma"), "sm_100a or sm_100f");
  EXPECT_EQ(offered("tirx.ptx.setmaxnreg.inc"), "sm_90a, sm_100a or sm_100f");
  EXPECT_THAT(failure(engine::cuda_source(hopper_gemm(), {.arch = Arch::Sm120})),
              HasSubstr("it needs sm_90a, and the target is sm_120"));
}

}  // namespace
}  // namespace flatir::testing
