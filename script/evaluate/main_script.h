#pragma once

#include <flatir/ir/script.h>

namespace flatir::ir::script {

/// Evaluates the script that the user named, calls its factory, and links the module.
Result<Module> evaluate_main_script(std::string_view source, const ScriptOptions& options);

}  // namespace flatir::ir::script
