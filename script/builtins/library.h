#pragma once

// What a script can import and call: the table of built-ins, and the operators.

#include <flatir/script/evaluate/object.h>
#include <flatir/script/evaluate/signature.h>

#include <vector>

namespace flatir::ir::script {

struct Evaluator;

/// What an editor is told that a call gives.
enum class Gives : std::uint8_t {
  /// It depends on the arguments.
  Anything,
  Nothing,
  Value,
  Tensor,
  DType,
  Type,
  Layout,
  Axis,
  Pool,
  Loop,
  Options,
  Decorator,
  Context,
};

struct Builtin {
  /// A method is named after its receiver, as in "Tensor.view", and takes it first.
  std::string name;
  Signature signature;
  Result<Object> (*run)(Evaluator&, const Arguments&);
  /// What it does, for editors and the manual. If it is empty, an operator of this name says so.
  std::string summary{};
  Gives gives = Gives::Anything;
};

std::vector<Builtin> python_builtins();
std::vector<Builtin> type_builtins();
std::vector<Builtin> expression_builtins();
std::vector<Builtin> tensor_builtins();
std::vector<Builtin> statement_builtins();
std::vector<Builtin> operator_builtins();
std::vector<Builtin> mma_builtins();
std::vector<Builtin> assembly_builtins();

/// Sorted by name.
[[nodiscard]] const std::vector<Builtin>& all_builtins();
[[nodiscard]] const Builtin* find_builtin(Text name);

/// What a dotted name stands for: a constant, or else its path in the usual spelling.
[[nodiscard]] Object resolve(Text name);

/// The names that a script may use without importing them, since printed imports are comments.
[[nodiscard]] std::optional<Object> predefined(Text name);

/// A hint that names the closest built-in or operator, or nothing. `written` is how the script
/// spells the unknown path.
[[nodiscard]] std::string suggest(Text unknown, Text written, const Registry& operators);

/// The operator of a path, and for `T.cta.copy` and its kin the scope that the path names.
struct NamedOperator {
  const Operator* row = nullptr;
  Text scope;
};
[[nodiscard]] NamedOperator find_operator(Text path, const Registry& operators);

/// How a script calls an operator that has no built-in of its own.
[[nodiscard]] Signature signature_of(const Operator& row);
/// An argument as a parameter of an operator takes it.
Result<Operand> operand_for(Evaluator& script, const Object& given, Accepts accepts);
/// Calls an operator, or gives the head of its region.
Result<Object> call_operator(Evaluator& script, const Operator& row, const Invocation& call);
/// Calls the operator `name` on positional operands, on behalf of a built-in.
Result<Object> call_row(Evaluator& script, Text name, const Arguments& args,
                        std::span<const Object> operands);
/// The object that `with` takes.
Result<Object> region_head(Evaluator& script, Text name, const Operands& operands,
                           const NamedOperands& attrs, const std::vector<Type>& body_params,
                           const std::vector<Type>& result_vars, Span span);
/// Fails for `A[a:b:2]`, which is a vector, where a slice is needed.
Result<> refuse_step(const Evaluator& script, TensorLoad load, Span span);
/// The call of another operator, or with other arguments, that a tile operation's call stands for.
[[nodiscard]] std::optional<std::pair<const Operator*, Invocation>> respell_tile_call(
    const Registry& operators, const Operator& row, const Invocation& call);
/// Completes the operands and attributes of a call whose first operand is a slice.
Result<> complete_tile_call(Evaluator& script, const Operator& row, const Arguments& args,
                            Operands& operands, NamedOperands& attrs);
/// Gives the function among the arguments of `Tx.map` the types of its sources.
Result<> type_element_function(Evaluator& script, Arguments& args);
/// A function of the script as an expression, whose parameters have these types. If it gives a
/// float literal, that takes the type `literal`.
Result<Object> lambda_of(Evaluator& script, const Object& function, const std::vector<Type>& types,
                         Span span, DType literal = {});
/// How many of its parameters have no default.
[[nodiscard]] std::size_t required_parameters(const Closure& function);
/// `T.float32(x)`.
Result<Object> call_dtype(Evaluator& script, DType dtype, const Invocation& call);
/// From the arguments `shape`, `dtype`, `scope`, `align` and `layout`.
Result<TensorType> tensor_type(Evaluator& script, const Arguments& args, MemoryScope usual_scope);
/// `T.S[extents:strides]`, or `T.R[...]` for a replica.
Result<Object> subscript_layout(Evaluator& script, const Object& index, bool replica);
/// `A[i, j]` is a load, and `A[i, a:b]` a region.
Result<Object> subscript_tensor(Evaluator& script, Var tensor, const Object& index, Span span);

}  // namespace flatir::ir::script
