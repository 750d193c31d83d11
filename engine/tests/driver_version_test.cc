// GPUs whose driver is older than the compiler.

#include <flatir/codegen/nvrtc/nvrtc.h>
#include <flatir/engine/tests/recording_driver.h>

#include <dlfcn.h>

#include <filesystem>

namespace flatir::testing {
namespace {

using engine::DeviceChoice;
using ::testing::AllOf;
using ::testing::StartsWith;

constexpr std::string_view kIncrement = R"(
@T.function
def f(X: T.Tensor((1,), T.int32)):
    T.device_entry(launch=T.cuda.LaunchConfig(grid=1, block=1))
    X[0] += 1
)";

/// Where the module ran and gave the right result, or else why it did not load.
std::string run_with(RecordingDriver& driver, const ir::Module& module, DeviceChoice device) {
  Result<engine::Program> program = engine::Program::load(
      module, {.device = device, .compile = {.assemble = false}, .driver = &driver.table()});
  if (!program) return failure(program);
  runtime::Array x = array(ir::int32, {4});
  expect_clean(program->run("f", std::array<runtime::Argument, 1>{x.view()}));
  EXPECT_THAT(x.to_doubles(), ElementsAre(5));
  return program->device();
}

/// Compiled for sm_80, with its PTX saying that this release made it.
ir::Module compiled_by(std::string_view release) {
  const ir::Module compiled = must(engine::compile(parse(kIncrement)));
  std::vector<ir::Image> images(compiled.images().begin(), compiled.images().end());
  ir::Image& ptx = *std::ranges::find(images, ir::Image::Kind::Ptx, &ir::Image::kind);
  std::string text(ptx.data.view());
  ptx.data = Bytes::copy_of(text.replace(text.find("release ") + 8, release.size(), release));
  return must(Result<ir::Module>(compiled.with_images(images)));
}

TEST(OldDriver, IsNamedForACompiledModule) {
  const ir::Module module = compiled_by("13.0");
  RecordingDriver driver({.arch = "sm_80", .cuda_version = 12040});
  EXPECT_THAT(run_with(driver, module, DeviceChoice::Cuda),
              AllOf(HasSubstr("E0404"), HasSubstr("is for CUDA 12.4"), HasSubstr("driver 580")));
  EXPECT_THAT(run_with(driver, module, DeviceChoice::Auto),
              AllOf(StartsWith("the simulator"), HasSubstr("driver 580")));
}

TEST(OldDriver, LoadsACubinOfItsMajorVersionButNotNewerPtx) {
  const ir::Module module = compiled_by("12.8");
  RecordingDriver ampere({.arch = "sm_80", .cuda_version = 12020});
  ampere.ptx_for_cubins = must(engine::image_of(module, ir::Image::Kind::Ptx)).data.view();
  EXPECT_EQ(run_with(ampere, module, DeviceChoice::Cuda), "Recorded (sm_80)");
  RecordingDriver hopper({.arch = "sm_90a", .cuda_version = 12020});
  EXPECT_THAT(run_with(hopper, module, DeviceChoice::Cuda), HasSubstr("a driver for CUDA 12.8"));
}

TEST(OldDriver, WorksOnceThereIsAnOlderNvrtc) {
  if (codegen::built_cuda_major() == 12) GTEST_SKIP() << "flatir's own NVRTC is the oldest";
  const ir::Module module = parse(kIncrement);
  RecordingDriver driver({.cuda_version = 12090});
  if (!codegen::nvrtc_identity(12)) {
    EXPECT_THAT(run_with(driver, module, DeviceChoice::Cuda),
                AllOf(HasSubstr("driver 580"), HasSubstr("nvidia-cuda-nvrtc-cu12")));
    EXPECT_THAT(run_with(driver, module, DeviceChoice::Auto), StartsWith("the simulator"));

    if (!std::filesystem::exists(FLATIR_NVRTC_12)) GTEST_SKIP() << "the build folder is not here";
    // The stand-in needs the real one's built-ins to be loaded.
    must(codegen::compile_cuda("", {}));
    ASSERT_NE(::dlopen(FLATIR_NVRTC_12, RTLD_LAZY), nullptr);
  }
  EXPECT_EQ(run_with(driver, module, DeviceChoice::Auto), "Recorded (sm_90a)");

  // The cache must keep the two compilers' results apart.
  const ScratchFolder cache;
  for (const int major : {codegen::built_cuda_major(), 12}) {
    const ir::Module compiled =
        must(engine::compile(module, {.cache_folder = cache.path(), .cuda_major = major}));
    EXPECT_THAT(std::string(must(engine::image_of(compiled, ir::Image::Kind::Ptx)).data.view()),
                HasSubstr(fmt::format("release {}.", major)));
  }
}

}  // namespace
}  // namespace flatir::testing
