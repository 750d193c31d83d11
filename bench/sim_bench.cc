// The simulator's speed. None of this says anything about a GPU.
#include <flatir/sim/machine/tensor_core.h>
#include <flatir/sim/tests/workloads.h>
#include <flatir/support/driver.h>
#include <flatir/support/narrow_float.h>

#include <benchmark/benchmark.h>

#include <cstring>
#include <random>

#include "cpu_gemm.h"

namespace flatir::sim {
namespace {

using namespace bench;
using workloads::GemmKernel;
using workloads::Path;

std::vector<u16> normal_halves(std::size_t count) {
  std::mt19937 random(1);
  std::normal_distribution<float> draw;
  std::vector<u16> halves(count);
  for (u16& half : halves) half = static_cast<u16>(encode(draw(random), kFloat16));
  return halves;
}

/// Times whole launches: loading the PTX, the copies in and out, and the kernel.
void simulated_gemm(benchmark::State& state, Path path, bool check) {
  const GemmKernel kernel{.path = path, .fixed = true};
  const Result<std::string> ptx = kernel.compile(FLATIR_SIM_KERNELS);
  if (!ptx) return state.SkipWithError(ptx.error().message.c_str());
  workloads::Matrices matrices{normal_halves(kGemmElements)};
  matrices.b = matrices.a;
  const PtxLaunch launch = gemm_launch(kernel, *ptx, {kGemmSize, kGemmSize, kGemmSize}, matrices);
  for ([[maybe_unused]] auto iteration : state) {
    Simulator simulator(*model_for(kernel.arch()),
                        {.check = check, .threads = static_cast<unsigned>(state.range(0))});
    if (!launch_ptx(simulator.driver(), launch) || !simulator.findings().empty())
      return state.SkipWithError("the launch failed");
  }
  count_multiply_adds(state, double{kGemmElements} * kGemmSize);
}

/// One thread for each element, on one core, in the host's own memory as the runtime passes it.
void simulated_add_one(benchmark::State& state, bool check) {
  const Result<std::string> ptx = workloads::compile(FLATIR_SIM_KERNELS, R"(
      extern "C" __global__ void add_one(const float* x, float* y, int n) {
        const int at = blockIdx.x * 256 + threadIdx.x;
        if (at < n) y[at] = x[at] + 1;
      })",
                                                     "sm_80");
  if (!ptx) return state.SkipWithError(ptx.error().message.c_str());
  const auto blocks = static_cast<u32>(state.range(0));
  u32 count = blocks * 256;
  std::vector<float> values(std::size_t{2} * count);

  Simulator simulator(*model_for("sm_80"), {.check = check, .threads = 1});
  const Driver& driver = simulator.driver();
  CUcontext context = nullptr;
  CUmodule module = nullptr;
  CUfunction function = nullptr;
  CUdeviceptr x = 0;
  driver.init(driver.context, 0);
  driver.primary_context_retain(driver.context, &context, 0);
  driver.context_push(driver.context, context);
  driver.module_load_data(driver.context, &module, ptx->c_str());
  driver.module_get_function(driver.context, &function, module, "add_one");
  driver.host_register(driver.context, values.data(), values.size() * sizeof(float), 0);
  driver.host_get_device_pointer(driver.context, &x, values.data(), 0);
  CUdeviceptr y = x + count * sizeof(float);
  std::array<void*, 3> arguments{&x, &y, &count};
  const CUlaunchConfig config{blocks, 1, 1, 256, 1, 1};
  for ([[maybe_unused]] auto iteration : state) {
    driver.launch_kernel(driver.context, &config, function, arguments.data(), nullptr);
  }
  if (!simulator.findings().empty() || values.back() != 1) state.SkipWithError("the launch failed");
  state.SetItemsProcessed(state.iterations() * count);
}

/// The exact inner loop alone, for one 128 by 256 instruction.
void tensor_core(benchmark::State& state, Simd simd) {
  if (simd > best_simd()) return state.SkipWithError("this processor lacks the instructions");
  std::vector<OperandRow> rows(128 + kMaxOperandRows);
  const std::vector<u16> halves = normal_halves(rows.size() * 16);
  std::memcpy(rows.data(), halves.data(), halves.size() * sizeof(u16));
  std::vector<Strip> sums(std::size_t{8} * kMaxOperandRows);
  std::vector<Strip*> strips;
  for (std::size_t at = 0; at < sums.size(); at += kMaxOperandRows) strips.push_back(&sums[at]);
  for ([[maybe_unused]] auto iteration : state) {
    multiply({}, std::span(rows).first(128), std::span(rows).subspan(128), strips, simd);
  }
  count_multiply_adds(state, 128.0 * kMaxOperandRows * 16);
}

void by_blocks(benchmark::internal::Benchmark* benchmark) {
  benchmark->ArgName("blocks")->Arg(4'000)->Arg(40'000)->Unit(benchmark::kMillisecond);
}

BENCHMARK_CAPTURE(simulated_gemm, wgmma, Path::Wgmma, false)->Apply(on_one_core_and_all);
BENCHMARK_CAPTURE(simulated_gemm, wgmma_checked, Path::Wgmma, true)->Apply(on_one_core_and_all);
BENCHMARK_CAPTURE(simulated_gemm, tcgen05, Path::Tcgen05Pair, false)->Apply(on_one_core_and_all);
BENCHMARK_CAPTURE(simulated_gemm, tcgen05_checked, Path::Tcgen05Pair, true)
    ->Apply(on_one_core_and_all);
BENCHMARK_CAPTURE(simulated_gemm, mma, Path::Mma, false)->Apply(on_one_core_and_all);
BENCHMARK_CAPTURE(simulated_add_one, plain, false)->Apply(by_blocks);
BENCHMARK_CAPTURE(simulated_add_one, checked, true)->Apply(by_blocks);
BENCHMARK_CAPTURE(tensor_core, portable, Simd::Portable);
BENCHMARK_CAPTURE(tensor_core, avx2, Simd::Avx2);
BENCHMARK_CAPTURE(tensor_core, avx512, Simd::Avx512);

}  // namespace
}  // namespace flatir::sim
