#pragma once

#include <flatir/ir/module.h>

namespace flatir::fuzz {

/// Dumps a module whose functions are verified, and requires that printing and saving keep it.
void check_round_trips(const ir::Module& module);

/// Takes it as far toward CUDA as it goes.
void check_lowering(const ir::Module& module);

}  // namespace flatir::fuzz
