#include <flatir/ir/builtins.h>
#include <flatir/passes/lower/unroll_pinned.h>
#include <flatir/passes/rewriter.h>

#include <algorithm>
#include <set>

namespace flatir::passes {

using namespace ir;

namespace {

using Ids = std::set<std::uint32_t>;

bool may_unroll(For loop) {
  constexpr Wide kMaxTrips = 1024;
  const std::optional<std::int64_t> begin = loop.begin().as_int();
  const std::optional<std::int64_t> end = loop.end().as_int();
  return begin && end && Wide{*end} - *begin <= kMaxTrips && loop.step().as_int() &&
         !loop.annotations().find(attr::kPragmaUnroll) &&
         !loop.annotations().find(attr::kDisableUnroll);
}

bool indexes_any(For loop, const Ids& roots, Facts& facts) {
  Ids varying{loop.var().id()};
  const auto varies = [&](Expr expr) {
    return any_of<Var>(expr, [&](Var var) { return varying.contains(var.id()); });
  };
  bool found = false;
  walk(loop.body(), [&](Node node) {
    if (const auto bind = node.as<Bind>(); bind && varies(bind->value()))
      varying.insert(bind->var().id());
    if (found || (!node.is<TensorLoad>() && !node.is<TensorStore>())) return;
    const std::optional<Var> root = facts.origin(node.child<Var>(0)).root;
    found = root && roots.contains(root->id()) &&
            std::ranges::any_of(node.is<TensorLoad>() ? node.to<TensorLoad>().indices()
                                                      : node.to<TensorStore>().indices(),
                                varies);
  });
  return found;
}

}  // namespace

Result<Function> unroll_loops_over_pinned(const Function& function, const Context& context,
                                          std::string_view pin) {
  Facts facts(*context.operators);
  Ids roots;
  std::vector<For> candidates;
  walk(function.body(), [&](Node node) {
    if (const auto bind = node.as<Bind>()) facts.define(bind->var(), bind->value());
    if (const auto loop = node.as<For>(); loop && may_unroll(*loop)) candidates.push_back(*loop);
    const auto call = as_call(node, pin);
    if (const auto root = call ? facts.origin(call->args()[0]).root : std::nullopt)
      roots.insert(root->id());
  });
  Ids loops;
  for (const For loop : candidates) {
    if (indexes_any(loop, roots, facts)) loops.insert(loop.id());
  }
  if (loops.empty()) return function;
  return rewrite(function, context, [&](Rewriter& rewriter, For original) {
    if (!loops.contains(original.id())) return Outcome::Keep;
    Builder& out = rewriter.out();
    const For loop = rewriter.rebuild(original);
    NamedOperands annotations{{std::string(attr::kPragmaUnroll), true}};
    for (std::size_t i = 0; i < loop.annotations().size(); ++i)
      annotations.emplace_back(loop.annotations().keys()[i].value(),
                               loop.annotations().values()[i]);
    out.emit(out.make<For>(loop.var(), loop.begin(), loop.end(), loop.step(), loop.loop_kind(),
                           loop.body(), out.attrs(annotations)));
    return Outcome::Replaced;
  });
}

}  // namespace flatir::passes
