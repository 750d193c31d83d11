#pragma once

#include "card.h"
#include "command.h"
#include "workload.h"

namespace flatir::bench {

/// One sample of each side, in seconds. Without a baseline, theirs is the time that the card takes
/// to copy as many bytes as the call has.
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
  std::string shape;
  double operations = 0;
  std::int64_t bytes = 0;
  /// Our candidates and the baselines together, fastest first.
  std::vector<Timing> timings;
  /// Our fastest candidate.
  Candidate kernel;
  /// The name of the fastest baseline. Empty if there is none.
  std::string baseline;
  /// In CUDA graphs, where only the kernels count.
  std::vector<Round> rounds;
  /// With each call launched by itself.
  std::vector<Round> launched_rounds;
  /// What was left out and why: a candidate that does not compile, the baseline, or the check.
  std::vector<std::string> remarks;
};

/// Checks the result of every candidate and baseline, picks the fastest of each side, and times the
/// two alternately. A wrong result is an error.
Result<Measurement> run_benchmark(const Card& card, Task task,
                                  std::span<const Candidate> candidates, const Values& shape,
                                  const TimingOptions& timing = {});

}  // namespace flatir::bench
