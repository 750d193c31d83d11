#pragma once

// Where Apache TVM's functions mean something else than ours.

#include <flatir/script/evaluate/emitter.h>
#include <flatir/script/evaluate/scopes.h>

namespace flatir::ir::script {

struct Evaluator;

namespace tvm {

/// Apache TVM prints the element of a one-element tensor as the bare name. This gives that element
/// for such a tensor under `T.prim_func`, and any other object as it is.
[[nodiscard]] Object as_scalar(const Emitter& emitter, const Object& object);
/// Whether `name` is the own name of a tensor that `as_scalar` takes.
[[nodiscard]] bool names_one_element(const Emitter& emitter, const Scopes& scopes, Text name);

/// Whether a name is a mutable scalar because its block assigns to it more than once.
[[nodiscard]] bool is_assigned_again(const Emitter& emitter, Scope& scope, Text name);

/// Apache TVM declares the symbols of a header at the start of the body, as `n = T.int32()`.
Result<> declare_symbols(Evaluator& script, syntax::Block body);

/// The tensor that `A = T.match_buffer(parameter, ...)` in the body makes of a handle. It becomes
/// the parameter itself.
Result<std::optional<Var>> matched_tensor(Evaluator& script, syntax::Block body, Text parameter);

}  // namespace tvm

}  // namespace flatir::ir::script
