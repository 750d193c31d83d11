#pragma once

// The best options that a sweep found on one card, as a script for a host function to import.

#include "candidate.h"

namespace flatir::bench {

struct Table {
  std::string card;
  int multiprocessors = 0;
  /// The names of the options that were swept.
  std::vector<std::string> swept;
  /// For each shape, its fastest candidate. There is at least one.
  std::vector<std::pair<Values, Candidate>> best;

  /// A name that can be imported, such as "sm_90a_nvidia_h100.py". It has the script, the options
  /// that were not swept, and the card.
  [[nodiscard]] std::string file_name() const;
  /// Defines TABLE, as the piece `launch_tuned` takes it.
  [[nodiscard]] std::string script() const;
};

}  // namespace flatir::bench
