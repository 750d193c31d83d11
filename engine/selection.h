#pragma once

// Selects functions, passes and targets by the names that a user gives.

#include <flatir/passes/pass.h>

namespace flatir::engine {

/// A module of `root` and the functions that it calls. The whole module is returned if `root` is
/// not one of its functions (it may name a factory), or if it is compiled, since device code
/// numbers its sites across all functions.
Result<ir::Module> narrowed_to(const std::string& root, const ir::Module& module);

/// The name "standard" stands for the whole lowering. If values are given, a pass must take them.
Result<passes::Pipeline> pipeline_of(std::span<const std::string> names, bool with_values = false);

/// Leaves out each target that has no feature and no shared memory beyond an earlier one. What
/// does not compile for that one would not compile for it either.
[[nodiscard]] std::vector<ir::Arch> without_lesser(std::span<const ir::Arch> archs);

/// The architecture that compiling would pick, or the last that it tries if the module does not
/// compile.
[[nodiscard]] ir::Arch usual_arch(const ir::Module& module);

}  // namespace flatir::engine
