// Checks arithmetic and loop steps in device code. The host reports such faults by itself, but a
// GPU would carry on with a wrong value.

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
  // A ramp overflows if its last lane does. It stays a ramp, so that an access stays as wide.
  rewriter.on([&](Builder& out, Ramp ramp) -> std::optional<Expr> {
    Facts& facts = rewriter.facts();
    if (tile_loops.inside() || facts.has_effects(ramp.stride())) return std::nullopt;
    const int lanes = ramp.dtype().lanes;
    const Expr reach = checks.arithmetic(ramp.stride() * (lanes - 1));
    const auto last = [&](Expr base) { return checks.arithmetic(base + reach); };
    if (reach.is<Binary>() && last(ramp.base()).is<Binary>()) return std::nullopt;
    const Expr base = checks.once(ramp.base(), [&](Expr first) {
      return out.let(out.var("last", first.type()), last(first), first);
    });
    return out.ramp(base, ramp.stride(), lanes);
  });
  rewriter.on([&](Builder& out, Call call) -> std::optional<Expr> {
    if (call.op_name() != "tirx.abs" || !call.dtype().is_signed()) return std::nullopt;
    const DType type = call.dtype().element();
    return out.call("tirx.abs", {checks.once(call.args()[0], [&](Expr value) {
                      return checks.that(checks.all(value != min_of(type)),
                                         "this absolute value overflows " + to_string(type), value);
                    })});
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
