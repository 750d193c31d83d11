// `flatir bench` inside Google Benchmark. Each shape is one of its benchmarks, so its filters and
// its JSON work as usual.

#include <CLI/CLI.hpp>
#include <benchmark/benchmark.h>

#include "grammar.h"
#include "scores.h"

namespace flatir::bench {
namespace {

void run_as_benchmarks(std::span<const Job> jobs, const std::map<std::string, std::string>& facts) {
  for (const auto& [name, fact] : facts) benchmark::AddCustomContext(name, fact);
  const auto measure = [](benchmark::State& state, const Job* job) {
    for (auto _ : state) {
      const Score* score = job->measure();
      if (score == nullptr) {
        state.SkipWithError("it failed");
        break;
      }
      state.SetIterationTime(score->microseconds / 1e6);
      state.SetLabel(score->kernel);
      for (const auto& [name, value] : score->counters()) state.counters[name] = value;
    }
  };
  for (const Job& job : jobs) {
    benchmark::RegisterBenchmark(job.name.c_str(), measure, &job)
        ->UseManualTime()
        ->Iterations(1)
        ->Unit(benchmark::kMicrosecond);
  }
  benchmark::RunSpecifiedBenchmarks();
}

}  // namespace
}  // namespace flatir::bench

int main(int argc, char** argv) {
  flatir::bench::Options options;
  CLI::App app("Times a kernel, beside cuBLASLt if it is a GEMM. With no GPU, checks it instead.");
  app.footer("Google Benchmark's options work too: --benchmark_out=run.json saves the run.");
  flatir::bench::add_options(app, options);

  // Google Benchmark takes its own options out, but would answer --help itself.
  if (std::find(argv, argv + argc, std::string_view("--help")) == argv + argc)
    benchmark::Initialize(&argc, argv);
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& problem) {
    return app.exit(problem) == 0 ? 0 : 2;
  }

  flatir::Sources sources;
  // Once Google Benchmark has run, standard output is its own.
  std::FILE* output = stdout;
  const flatir::bench::Front front{
      .sources = sources,
      .write =
          [&](std::string_view text) {
            fmt::print(output, "{}", text);
            std::fflush(output);
            return flatir::Result<>();
          },
      .say = [](std::string_view line) { fmt::print(stderr, "{}\n", line); },
      .report =
          [&](const flatir::Diagnostic& found) {
            fmt::print(stderr, "{}", render(found, sources));
          },
      .run_jobs =
          [&](auto jobs, const auto& facts) {
            output = stderr;
            flatir::bench::run_as_benchmarks(jobs, facts);
          }};
  const flatir::Result<> outcome = flatir::bench::run(options, front);
  if (!outcome) front.report(outcome.error());
  return outcome ? 0 : 1;
}
