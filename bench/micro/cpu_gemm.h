#pragma once

// What the simulator's GEMM benchmarks and OpenBLAS's share, so that their rows compare.

#include <benchmark/benchmark.h>

#include <cstddef>
#include <thread>

namespace flatir::bench {

inline constexpr int kGemmSize = 2048;
inline constexpr std::size_t kGemmElements = std::size_t{kGemmSize} * kGemmSize;

inline void count_multiply_adds(benchmark::State& state, double each_iteration) {
  state.counters["multiply-adds"] = {each_iteration, benchmark::Counter::kIsIterationInvariantRate};
}

inline void on_one_core_and_all(benchmark::internal::Benchmark* benchmark) {
  benchmark->ArgName("threads")->Arg(1)->Unit(benchmark::kMillisecond);
  benchmark->MeasureProcessCPUTime()->UseRealTime();
  if (const unsigned cores = std::thread::hardware_concurrency(); cores > 1) benchmark->Arg(cores);
}

}  // namespace flatir::bench
