#pragma once

#include <flatir/support/result.h>

namespace flatir::fuzz::tiles {

struct Campaign {
  std::uint64_t first_seed = 0;
  /// How many programs must be judged, not counting those that are discarded.
  int programs = 0;
  /// How many smaller tapes to try for each failure that is shown.
  int shrink_attempts = 100;
  /// Where to save the first failure of each cause, in a folder named by its seed; empty for
  /// nowhere.
  std::string save_folder;
};

/// Goes on after a failure, and prints what was exercised and a tally of the failures. It is false
/// if there were any, or if a campaign long enough to exercise everything did not.
Result<bool> run(const Campaign& campaign);

}  // namespace flatir::fuzz::tiles
