#pragma once

#include "card.h"

namespace flatir::bench {

/// A sample is the mean time of one product, over back-to-back calls. Trials find the fastest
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

/// One sample of each side, in seconds.
struct Round {
  double ours;
  double theirs;
};

/// The mean of an implementation's samples in the trials.
struct Timing {
  std::string name;
  double seconds;
};

struct Measurement {
  /// Our candidates and the baselines together, fastest first.
  std::vector<Timing> timings;
  /// The names of our fastest candidate and of the fastest baseline.
  std::string kernel;
  std::string baseline;
  std::vector<Round> rounds;
  /// Each candidate that does not compile for the problem or the card, and why.
  std::vector<std::string> skipped;
};

/// Checks the result of every candidate and baseline, picks the fastest of each side, and times the
/// two alternately. A wrong result is an error.
Result<Measurement> run_benchmark(const Card& card, std::span<const Candidate> candidates,
                                  Shape shape, const TimingOptions& timing = {});

}  // namespace flatir::bench
