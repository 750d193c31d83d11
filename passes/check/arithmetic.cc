// The faults of arithmetic and loops, which the host reports and a GPU would run on from.

#include <flatir/passes/check/checks.h>
#include <flatir/passes/passes.h>

namespace flatir::passes {

using namespace ir;

Result<Function> check_arithmetic(const Function& function, const Context& context) {
  Rewriter rewriter(function, context);
  Checks checks(rewriter.out(), rewriter.facts());
  const CheckedLoops tile_loops(rewriter);
  rewriter.on([&](Builder&, Binary binary) {
    return tile_loops.inside() ? Expr(binary) : checks.arithmetic(binary);
  });
  rewriter.on([&](Builder& out, For loop) {
    if (rewriter.facts().range(loop.step()).min >= 1) return Outcome::Keep;
    const Expr step = checks.once(loop.step(), [&](Expr value) {
      return checks.that(value >= 1, "a loop's step is below 1", value);
    });
    out.emit(out.make<For>(loop.var(), loop.begin(), loop.end(), step, loop.loop_kind(),
                           loop.body(), loop.annotations()));
    return Outcome::Replaced;
  });
  rewriter.on([&](Builder&, Evaluate statement) {
    const auto assumption = as_call(statement.value(), op::kAssume);
    if (!assumption) return Outcome::Keep;
    const Expr condition = assumption->args()[0];
    checks.require(condition, "this assumption is false");
    return rewriter.facts().has_effects(condition) ? Outcome::Replaced : Outcome::Keep;
  });
  return rewriter.run();
}

}  // namespace flatir::passes
