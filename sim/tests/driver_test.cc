#include <flatir/sim/tests/harness.h>
#include <flatir/support/driver.h>

#include <sys/mman.h>

#include <array>
#include <random>

namespace flatir::sim {
namespace {

/// `poke` stores a byte at an offset. `report` stores its block's number, and traps.
constexpr const char* kModule = R"(
.version 9.0
.target sm_90a
.address_size 64
.file 1 "outer.cu"
.file 2 "inner.h"
.entry poke(.param .u64 base, .param .u64 offset) {
  .reg .b64 %rd<3>;
  ld.param.u64 %rd0, [base];
  ld.param.u64 %rd1, [offset];
  add.s64 %rd2, %rd0, %rd1;
  .loc 1 12 3
  .loc 2 40 1, function_name $middle, inlined_at 1 12 3
  .loc 2 50 1, function_name $leaf, inlined_at 2 40 1
  st.global.u8 [%rd2], 7;
}
.entry report(.param .u64 base, .param .u64 unused) {
  .reg .b64 at;
  .reg .b32 block;
  .reg .pred fine;
  ld.param.u64 at, [base];
  mov.u32 block, %ctaid.x;
  setp.lt.u32 fine, block, 700;
  @fine ret;
  st.global.u32 [at], block;
  trap;
}
)";

class DriverTable : public ::testing::Test {
 protected:
  template <class Entry, class... Args>
  CUresult call(Entry Driver::* entry, Args... args) {
    return (simulator.driver().*entry)(simulator.driver().context, args...);
  }

  void SetUp() override {
    CUcontext context = nullptr;
    ASSERT_EQ(call(&Driver::primary_context_retain, &context, 0), CUDA_ERROR_NOT_INITIALIZED);
    ASSERT_EQ(call(&Driver::init, 0U), CUDA_SUCCESS);
    ASSERT_EQ(call(&Driver::primary_context_retain, &context, 0), CUDA_SUCCESS);
    ASSERT_EQ(call(&Driver::module_load_data, &module, kModule), CUDA_ERROR_INVALID_CONTEXT);
    ASSERT_EQ(call(&Driver::context_push, context), CUDA_SUCCESS);
    ASSERT_EQ(call(&Driver::module_load_data, &module, kModule), CUDA_SUCCESS);
    ASSERT_EQ(call(&Driver::module_get_function, &function, module, "poke"), CUDA_SUCCESS);
    simulator.clear();
  }

  CUresult launch(CUlaunchConfig config, CUdeviceptr base, std::uint64_t offset = 0) {
    std::array<void*, 2> arguments{&base, &offset};
    const CUresult status =
        call(&Driver::launch_kernel, &config, function, arguments.data(), nullptr);
    return status != CUDA_SUCCESS ? status : call(&Driver::stream_synchronize, nullptr);
  }

  CUdeviceptr mapped(void* host, std::size_t bytes, unsigned flags = 0) {
    CUdeviceptr address = 0;
    EXPECT_EQ(call(&Driver::host_register, host, bytes, flags), CUDA_SUCCESS);
    EXPECT_EQ(call(&Driver::host_get_device_pointer, &address, host, 0U), CUDA_SUCCESS);
    return address;
  }

  /// The messages since the last call of this.
  std::string said() {
    std::string text;
    for (const Finding& finding : simulator.findings()) text += to_string(finding);
    simulator.clear();
    return text;
  }

  static constexpr CUlaunchConfig kOneThread{1, 1, 1, 1, 1, 1};
  Simulator simulator{model_for("sm_90a").value(), {.threads = 4}};
  CUmodule module = nullptr;
  CUfunction function = nullptr;
};

TEST_F(DriverTable, ALaunchNeedsAConfiguration) {
  EXPECT_EQ(call(&Driver::launch_kernel, nullptr, function, nullptr, nullptr),
            CUDA_ERROR_INVALID_VALUE);
}

TEST_F(DriverTable, RefusesLaunchesPastALimitAndNamesIt) {
  EXPECT_EQ(launch({1, 70000, 1, 1, 1, 1}, 0), CUDA_ERROR_INVALID_VALUE);
  EXPECT_THAT(said(), HasSubstr("grid y is 70000, and the limit is 1 to 65535"));
  EXPECT_EQ(launch({0, 1, 1, 1, 1, 1}, 0), CUDA_ERROR_INVALID_VALUE);
  EXPECT_EQ(launch({1, 1, 1, 1024, 2, 1}, 0), CUDA_ERROR_INVALID_VALUE);
  EXPECT_THAT(said(), HasSubstr("2048 threads, and the limit is 1024"));

  CUlaunchAttribute cluster{.id = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION};
  cluster.value.clusterDim = {16, 1, 1};
  EXPECT_EQ(launch({16, 1, 1, 1, 1, 1, 0, nullptr, &cluster, 1}, 0),
            CUDA_ERROR_INVALID_CLUSTER_SIZE);
  EXPECT_THAT(said(), HasSubstr("the limit is 1 to 8 blocks"));
  cluster.value.clusterDim = {2, 1, 1};
  EXPECT_EQ(launch({3, 1, 1, 1, 1, 1, 0, nullptr, &cluster, 1}, 0),
            CUDA_ERROR_INVALID_CLUSTER_SIZE);
}

TEST_F(DriverTable, NeedsTheAttributeForMuchSharedMemory) {
  char byte = 0;
  const CUlaunchConfig large{1, 1, 1, 1, 1, 1, 49153};
  EXPECT_EQ(launch(large, 0), CUDA_ERROR_INVALID_VALUE);
  EXPECT_THAT(said(), HasSubstr("limit of 49152"));
  const auto allow = [&](int bytes) {
    return call(&Driver::function_set_attribute, function,
                CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, bytes);
  };
  EXPECT_EQ(allow(232449), CUDA_ERROR_INVALID_VALUE);
  EXPECT_THAT(said(), HasSubstr("limit of 232448"));
  EXPECT_EQ(allow(232448), CUDA_SUCCESS);
  EXPECT_EQ(launch(large, mapped(&byte, 1)), CUDA_SUCCESS);
  EXPECT_EQ(byte, 7);
}

TEST_F(DriverTable, LoadsOnlyPtxThatTheCardRuns) {
  const auto load = [&](std::string_view target) {
    return call(&Driver::module_load_data, &module,
                fmt::format(".version 9.0 .target {}", target).c_str());
  };
  EXPECT_EQ(load("sm_80"), CUDA_SUCCESS);
  EXPECT_EQ(call(&Driver::module_get_function, &function, module, "absent"), CUDA_ERROR_NOT_FOUND);
  EXPECT_EQ(load("sm_100"), CUDA_ERROR_NO_BINARY_FOR_GPU);
  EXPECT_EQ(load("sm_100a"), CUDA_ERROR_NO_BINARY_FOR_GPU);
  EXPECT_EQ(call(&Driver::module_load_data, &module, "\177ELF"), CUDA_ERROR_INVALID_PTX);
}

TEST_F(DriverTable, MapsHugeHostMemoryInPlace) {
  constexpr std::size_t kBytes = std::size_t{5} << 30;
  auto* host = static_cast<char*>(mmap(nullptr, kBytes, PROT_READ | PROT_WRITE,
                                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0));
  ASSERT_NE(host, MAP_FAILED);
  const CUdeviceptr address = mapped(host + 36, kBytes - 36);
  EXPECT_EQ(address % 256, 36);
  EXPECT_EQ(launch(kOneThread, address, kBytes - 37), CUDA_SUCCESS);
  EXPECT_EQ(host[kBytes - 1], 7);
  EXPECT_EQ(call(&Driver::host_register, host, 37U, 0U), CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED);
  EXPECT_EQ(call(&Driver::host_unregister, host + 36), CUDA_SUCCESS);
  EXPECT_EQ(launch(kOneThread, address), CUDA_ERROR_ILLEGAL_ADDRESS);
  munmap(host, kBytes);
}

TEST_F(DriverTable, PointsAtTheOutermostCaller) {
  char byte = 0;
  EXPECT_EQ(launch(kOneThread, mapped(&byte, 1, CU_MEMHOSTREGISTER_READ_ONLY)),
            CUDA_ERROR_ILLEGAL_ADDRESS);
  EXPECT_THAT(said(),
              ::testing::AllOf(HasSubstr("read-only"), HasSubstr("outer.cu:12, PTX line 15")));
  EXPECT_EQ(byte, 0);
}

TEST_F(DriverTable, PoisonsFreshMemoryAndBoundsCopies) {
  CUdeviceptr address = 0;
  std::array<unsigned char, 3> bytes{};
  ASSERT_EQ(call(&Driver::mem_alloc, &address, 2U), CUDA_SUCCESS);
  EXPECT_EQ(launch(kOneThread, address, 1), CUDA_SUCCESS);
  EXPECT_EQ(call(&Driver::copy_to_host, bytes.data(), address, 3U), CUDA_ERROR_INVALID_VALUE);
  EXPECT_EQ(call(&Driver::copy_to_host, bytes.data(), address, 2U), CUDA_SUCCESS);
  EXPECT_THAT(bytes, ElementsAre(0xFF, 7, 0));
  EXPECT_EQ(call(&Driver::mem_free, address), CUDA_SUCCESS);
  EXPECT_EQ(call(&Driver::mem_free, address), CUDA_ERROR_INVALID_VALUE);
}

TEST_F(DriverTable, KeepsTheReportOfTheFirstBlockThatTraps) {
  std::uint32_t block = 0;
  const CUdeviceptr address = mapped(&block, sizeof block);
  ASSERT_EQ(call(&Driver::module_get_function, &function, module, "report"), CUDA_SUCCESS);
  for (int repeat = 0; repeat < 20; ++repeat) {
    EXPECT_EQ(launch({5000, 1, 1, 32, 1, 1}, address), CUDA_ERROR_LAUNCH_FAILED);
    EXPECT_EQ(block, 700);
    EXPECT_THAT(said(), ::testing::AllOf(HasSubstr("error[trap]"), HasSubstr("block (700, 0, 0)")));
  }
}

TEST(LaunchPtx, RefusesBadTensorMaps) {
  std::vector<std::uint32_t> words(4096);
  const auto refusal = [&](const TensorMapArgument& map, std::string_view arch = "sm_90") {
    const std::string ptx =
        fmt::format(".version 9.0 .target {} .entry k(.param .align 64 .b8 map[128]) {{}}", arch);
    return simulate({.ptx = ptx, .buffers = {bytes_of(words)}, .arguments = {map}}).text();
  };
  EXPECT_EQ(refusal({0, "f16", {64, 64}, {}, {64, 8}, 128}), "");
  EXPECT_THAT(refusal({0, "f16", {64, 64}, {}, {64, 8}, 128}, "sm_80"),
              HasSubstr("compute capability 9.0"));
  EXPECT_THAT(refusal({0, "f16", {64, 0}, {}, {64, 8}}), HasSubstr("dimension 1 is 0"));
  EXPECT_THAT(refusal({0, "f16", {60, 64}, {}, {64, 8}}),
              HasSubstr("120 bytes, and must be a multiple of 16"));
  EXPECT_THAT(refusal({0, "f16", {64, 64}, {}, {64, 257}}), HasSubstr("the limit is 1 to 256"));
  EXPECT_THAT(refusal({0, "f16", {64, 64}, {}, {4, 8}}), HasSubstr("8 bytes wide"));
  EXPECT_THAT(refusal({0, "f16", {64, 64}, {}, {64, 8}, 64}),
              HasSubstr("its swizzle's limit is 64"));
  EXPECT_THAT(refusal({0, "u8", {16, 1, 1, 1, 1, 1}, {}, {16, 1, 1, 1, 1, 1}}),
              HasSubstr("the rank is 6"));
}

TEST(LaunchPtx, HoldsAClusterToTheKernelsOwnLimit) {
  const auto launch = [](std::uint32_t blocks) {
    return simulate({.ptx = ".version 9.0 .target sm_90 .entry k() .maxclusterrank 2 {}",
                     .grid = {4},
                     .cluster = Dim3{blocks}})
        .text();
  };
  EXPECT_EQ(launch(2), "");
  EXPECT_THAT(launch(4), HasSubstr("a cluster has 4 blocks, and the kernel's own limit is 2"));
}

TEST(LaunchPtx, OnlyTheKernelSeesAPatch) {
  // The first two words of the table become the address of its last word.
  std::vector<std::uint32_t> table{1, 2, 3, 4};
  const Trial trial = simulate({.ptx = R"(.version 9.0 .target sm_80
      .entry k(.param .u64 table) {
        .reg .b64 at;
        ld.param.u64 at, [table];
        ld.global.u64 at, [at];
        st.global.u32 [at], 9;
      })",
                                .buffers = {bytes_of(table)},
                                .arguments = {Pointer{0}},
                                .patches = {{0, 0, Pointer{0, 12}}}});
  EXPECT_EQ(trial.text(), "");
  EXPECT_THAT(table, ElementsAre(1, 2, 3, 9));
}

TEST(LaunchPtx, ChecksArgumentsAgainstTheKernel) {
  EXPECT_THAT(simulate({.ptx = kModule}).error, HasSubstr("several kernels"));
  EXPECT_THAT(simulate({.ptx = kModule, .kernel = "poke"}).error,
              HasSubstr("takes 2 arguments, not 0"));
  EXPECT_THAT(
      simulate({.ptx = kModule, .kernel = "poke", .arguments = {Value::of(1), Value::of(1)}}).error,
      HasSubstr("argument 1 has 4 bytes, and `base` has 8"));
}

TEST(LaunchPtx, SurvivesDamagedPtx) {
  const workloads::GemmKernel kernel{workloads::Path::Tcgen05};
  const std::string ptx = must(kernel.compile(kernel_folder()));
  workloads::Matrices matrices{std::vector<std::uint16_t>(512), std::vector<std::uint16_t>(512)};
  std::mt19937 random(5);
  int ran = 0;
  int refused = 0;
  for (int round = 0; round < 150; ++round) {
    std::string damaged = ptx;
    // A changed digit mostly still parses, and reaches the instructions.
    const bool subtle = round % 3 != 0;
    const std::size_t at =
        damaged.find_first_of(subtle ? "0123456789" : "{}[],;.%", random() % (ptx.size() / 2));
    damaged[at] = subtle ? static_cast<char>('0' + random() % 10) : "{}[],; -"[random() % 8];
    const Trial trial = simulate(gemm_launch(kernel, damaged, {8, 8, 64}, matrices),
                                 {.check = true, .max_steps = 20'000}, "sm_100a");
    ++(trial.error.empty() ? ran : refused);
  }
  EXPECT_GT(ran, 10);
  EXPECT_GT(refused, 10);
}

}  // namespace
}  // namespace flatir::sim
