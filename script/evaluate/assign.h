#pragma once

// What `=` means: a binding, a store to a scalar or a tensor, or only a name for something.

#include <flatir/script/evaluate/object.h>

namespace flatir::ir::script {

struct Evaluator;

Result<> execute_assignment(Evaluator& script, const syntax::Assign& node, Span span);
/// `a += b` and its kin.
Result<> execute_update(Evaluator& script, const syntax::Update& node, Span span);
/// Names the parts of a value, as the target of a `for` does.
Result<> unpack(Evaluator& script, const syntax::Expr& target, const Object& value);
/// Fails if the open function has bound the name already, and may not hide it.
Result<> check_first_definition(Evaluator& script, Text name, Span span);

}  // namespace flatir::ir::script
