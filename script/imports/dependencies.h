#pragma once

#include <flatir/ir/script.h>

namespace flatir::ir::script {

/// What `ir::imported_scripts` gives, for a caller whose stack is large enough to parse on.
[[nodiscard]] std::set<std::string> dependencies_of(const ScriptOptions& options);

}  // namespace flatir::ir::script
