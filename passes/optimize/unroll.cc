#include <flatir/passes/analysis/uses.h>
#include <flatir/passes/optimize/simplifier.h>
#include <flatir/passes/passes.h>
#include <flatir/passes/rewriter.h>

namespace flatir::passes {

using namespace ir;

namespace {

/// What unrolling one loop may expand to, with the loops inside it, as kMaxExpansion counts.
constexpr Wide kBudget = 1 << 18;

}  // namespace

Result<Function> unroll(const Function& function, const Context& context) {
  if (!function.has<For>([](For loop) { return loop.loop_kind() == ForKind::Unrolled; }))
    return function;
  Rewriter rewriter(function, context);
  Facts effects(*context.operators);
  // Once an outer variable is a constant, the bounds of an inner loop may be too.
  rewriter.on([&](Builder& out, Expr expr) { return fold(out, effects, expr); });

  Wide copies = 1;
  Wide total = 0;
  rewriter.on([&](Rewriter&, For loop) {
    if (loop.loop_kind() != ForKind::Unrolled || leaves_early(loop.body())) return Outcome::Keep;
    const Expr begin = rewriter(loop.begin());
    const Expr step = rewriter(loop.step());
    const std::optional<Wide> trips = trip_count(begin, rewriter(loop.end()), step);
    if (!trips || *trips > kBudget) return Outcome::Keep;
    const Wide size = *trips * loop.body().entry().expansion;
    if (copies * size > kBudget || total + size > kMaxExpansion / 2) return Outcome::Keep;

    total += size;
    const Wide outer = std::exchange(copies, copies * *trips);
    for (Wide trip = 0; trip < *trips; ++trip) {
      const Wide index =
          begin.to<IntImm>().value().integer() + (trip * step.to<IntImm>().value().integer());
      rewriter.substitute(loop.var(), rewriter.out().convert(index, loop.var().dtype()));
      rewriter.emit(loop.body());
    }
    copies = outer;
    return Outcome::Replaced;
  });
  return rewriter.run();
}

}  // namespace flatir::passes
