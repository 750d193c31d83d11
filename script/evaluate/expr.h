#pragma once

// Expressions.

#include <flatir/script/evaluate/object.h>

namespace flatir::ir::script {

struct Evaluator;

/// `name_hint` is the name that the value is being assigned to.
Result<Object> evaluate(Evaluator& script, const syntax::Expr& node, Text name_hint = {});
Result<Object> evaluate_or_none(Evaluator& script, const syntax::Expr* node);
/// For the operand that follows those in `earlier`.
Result<Object> evaluate_after(Evaluator& script, std::span<const Object> earlier,
                              const syntax::Expr& node, Text name_hint = {});
/// For a place that runs conditionally or repeatedly, where no statement can stand.
Result<Object> evaluate_lazily(Evaluator& script, const syntax::Expr& node);
/// Appends an item of a tuple or an argument, or for `*items` each of them.
Result<> evaluate_into(Evaluator& script, const syntax::Expr& node, std::vector<Object>& out);

/// Fails if an operand that the IR will hold twice has an effect.
Result<> check_repeatable(Evaluator& script, const Object& operand, Span span);

}  // namespace flatir::ir::script
