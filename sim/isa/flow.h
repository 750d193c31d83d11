#pragma once

#include <flatir/sim/machine/kernel.h>

#include <span>

namespace flatir::sim {

/// Fills in `rank`, `doomed`, and what instructions say of loops.
///
/// Ranks are a topological order in which a loop comes before what follows it. Lanes that reach a
/// join first therefore wait there for the others, wherever the compiler has put the blocks.
void analyse_flow(std::span<Instruction> code);

}  // namespace flatir::sim
