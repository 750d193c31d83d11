#pragma once

// Internal: the checks that `flatir check` makes beyond verifying the module.

#include <flatir/ir/module.h>

namespace flatir::engine {

/// Fails for a kernel that is certain to fault, or that has a tile operation which no target can
/// lower. Each exported function may suit a target of its own. One that uses an unknown operator is
/// left alone, since a library may give that its meaning.
Result<> check_kernels(const ir::Module& module);

}  // namespace flatir::engine
