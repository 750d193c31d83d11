#pragma once

// Internal: which of its arguments a compiled function may change.

#include <flatir/ir/module.h>

namespace flatir::engine {

/// For each parameter of a host function, whether host code or a kernel may write its memory. As
/// for `CallOptions::read_only`, a kernel writes whatever the compiler cannot prove that it only
/// reads.
Result<std::vector<bool>> written_parameters(const ir::Module& compiled,
                                             const ir::Function& function);

}  // namespace flatir::engine
