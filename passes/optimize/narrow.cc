// Picks the cheaper of two forms wherever ranges and alignments prove that they agree. The code
// generator has no analysis of its own, and emits just what it is given.

#include <flatir/ir/builtins.h>
#include <flatir/passes/lower/addressing.h>
#include <flatir/passes/passes.h>
#include <flatir/passes/rewriter.h>

#include <bit>

namespace flatir::passes {

using namespace ir;

namespace {

/// An int64 expression in int32, if every step of it fits.
std::optional<Expr> in_32_bits(Builder& out, Facts& facts, Expr expr) {
  if (!facts.range(expr).fits(int32)) return std::nullopt;
  if (const auto value = expr.as_int()) return out.expr(*value);
  if (const auto cast = expr.as<Cast>(); cast && !cast->value().dtype().is_float()) {
    return out.convert(cast->value(), int32);
  }
  const auto binary = expr.as<Binary>();
  if (!binary) return out.cast(expr, int32);
  const auto a = in_32_bits(out, facts, binary->a());
  const auto b = a ? in_32_bits(out, facts, binary->b()) : std::nullopt;
  if (!b || may_fault(binary->op(), facts.range(*a), facts.range(*b), int32)) return std::nullopt;
  return out.binary(binary->op(), *a, *b);
}

Expr narrowed(Builder& out, Facts& facts, Expr index) {
  if (index.dtype() == int64) return in_32_bits(out, facts, index).value_or(index);
  const auto ramp = index.as<Ramp>();
  if (!ramp || ramp->base().dtype() != int64 || ramp->stride().as_int() != 1 ||
      facts.range(ramp->base()).max > INT32_MAX - kMaxLanes) {
    return index;
  }
  return out.ramp(narrowed(out, facts, ramp->base()), 1, ramp->dtype().lanes);
}

TensorLoad narrowed_access(Builder& out, Facts& facts, Var tensor, List<Expr> indices) {
  Operands all;
  for (const Expr index : indices) all.emplace_back(narrowed(out, facts, index));
  if (all.size() == 1 && !tensor.tensor_type().layout()) {
    const Expr offset = *all[0].expr();
    if (Addressing(out, facts).is_wide(tensor, offset)) {
      all[0] = out.call(op::kAlignedRamp, {offset.to<Ramp>().base()}, {}, {offset.type()});
    }
  }
  return out.load(tensor, all);
}

/// Floor division needs a correction only for negative operands. By a power of two it is a shift.
std::optional<Expr> truncated(Builder& out, Facts& facts, Binary division) {
  const BinaryOp op = division.op();
  if ((op != BinaryOp::FloorDiv && op != BinaryOp::FloorMod) || !division.dtype().is_scalar() ||
      std::has_single_bit(static_cast<std::uint64_t>(division.b().as_int().value_or(0))) ||
      facts.range(division.a()).min < 0 || facts.range(division.b()).min < 0) {
    return std::nullopt;
  }
  return out.binary(op == BinaryOp::FloorDiv ? BinaryOp::Div : BinaryOp::Mod, division.a(),
                    division.b());
}

}  // namespace

Result<Function> narrow(const Function& function, const Context& context) {
  Rewriter rewriter(function, context);
  Facts& facts = rewriter.facts();
  return rewriter.on([&](Builder& out, Binary binary) { return truncated(out, facts, binary); })
      .on([&](Builder& out, TensorLoad load) {
        return narrowed_access(out, facts, load.source(), load.indices());
      })
      .on([&](Builder& out, TensorStore store) {
        Element(narrowed_access(out, facts, store.dest(), store.indices())) = store.value();
        return Outcome::Replaced;
      })
      .run();
}

}  // namespace flatir::passes
