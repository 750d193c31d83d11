#pragma once

// Statements. A condition or a loop over constants is decided while the script is read.

#include <flatir/script/evaluate/object.h>

namespace flatir::ir::script {

struct Evaluator;

/// How a statement ends, while the script is being read.
enum class Flow : std::uint8_t { Next, Break, Continue, Return };

Result<Flow> execute(Evaluator& script, syntax::Block block);
/// Executes a block as a body of the IR, in which `vars` have the names `targets`.
Result<SeqStmt> execute_body(Evaluator& script, syntax::Block block, syntax::Exprs targets = {},
                             std::span<const Var> vars = {});

}  // namespace flatir::ir::script
