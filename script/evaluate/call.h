#pragma once

// Calls: of built-ins, of operators, and of the script's own functions.

#include <flatir/script/evaluate/object.h>
#include <flatir/script/evaluate/signature.h>

namespace flatir::ir::script {

struct Evaluator;

/// How deep the script's own functions may call each other while it is read.
inline constexpr int kMaxCallDepth = kMaxDepth;

Result<Object> evaluate_call(Evaluator& script, const syntax::Call& node, Span span,
                             Text name_hint);
Result<Object> call_object(Evaluator& script, const Object& callee, Invocation call);

/// A `def` or a lambda with the current scope and the values of its defaults.
Result<const Closure*> close_over(Evaluator& script, const syntax::Def& def, Span span,
                                  Decorator decorator);

/// What `node` calls, if it is a call of a name or of a name's attributes; or else None.
Object callee_of(Evaluator& script, const syntax::Expr& node);
/// The path of the built-in that `callee_of` finds, or nothing.
Text builtin_called(Evaluator& script, const syntax::Expr& node);

}  // namespace flatir::ir::script
