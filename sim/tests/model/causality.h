#pragma once

#include <flatir/sim/tests/model/operation.h>

#include <compare>
#include <set>

namespace flatir::sim::model {

/// Two lines of PTX that access the same bytes of a variable. The lower line comes first.
struct Conflict {
  u32 variable = 0;
  u32 line = 0;
  u32 other_line = 0;

  friend auto operator<=>(const Conflict&, const Conflict&) = default;
};

/// The conflicts between threads that are not morally strong, by what orders them. Lines that run
/// more than once may be in several sets.
struct Verdict {
  std::set<Conflict> races;
  /// These would race if two `fence.sc` that nothing orders had run the other way round.
  std::set<Conflict> ordered_by_chance;
  std::set<Conflict> ordered;
};

/// Applies chapter 8 of the PTX manual to one execution, by building each relation in full.
[[nodiscard]] Verdict judge(const Execution& execution);

}  // namespace flatir::sim::model
