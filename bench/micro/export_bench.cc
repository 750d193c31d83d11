// What a call of exported C costs the host, against a libcuda that does nothing.

#include <benchmark/benchmark.h>
#include <cuda.h>

#include <array>
#include <cstdint>

// The build exports these two. They are declared here so that the linter needs no build.
extern "C" {
int axpy(float a, CUdeviceptr x, CUdeviceptr y, std::int32_t n, CUstream stream);
int gemm(CUdeviceptr a, CUdeviceptr b, CUdeviceptr d, std::int32_t m, std::int32_t k,
         std::int32_t n, CUstream stream);
}

namespace flatir {
namespace {

constexpr CUdeviceptr kFarApart = CUdeviceptr{1} << 44;

void ExportedBareLaunch(benchmark::State& state) {
  std::array<CUdeviceptr, 3> addresses{};
  for (auto _ : state) {
    std::array<void*, 3> parameters{addresses.data(), &addresses[1], &addresses[2]};
    const CUlaunchConfig config{1, 1, 1, 128, 1, 1};
    cuLaunchKernelEx(&config, nullptr, parameters.data(), nullptr);
  }
}

/// Each call has new addresses and a new shape.
template <class Function>
void call_each_time_anew(benchmark::State& state, const Function& function) {
  std::uint32_t turn = 0;
  for (auto _ : state) {
    ++turn;
    if (function(kFarApart + (CUdeviceptr{turn} * 512), turn) != 0)
      return state.SkipWithError("refused");
  }
}

void ExportedAxpy(benchmark::State& state) {
  call_each_time_anew(state, [](CUdeviceptr x, std::uint32_t turn) {
    return axpy(2, x, x + kFarApart, static_cast<int>(1 + (turn % 1'000'003)), nullptr);
  });
}

void ExportedHopperGemm(benchmark::State& state) {
  call_each_time_anew(state, [](CUdeviceptr a, std::uint32_t turn) {
    const auto extent = [&](std::uint32_t period) {
      return static_cast<int>(8 + (turn % period * 8));
    };
    return gemm(a, a + kFarApart, a + (2 * kFarApart), extent(509), extent(503), extent(499),
                nullptr);
  });
}

BENCHMARK(ExportedBareLaunch);
BENCHMARK(ExportedAxpy);
BENCHMARK(ExportedHopperGemm);

}  // namespace
}  // namespace flatir
