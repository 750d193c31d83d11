#pragma once

// The forms in which upstream prints what we spell otherwise.

#include <flatir/script/builtins/library.h>

namespace flatir::ir::script::tvm {

/// Whether the script around `span` starts as apache-tvm-tirx and `flatir print` start one.
[[nodiscard]] bool is_printout(const Evaluator& script, Span span);

/// Extents, of which Apache TVM prints some as strings, such as "n * 2".
Result<Operands> shape(Evaluator& script, const Object& extents);

/// apache-tvm-tirx prints a device region as it is stored, with kernel attributes that are unset.
Result<Object> stored_device_region(Evaluator& script, const Arguments& args);

/// Notes what a new view counts from, and how far it reaches into the printed pool.
void note_view(Evaluator& script, Var view, Expr data, const Operand& offset);

/// `A.data`. In Apache TVM that is where a view's `elem_offset` counts from, and not its own start.
Result<Expr> data_of(Evaluator& script, Var tensor, Span span);

/// Those whose arguments differ from our operators', or that only upstream has.
std::vector<Builtin> builtins();

}  // namespace flatir::ir::script::tvm
