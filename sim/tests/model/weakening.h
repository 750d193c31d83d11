#pragma once

#include <flatir/sim/tests/model/dice.h>
#include <flatir/sim/tests/model/program.h>

namespace flatir::sim::model {

/// Takes one step of synchronisation away: a scope, half of some semantics, a fence, a barrier, or
/// one thread's part in a barrier. The program still cannot hang. One that has nothing to lose is
/// returned as it is.
[[nodiscard]] Program weaken(Program program, Dice& dice);

}  // namespace flatir::sim::model
