#pragma once

// Internal: which statements of a kernel all threads of a block reach together.

#include <flatir/ir/module.h>

namespace flatir::passes {

/// By node id: whether every thread of a block reaches the statement equally often, and with the
/// same slices, as far as its text shows. What is read from memory counts as differing between
/// threads.
[[nodiscard]] std::vector<bool> reached_by_whole_block(const ir::Function& function,
                                                       const ir::Registry& operators);

}  // namespace flatir::passes
