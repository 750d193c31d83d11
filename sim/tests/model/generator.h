#pragma once

#include <flatir/sim/tests/model/dice.h>
#include <flatir/sim/tests/model/program.h>

namespace flatir::sim::model {

/// A small program that ends under every fair schedule.
///
/// In most of them, threads take turns with a variable and hand it over correctly, through a
/// barrier or a flag. Some have random statements in between, and some have nothing else.
[[nodiscard]] Program generate(Dice& dice);

}  // namespace flatir::sim::model
