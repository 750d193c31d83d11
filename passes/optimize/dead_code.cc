#include <flatir/ir/builtins.h>
#include <flatir/passes/analysis/uses.h>
#include <flatir/passes/passes.h>
#include <flatir/passes/rewriter.h>

#include <algorithm>

namespace flatir::passes {

using namespace ir;

namespace {

bool ends_body(Stmt stmt) { return stmt.is<Return>() || stmt.is<Break>() || stmt.is<Continue>(); }

/// Goes through the statements backward, so that a definition is judged after all of its uses.
class Liveness {
 public:
  Liveness(const Function& function, const Context& context)
      : facts_(*context.operators), live_(function.tree().size()), unread_(function.tree().size()) {
    const std::vector<Uses> uses = count_uses(function);
    walk<Bind>(function.body(), [&](Bind bind) {
      const Uses& use = uses[bind.var().id()];
      // A store to shared memory may be the race that a test is looking for.
      unread_[bind.var().id()] = as_call(bind.value(), op::kAllocTensor) &&
                                 use.loads + use.other == 0 &&
                                 !is_shared(bind.var().tensor_type().scope());
    });
    visit(function.body());
  }

  [[nodiscard]] bool is_live(Stmt stmt) const { return live_[stmt.id()]; }
  [[nodiscard]] bool found_dead() const { return found_dead_; }

 private:
  bool visit(Stmt stmt) {
    if (const auto body = stmt.as<SeqStmt>()) {
      const List<Stmt> seq = body->seq();
      const auto reached = static_cast<std::size_t>(
          std::ranges::distance(seq.begin(), std::ranges::find_if(seq, ends_body)));
      found_dead_ = found_dead_ || reached + 1 < seq.size();
      bool any = false;
      for (std::size_t i = std::min(reached + 1, seq.size()); i-- > 0;) any = visit(seq[i]) || any;
      return any;
    }

    bool needed = match(
        stmt, [&](Bind bind) -> bool { return live_[bind.var().id()]; },
        [&](TensorStore store) { return !unread_[store.dest().id()]; },
        [](OneOf<Evaluate, If, For, SeqStmt>) { return false; },
        [](OneOf<While, Break, Continue, AssertStmt, Return, RegionStmt>) { return true; });
    for_each_child(stmt, [&](Node child, const FieldInfo&) {
      if (child.is<SeqStmt>()) {
        needed = visit(child.to<Stmt>()) || needed;
      } else if (!as_call(child, op::kAllocTensor)) {
        needed = needed || facts_.has_effects(child.to<Expr>());
      }
    });
    if (needed) {
      for_each_child(stmt, [&](Node child, const FieldInfo& field) {
        if (child.is<SeqStmt>()) return;
        walk<Var>(field.defines ? Node(child.to<Var>().type()) : child,
                  [&](Var var) { live_[var.id()] = true; });
      });
    }
    found_dead_ = found_dead_ || !needed;
    live_[stmt.id()] = needed;
    return needed;
  }

  Facts facts_;
  /// Indexed by the ids of statements and of variables.
  std::vector<bool> live_;
  std::vector<bool> unread_;
  bool found_dead_ = false;
};

}  // namespace

Result<Function> remove_dead_code(const Function& function, const Context& context) {
  const Liveness liveness(function, context);
  if (!liveness.found_dead()) return function;
  return rewrite(function, context, [&](Rewriter&, Stmt stmt) {
    return liveness.is_live(stmt) ? Outcome::Keep : Outcome::Replaced;
  });
}

}  // namespace flatir::passes
