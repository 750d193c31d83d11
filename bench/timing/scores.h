#pragma once

// What a run found, and the ways to show and compare it.

#include "benchmark.h"

namespace flatir::bench {

/// Medians over the rounds. A ratio above 1 means that we were faster.
struct Score {
  std::string shape;
  std::string kernel;
  double seconds;
  double tflops;
  double baseline_tflops;
  double ratio;
  double lowest_ratio;
  double highest_ratio;

  static Score of(Shape shape, const Measurement& measurement);
  /// By the names that they have among Google Benchmark's counters.
  [[nodiscard]] std::map<std::string, double> counters() const;
};

struct Scores {
  std::string card;
  std::vector<Score> scores;

  /// From the JSON of a run.
  static Result<Scores> parse(std::string_view json);

  [[nodiscard]] double geometric_mean() const;
  [[nodiscard]] std::string table() const;
  [[nodiscard]] std::string svg() const;
  /// Fails if some shape's ratio fell by more than the fraction `tolerance`. Ratios are compared,
  /// because a card's own speed varies with its temperature and its neighbours.
  [[nodiscard]] Result<> check_against(const Scores& saved, double tolerance) const;
};

}  // namespace flatir::bench
