#pragma once

#include "card.h"

namespace flatir::bench {

struct Rules {
  /// For each side, before any round.
  double warm_up_seconds = 0.25;
  /// For each candidate in each heat, and for each side in each round.
  double lap_seconds = 0.02;
  int heats = 5;
  int rounds = 9;
};

/// The seconds that one product took each side.
struct Round {
  double ours;
  double theirs;
};

/// The seconds that one product took a candidate, as the mean of its heats.
struct Placing {
  std::string name;
  double seconds;
};

struct Standing {
  /// Of both sides, fastest first.
  std::vector<Placing> placings;
  std::string winner;
  std::string rival;
  std::vector<Round> rounds;
  /// Each entrant that does not compile for the problem or the card, and why.
  std::vector<std::string> skipped;
};

/// Checks the result of every entrant and rival, picks the fastest of each, and times the two in
/// turns. A wrong result is an error.
Result<Standing> race(const Card& card, std::span<const Entrant> entrants, Shape shape,
                      const Rules& rules = {});

}  // namespace flatir::bench
