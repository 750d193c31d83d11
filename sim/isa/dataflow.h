#pragma once

#include <flatir/sim/machine/kernel.h>

namespace flatir::sim {

/// Says how a statement that only computes makes its results of its operands.
void describe_computation(Instruction& statement);

/// Works out what the checker needs to know of the registers: which are used, which loads poll, and
/// which shared array each address lies in. It ignores the order of the instructions, which loses
/// little where, as in a compiler's output, each register has one purpose.
void analyse_dataflow(Kernel& kernel);

/// By instruction: whether it is a weak load that can have an effect in some threads, which
/// shuffle with no others. `ran` tells which of the instructions with a guard they have executed.
[[nodiscard]] std::vector<bool> loads_acted_on(const Kernel& kernel,
                                               const std::function<bool(u32)>& ran);

}  // namespace flatir::sim
