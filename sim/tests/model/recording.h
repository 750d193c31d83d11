#pragma once

#include <flatir/sim/simulator.h>
#include <flatir/sim/tests/model/listing.h>

#include <string>
#include <vector>

namespace flatir::sim::model {

/// One run of a program under the checker.
struct Recording {
  Listing listing;
  Execution execution;
  std::vector<Finding> findings;
  /// Why the launch failed, or "".
  std::string error;
  /// What each statement of the framed program read, laid out as `Listing` describes.
  std::vector<u64> results;
};

/// Frames the program, and runs it on the simulator in the schedule that the seed picks.
[[nodiscard]] Recording record(const Program& program, u64 seed);

}  // namespace flatir::sim::model
