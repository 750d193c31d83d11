// Constant folding and simplification of whole functions. They differ only in what they make of
// an expression; the statements follow from that.

#include <flatir/ir/builtins.h>
#include <flatir/passes/optimize/simplifier.h>
#include <flatir/passes/passes.h>
#include <flatir/passes/rewriter.h>

namespace flatir::passes {

using namespace ir;

namespace {

/// A name for a constant or for another name is replaced by it.
Outcome propagate(Rewriter& rewriter, Bind bind) {
  const Expr value = rewriter(bind.value());
  if (value.constant() || value.is<Var>()) {
    rewriter.substitute(bind.var(), value);
  } else {
    rewriter.append(rewriter.out().make<Bind>(rewriter.define(bind.var()), value));
  }
  return Outcome::Replaced;
}

Outcome take_constant_branch(Rewriter& rewriter, If branch) {
  const std::optional<std::int64_t> condition = rewriter(branch.condition()).as_int();
  if (!condition) return Outcome::Keep;
  if (const auto taken = *condition == 1 ? branch.then_case() : branch.else_case())
    rewriter.emit(*taken);
  return Outcome::Replaced;
}

Outcome drop_if(bool dead) { return dead ? Outcome::Replaced : Outcome::Keep; }

Result<Function> run_with_statement_rules(Rewriter& rewriter) {
  return rewriter.on([](Rewriter& self, Bind bind) { return propagate(self, bind); })
      .on([](Rewriter& self, If branch) { return take_constant_branch(self, branch); })
      .on([](Builder&, While loop) { return drop_if(loop.condition().as_int() == 0); })
      .on([](Builder&, AssertStmt check) { return drop_if(check.condition().as_int() == 1); })
      .on([](Builder&, Evaluate evaluate) {
        const auto assumption = as_call(evaluate.value(), op::kAssume);
        return drop_if(assumption && assumption->args()[0].as_int() == 1);
      })
      .run();
}

}  // namespace

Result<Function> fold_constants(const Function& function, const Context& context) {
  Rewriter rewriter(function, context);
  Facts effects(*context.operators);
  rewriter.on([&](Builder& out, Expr expr) { return fold(out, effects, expr); });
  return run_with_statement_rules(rewriter);
}

Result<Function> simplify_with(std::span<const Rule> rules, const Function& function,
                               const Context& context) {
  Rewriter rewriter(function, context);
  Facts& facts = rewriter.facts();
  Simplifier simplifier(rewriter.out(), facts, rules);
  rewriter.on([&](Builder&, Expr expr) { return simplifier.step(expr); });
  rewriter.on([&](Builder&, For loop) {
    const bool pure = !facts.has_effects(loop.begin()) && !facts.has_effects(loop.end()) &&
                      !facts.has_effects(loop.step());
    return drop_if(pure && facts.range(loop.begin()).min >= facts.range(loop.end()).max);
  });
  return run_with_statement_rules(rewriter);
}

Result<Function> simplify(const Function& function, const Context& context) {
  return simplify_with(standard_rules(), function, context);
}

}  // namespace flatir::passes
