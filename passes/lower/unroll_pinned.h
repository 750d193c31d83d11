#pragma once

#include <flatir/passes/pass.h>

namespace flatir::passes {

/// Asks the CUDA compiler to unroll each loop that indexes registers which `pin` names. Otherwise
/// it would keep them in local memory, and store them there before they have been written.
Result<ir::Function> unroll_loops_over_pinned(const ir::Function& function, const Context& context,
                                              std::string_view pin);

}  // namespace flatir::passes
