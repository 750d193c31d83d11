#pragma once

// Passes that a user picks by name, outside a compilation.

#include <flatir/passes/pass.h>

namespace flatir::engine {

/// The name "standard" stands for the whole lowering.
Result<passes::Pipeline> pipeline_of(std::span<const std::string> names);

/// The architecture that compiling would pick, or the newest if the module does not compile.
[[nodiscard]] ir::Arch usual_arch(const ir::Module& module);

}  // namespace flatir::engine
