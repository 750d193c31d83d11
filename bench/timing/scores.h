#pragma once

// What a run found, and the ways to show, save and compare it.

#include "benchmark.h"

namespace flatir::bench {

/// Medians over the rounds. A ratio above 1 means that we were faster than the baseline, or where
/// there is none, than a copy of as many bytes.
struct Score {
  std::string shape;
  std::string kernel;
  /// 1 if the ratios are to a copy, and else 0.
  double against_copy = 0;
  double microseconds = 0;
  double tflops = 0;
  double baseline_tflops = 0;
  double gigabytes_per_second = 0;
  double ratio = 0;
  double lowest_ratio = 0;
  double highest_ratio = 0;
  /// With each call launched by itself, and not in a graph.
  double launched_microseconds = 0;
  double launched_ratio = 0;

  static Score of(const Measurement& measurement);
  /// The numbers, by their names in a saved run.
  [[nodiscard]] std::map<std::string, double> counters() const;
  /// False in a run that flatir 0.1 saved, whose ratios are those of launched calls.
  [[nodiscard]] bool is_from_graphs() const { return launched_ratio != 0; }
};

struct Scores {
  std::string card;
  std::vector<Score> scores;

  /// A saved run has the form of Google Benchmark's JSON.
  static Result<Scores> parse(std::string_view json);
  [[nodiscard]] std::string json(const std::map<std::string, std::string>& facts) const;

  [[nodiscard]] std::string table() const;
  [[nodiscard]] std::string svg() const;
  /// Fails if some shape's ratio fell by more than the fraction `tolerance`. Ratios are compared,
  /// because a card's own speed varies with its temperature and its neighbours.
  [[nodiscard]] Result<> check_against(const Scores& saved, double tolerance) const;
};

}  // namespace flatir::bench
