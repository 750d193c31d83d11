// What the harness costs: a folder of a thousand cases, each with a snapshot of its tree.

#include <flatir/golden/suite.h>

#include <benchmark/benchmark.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "checked.h"

namespace flatir {
namespace {

namespace fs = std::filesystem;

/// Cases run in child processes, which Google Benchmark's own clocks do not see.
double cpu_seconds_with_children() {
  double seconds = 0;
  for (const auto who : {RUSAGE_SELF, RUSAGE_CHILDREN}) {
    rusage usage{};
    ::getrusage(who, &usage);
    for (const timeval time : {usage.ru_utime, usage.ru_stime})
      seconds += static_cast<double>(time.tv_sec) + (static_cast<double>(time.tv_usec) / 1e6);
  }
  return seconds;
}

bool passes(const fs::path& folder, const golden::Options& options) {
  const auto verdicts =
      checked(golden::run_cases(checked(golden::find_cases(folder)), options, {}));
  return std::ranges::all_of(verdicts,
                             [](const auto& verdict) { return verdict.problems.empty(); });
}

void ThousandSnapshots(benchmark::State& state, const std::string& script) {
  const fs::path folder = fs::temp_directory_path() / fmt::format("flatir-bench-{}", ::getpid());
  fs::create_directory(folder);
  for (int i = 0; i < 1000; ++i) fs::copy(script, folder / fmt::format("case_{}.py", i));
  bool passed = passes(folder, {.bless = true});
  for (auto _ : state) {
    const double start = cpu_seconds_with_children();
    passed = passed && passes(folder, {});
    state.SetIterationTime(cpu_seconds_with_children() - start);
  }
  fs::remove_all(folder);
  if (!passed) state.SkipWithError("a case failed");
}

BENCHMARK_CAPTURE(ThousandSnapshots, softmax, FLATIR_GOLDEN_CASES "/simt/softmax.py")
    ->UseManualTime()
    ->Unit(benchmark::kMillisecond);
BENCHMARK_CAPTURE(ThousandSnapshots, gemm, FLATIR_DEMO_SCRIPT)
    ->UseManualTime()
    ->Unit(benchmark::kMillisecond);

}  // namespace
}  // namespace flatir
