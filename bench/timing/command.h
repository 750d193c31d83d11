#pragma once

// `flatir bench`, and `./x gemm`, which is the same inside Google Benchmark.

#include <flatir/support/result.h>

#include <functional>
#include <map>
#include <span>
#include <string>
#include <vector>

namespace flatir::bench {

struct Score;

/// A sample is the mean time of one call, among many in a row. Trials find the fastest
/// implementation of each side, and rounds then compare those two.
struct TimingOptions {
  /// How long each side runs before the first round.
  double warm_up_seconds = 0.25;
  /// How long the calls of one sample take in all.
  double sample_seconds = 0.02;
  /// A trial takes one sample of every implementation.
  int trials = 5;
  /// A round takes one sample of each side's fastest.
  int rounds = 9;
};

struct Options {
  /// A suite's name, or a script's path.
  std::string subject;
  /// Each is NAME=VALUE.
  std::vector<std::string> arguments;
  /// For a script: whose shapes and reference it takes.
  std::string suite;
  /// Of the suites' scripts, if not the installed one.
  std::string folder;
  std::vector<std::string> definitions;
  std::vector<std::string> include_dirs;
  std::vector<std::string> sweeps;
  std::vector<std::string> shapes;
  /// "i/n", counting from 1.
  std::string shard = "1/1";
  std::string output;
  std::string table_folder;
  std::string saved;
  std::string replayed;
  std::string chart;
  TimingOptions timing;
  double tolerance = 0.03;
  bool needs_card = false;
  bool unchecked = false;
  bool list = false;
};

/// One shape to measure. It has reported its own failure, if it gives null.
struct Job {
  std::string name;
  std::function<const Score*()> measure;
};

/// What the program around the command does for it.
struct Front {
  /// The files that `report` quotes.
  Sources& sources;
  std::function<Result<>(std::string_view)> write;
  std::function<void(std::string_view)> say;
  std::function<void(const Diagnostic&)> report;
  /// If set, it runs those of the jobs that it wants, on a card of which these are the facts.
  std::function<void(std::span<const Job>, const std::map<std::string, std::string>&)> run_jobs{};
  /// If set, it is told how far the work has come, by one thread at a time.
  std::function<void(std::string_view)> progress{};
};

Result<> run(const Options& options, const Front& front);

struct Card;
/// The part of `run` that needs a card.
Result<> run_on(const Card& card, const Options& options, const Front& front);

}  // namespace flatir::bench
