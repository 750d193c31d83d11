// Times GEMM scripts against cuBLASLt, or with no GPU reports what can be known of them.

#include <CLI/CLI.hpp>
#include <benchmark/benchmark.h>

#include <set>

#include "inspect.h"
#include "scores.h"

namespace flatir::bench {
namespace {

/// Whole tiles, so that a script with constant shapes can do it too.
constexpr Shape kSimulatedShape{512, 512, 512};

struct Options {
  std::string script;
  std::string folder = FLATIR_GEMM_FOLDER;
  std::vector<std::string> definitions;
  std::vector<std::string> include_dirs;
  std::vector<std::string> sweeps;
  std::vector<std::string> shapes;
  std::string saved;
  std::string replayed;
  std::string chart;
  TimingOptions timing;
  double tolerance = 0.03;
  bool needs_card = false;
  /// The scripts that have been read, for diagnostics to quote.
  mutable Sources sources;
};

void report(const Options& options, const Diagnostic& diagnostic) {
  fmt::print(stderr, "{}", render(diagnostic, options.sources));
}

/// The user's script, or else our best one for the target.
std::string script_for(const Options& options, ir::Arch arch) {
  if (!options.script.empty()) return options.script;
  return fmt::format("{}/{}", options.folder, best_script_for(arch));
}

Result<std::vector<Candidate>> candidates_of(const Options& options, const std::string& script) {
  Candidate base{script};
  base.include_dirs = options.include_dirs;
  base.sources = &options.sources;
  for (const std::string& definition : options.definitions) {
    const std::size_t equals = definition.find('=');
    if (equals == std::string::npos)
      return error(Code::Argument, "-D takes NAME=VALUE, not `{}`", definition);
    base.definitions[definition.substr(0, equals)] = definition.substr(equals + 1);
  }
  return sweep(base, options.sweeps);
}

Result<std::vector<Shape>> shapes_of(const Options& options, std::vector<Shape> usual) {
  std::vector<Shape> shapes;
  for (const std::string& text : options.shapes) shapes.push_back(TRY(Shape::parse(text)));
  return shapes.empty() ? std::move(usual) : shapes;
}

Result<> inspect_all(const Options& options) {
  int failures = 0;
  std::set<std::string> seen;
  for (const ir::Arch arch : ir::kArchs) {
    const std::string script = script_for(options, arch);
    if (!seen.insert(script).second) continue;
    for (const Candidate& candidate : TRY(candidates_of(options, script))) {
      for (const Shape shape : TRY(shapes_of(options, {kSimulatedShape}))) {
        fmt::print("{} on {}\n", candidate.text(), shape.text());
        const Result<Inspection> inspection = inspect(candidate, shape);
        if (inspection) fmt::print("{}", inspection->text());
        std::fflush(stdout);
        for (const Diagnostic& diagnostic :
             inspection ? inspection->warnings : std::vector{inspection.error()})
          report(options, diagnostic);
        failures += inspection ? 0 : 1;
      }
    }
  }
  if (failures == 0) return {};
  return error(Code::Case, "{} of them failed", failures);
}

/// Each shape is one of Google Benchmark's, so its filters and its JSON work as usual.
Result<Scores> benchmark_all(const Options& options, const Card& card) {
  const ir::Arch arch = card.device.info().own_arch().value_or(ir::Arch::Sm80);
  const std::vector<Candidate> candidates = TRY(candidates_of(options, script_for(options, arch)));
  for (const auto& [name, fact] : card.facts) benchmark::AddCustomContext(name, fact);

  Scores run{card.device.info().name};
  int failures = 0;
  const auto measure = [&](benchmark::State& state, Shape shape) {
    for (auto _ : state) {
      const Result<Measurement> measurement =
          run_benchmark(card, candidates, shape, options.timing);
      if (!measurement) {
        report(options, measurement.error());
        ++failures;
        state.SkipWithError(measurement.error().message.c_str());
        break;
      }
      for (const std::string& skipped : measurement->skipped)
        fmt::print(stderr, "skipped {}\n", skipped);
      if (candidates.size() > 1) {
        for (const auto& [name, seconds] : measurement->timings)
          fmt::print(stderr, "{:8.1f} TFLOP/s  {}\n", shape.operations() / seconds / 1e12, name);
      }
      const Score& score = run.scores.emplace_back(Score::of(shape, *measurement));
      state.SetIterationTime(score.seconds);
      state.SetLabel(fmt::format("{} against {}", score.kernel, measurement->baseline));
      for (const auto& [name, value] : score.counters()) state.counters[name] = value;
    }
  };
  for (const Shape shape : TRY(shapes_of(options, standard_shapes()))) {
    benchmark::RegisterBenchmark(shape.text().c_str(), measure, shape)
        ->UseManualTime()
        ->Iterations(1)
        ->Unit(benchmark::kMicrosecond);
  }
  benchmark::RunSpecifiedBenchmarks();
  if (failures == 0 && !run.scores.empty()) return run;
  return error(Code::Case, "{} shapes were measured, and {} failed", run.scores.size(), failures);
}

Result<Scores> read_scores(const std::string& path) {
  return Scores::parse(TRY(read_file(path)).view());
}

Result<> run(const Options& options) {
  // Read first, since this run may be about to write over it.
  std::optional<Scores> saved;
  if (!options.saved.empty()) saved = TRY(read_scores(options.saved));

  Scores scores;
  if (!options.replayed.empty()) {
    scores = TRY(read_scores(options.replayed));
  } else if (Result<Card> card = open_card()) {
    scores = TRY(benchmark_all(options, *card));
  } else if (options.needs_card || saved || !options.chart.empty()) {
    return std::move(card).error().note("a speed can only be measured on a GPU");
  } else {
    fmt::print("No speed is measured, because {}.\n", card.error().message);
    return inspect_all(options);
  }
  fmt::print(stderr, "\n{}", scores.table());
  if (!options.chart.empty()) TRY(write_file(options.chart, scores.svg()));
  return saved ? scores.check_against(*saved, options.tolerance) : Result<>();
}

}  // namespace
}  // namespace flatir::bench

int main(int argc, char** argv) {
  flatir::bench::Options options;
  CLI::App app("Times a GEMM against cuBLASLt. With no GPU, checks it on the simulator instead.");
  app.footer("Google Benchmark's options work too: --benchmark_out=run.json saves the run.");
  app.add_option("script", options.script, "D = A B^T, by default our best for the card");
  app.add_option("--folder", options.folder, "Where our scripts are");
  app.add_option("-D", options.definitions, "NAME=VALUE, for the script")->allow_extra_args(false);
  app.add_option("-I", options.include_dirs,
                 "Where imports are sought, after the script's own folder")
      ->allow_extra_args(false);
  app.add_option("--sweep", options.sweeps,
                 "NAME=VALUE,VALUE,...: tries every combination, and keeps the best for each shape")
      ->allow_extra_args(false);
  app.add_option("--shape", options.shapes, "SIZE or MxNxK, in place of the usual ones")
      ->allow_extra_args(false);
  const auto add_timing = [&](const char* name, auto& value, const char* meaning) {
    app.add_option(name, value, meaning)->check(CLI::PositiveNumber)->capture_default_str();
  };
  add_timing("--sample,--lap", options.timing.sample_seconds,
             "The seconds that a kernel runs for one sample");
  add_timing("--trials,--heats", options.timing.trials,
             "Samples of each candidate, to find the fastest");
  add_timing("--rounds", options.timing.rounds, "Samples of the fastest of each side");
  app.add_option("--compare", options.saved, "Fails if a ratio is lower than in this saved run");
  app.add_option("--tolerance", options.tolerance, "By what fraction it may be lower")
      ->check(CLI::Range(0.0, 1.0))
      ->capture_default_str();
  app.add_option("--chart", options.chart, "Draws the results into this SVG file");
  app.add_option("--replay", options.replayed, "Takes the results from a saved run, with no GPU");
  app.add_flag("--needs-card", options.needs_card, "Fails if there is no GPU");

  // Google Benchmark takes its own options out, but would answer --help itself.
  if (std::find(argv, argv + argc, std::string_view("--help")) == argv + argc)
    benchmark::Initialize(&argc, argv);
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& problem) {
    return app.exit(problem) == 0 ? 0 : 2;
  }
  const flatir::Result<> outcome = flatir::bench::run(options);
  if (!outcome) flatir::bench::report(options, outcome.error());
  return outcome ? 0 : 1;
}
