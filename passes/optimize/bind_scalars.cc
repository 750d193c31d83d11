// Under T.prim_func every `x = e` is a mutable scalar. As a binding, its range can be known.

#include <flatir/ir/operators/conventions.h>
#include <flatir/passes/analysis/uses.h>
#include <flatir/passes/passes.h>
#include <flatir/passes/rewriter.h>

#include <unordered_set>

namespace flatir::passes {

using namespace ir;

namespace {

bool is_first_element(List<Expr> indices) {
  return indices.size() == 1 && indices[0].as_int() == 0;
}

/// The scalars whose one store comes right after their allocation, as an initial value does.
std::unordered_set<std::uint32_t> assigned_once(const Function& function) {
  std::unordered_set<std::uint32_t> found;
  const std::vector<Uses> uses = count_uses(function);
  walk<SeqStmt>(function.body(), [&](SeqStmt body) {
    for (std::size_t i = 1; i < body.seq().size(); ++i) {
      const std::optional<Var> scalar = initialized_scalar(body[i - 1], body[i]);
      if (scalar && !scalar->tensor_type().layout() && uses[scalar->id()].stores == 1 &&
          uses[scalar->id()].other == 0) {
        found.insert(scalar->id());
      }
    }
  });
  walk<TensorLoad>(function.body(), [&](TensorLoad load) {
    if (!is_first_element(load.indices())) found.erase(load.source().id());
  });
  return found;
}

}  // namespace

Result<Function> bind_scalars(const Function& function, const Context& context) {
  if (!uses_operator(function, op::kAllocTensor)) return function;
  const std::unordered_set<std::uint32_t> scalars = assigned_once(function);
  if (scalars.empty()) return function;
  return rewrite(
      function, context,
      [&](Rewriter&, Bind bind) {
        return scalars.contains(bind.var().id()) ? Outcome::Replaced : Outcome::Keep;
      },
      [&](Rewriter& rewriter, TensorStore store) {
        if (!scalars.contains(store.dest().id())) return Outcome::Keep;
        rewriter.substitute(store.dest(),
                            rewriter.out().bind(store.dest().name(), rewriter(store.value())));
        return Outcome::Replaced;
      },
      [&](Rewriter& rewriter, TensorLoad load) {
        return scalars.contains(load.source().id()) ? std::optional(rewriter(load.source()))
                                                    : std::nullopt;
      });
}

}  // namespace flatir::passes
