#pragma once

// What a script can import and call: one table of built-ins, and one of upstream's other names.

#include <flatir/script/evaluate/object.h>

#include <vector>

namespace flatir::ir::script {

class Evaluator;

/// How the arguments of a call are matched to parameters.
struct Signature {
  struct Slot {
    Text name;
    bool required = true;
  };

  Signature() = default;
  /// Names, of which the optional ones end in `?`. As in Python, `*` takes further positional
  /// arguments and makes the later names keywords, and `**` takes further keywords.
  Signature(const char* names);

  std::vector<Slot> slots;
  /// The number of slots before `*`.
  std::optional<std::size_t> star;
  bool takes_keywords = false;
};

/// A call before its arguments are matched.
struct Invocation {
  Text callee;
  Span span;
  /// The name that the result is being assigned to.
  Text name_hint;
  std::vector<Entry> arguments;

  [[nodiscard]] Text tensor_name() const { return name_hint.empty() ? "buffer" : name_hint; }
};

/// A call's arguments, matched to a signature.
struct Arguments {
  const Signature& signature;
  const Invocation& call;
  /// None where the argument was left out.
  std::vector<Object> slots;
  std::vector<bool> given;
  std::vector<Object> rest;
  std::vector<Entry> keywords;

  const Object& operator[](std::size_t slot) const { return slots[slot]; }
  /// None if the signature has no such name.
  Object operator[](Text name) const;
  [[nodiscard]] bool has(std::size_t slot) const { return !slots[slot].is<None>(); }
};

struct Builtin {
  /// A method is named after its receiver, as in "Tensor.view", and takes it first.
  std::string name;
  Signature signature;
  Result<Object> (*run)(Evaluator&, const Arguments&);
};

std::vector<Builtin> python_builtins();
std::vector<Builtin> type_builtins();
std::vector<Builtin> expression_builtins();
std::vector<Builtin> tensor_builtins();
std::vector<Builtin> statement_builtins();
std::vector<Builtin> operator_builtins();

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

/// Calls an operator, or gives the head of its region.
Result<Object> call_operator(Evaluator& script, const Operator& row, const Invocation& call);
/// Fails for `A[a:b:2]`, which is a vector, where a slice is needed.
Result<> refuse_step(const Evaluator& script, TensorLoad load, Span span);
/// Completes the operands and attributes of a call whose first operand is a slice.
Result<> complete_tile_call(Evaluator& script, const Operator& row, const Arguments& args,
                            Operands& operands, NamedOperands& attrs);
/// `T.float32(x)`.
Result<Object> call_dtype(Evaluator& script, DType dtype, const Invocation& call);
/// From the arguments `shape`, `dtype`, `scope`, `align` and `layout`.
Result<TensorType> tensor_type(Evaluator& script, const Arguments& args, MemoryScope usual_scope);
/// `T.S[extents:strides]`, or `T.R[...]` for a replica.
Result<Object> subscript_layout(Evaluator& script, const Object& index, bool replica);
/// `T.S[...] + T.R[...] + 2 @ axis`.
Result<Object> extend_layout(Evaluator& script, const Object& layout, const Object& more);
/// `A[i, j]` is a load, and `A[i, a:b]` a region.
Result<Object> subscript_tensor(Evaluator& script, Var tensor, const Object& index, Span span);

}  // namespace flatir::ir::script
