#include <flatir/passes/analysis/uses.h>

namespace flatir::passes {

using namespace ir;

std::vector<Uses> count_uses(const Function& function) {
  std::vector<Uses> uses(function.tree().size());
  for (std::size_t id = 0; id < uses.size(); ++id) {
    const Node user = function.tree()[id];
    for_each_child(user, [&](Node child, const FieldInfo& field) {
      if (field.defines || !child.is<Var>()) return;
      Uses& use = uses[child.id()];
      const bool accessed = child.to<Var>().is_tensor();
      ++(accessed && user.is<TensorLoad>()    ? use.loads
         : accessed && user.is<TensorStore>() ? use.stores
                                              : use.other);
    });
  }
  return uses;
}

std::set<std::string> callees_of(Node node) {
  std::set<std::string> names;
  walk<GlobalVar>(node, [&](GlobalVar callee) { names.emplace(callee.name()); });
  return names;
}

bool uses_operator(const Function& function, std::string_view prefix) {
  return function.has<Op>([&](Op op) { return op.name().starts_with(prefix); });
}

bool leaves_early(Node body) {
  if (!body.is<SeqStmt>() && !body.is<If>()) return body.is<Break>() || body.is<Continue>();
  bool found = false;
  for_each_child(body, [&](Node child, const FieldInfo&) { found = found || leaves_early(child); });
  return found;
}

std::optional<Call> whole_value_call(Stmt stmt) {
  return match(
      stmt, [](Evaluate evaluate) { return evaluate.value().as<Call>(); },
      [](Bind bind) { return bind.value().as<Call>(); },
      [](TensorStore store) { return store.value().as<Call>(); },
      [](Return exit) { return exit.value().as<Call>(); },
      [](OneOf<SeqStmt, For, While, If, Break, Continue, AssertStmt, RegionStmt>) {
        return std::optional<Call>();
      });
}

std::optional<Wide> trip_count(Expr begin, Expr end, Expr step) {
  if (!begin.is<IntImm>() || !end.is<IntImm>() || !step.is<IntImm>()) return std::nullopt;
  const auto value = [](Expr bound) { return bound.to<IntImm>().value().integer(); };
  if (value(step) < 1) return std::nullopt;
  return std::max<Wide>(value(end) - value(begin) + value(step) - 1, 0) / value(step);
}

}  // namespace flatir::passes
