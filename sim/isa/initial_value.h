#pragma once

#include <flatir/sim/isa/assembly.h>

#include <cstddef>

namespace flatir::sim {

/// Fills the `variable.bytes()` at `data` with what a global variable holds when its module loads.
/// `globals` must have all the module's variables, since one may point to another.
Result<> initialise(const ptx::Variable& variable, const ptx::Module& module,
                    const GlobalAddresses& globals, std::byte* data);

}  // namespace flatir::sim
