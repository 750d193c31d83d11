#include <flatir/passes/check/checks.h>

#include <algorithm>

namespace flatir::passes {

using namespace ir;
using enum BinaryOp;

Expr Checks::that(Expr condition, std::string_view fault, Expr value) {
  condition = simplify_(condition);
  if (condition.as_int() == 1) return value;
  return out_.call(op::kCheckedThat, {condition, fault, value});
}

void Checks::require(Expr condition, std::string_view fault) {
  const Expr check = that(condition, fault, out_.expr(0));
  if (check.is<Call>()) out_.evaluate(check);
}

Expr Checks::arithmetic(Expr expr) {
  const auto binary = expr.as<Binary>();
  if (!binary || !binary->a().dtype().is_integer()) return expr;
  const BinaryOp op = binary->op();
  const DType type = binary->a().dtype().element();
  const auto range = [&](Expr operand) {
    const auto uniform = operand.as<Broadcast>();
    const Expr scalar = uniform ? uniform->value() : operand;
    return scalar.dtype().is_scalar() ? facts_.range(scalar) : Range::of(type);
  };
  if (!may_fault(op, range(binary->a()), range(binary->b()), type)) return expr;

  const auto* overflows = std::ranges::find(kCheckedArithmetic, op, &CheckedArithmetic::op);
  if (overflows != kCheckedArithmetic.end())
    return out_.call(overflows->name, {binary->a(), binary->b()});
  return once(binary->a(), [&](Expr a) {
    return once(binary->b(), [&](Expr b) {
      if (op == LShift || op == RShift) {
        return out_.binary(op, a,
                           that(all(b >= 0) && all(b < type.bits()),
                                "this shift is out of range for " + to_string(type), b));
      }
      Expr divisor = that(all(b != 0), "this divides by zero", b);
      if (type.is_signed() && op != Mod && op != FloorMod) {
        divisor = that(all(a != min_of(type) || b != -1),
                       "this quotient overflows " + to_string(type), divisor);
      }
      return out_.binary(op, a, divisor);
    });
  });
}

std::optional<Expr> Checks::across_shuffle(Call call) {
  const auto check =
      is_warp_shuffle(call) ? as_call(call.args()[0], op::kCheckedThat) : std::nullopt;
  if (!check) return std::nullopt;
  return once(call.args()[1], [&](Expr lane) {
    const auto shuffled = [&](Expr value) { return out_.call(call.op_name(), {value, lane}); };
    return out_.call(op::kCheckedThat, {shuffled(out_.convert(check->args()[0], int32)) != 0,
                                        check->args()[1], shuffled(check->args()[2])});
  });
}

Expr Checks::once(Expr value, const std::function<Expr(Expr)>& use) {
  if (!facts_.reads_memory(value)) return use(value);
  const Var var = out_.var("operand", value.type());
  facts_.define(var, value);
  return out_.let(var, value, use(var));
}

std::vector<Expr> Checks::lanes(Expr value) {
  if (value.dtype().is_scalar()) return {value};
  const auto ramp = value.as<Ramp>();
  std::vector<Expr> each;
  for (int lane = 0; lane < value.dtype().lanes; ++lane) {
    each.push_back(ramp ? simplify_(ramp->base() + ramp->stride() * lane)
                        : out_.shuffle({value}, {lane}));
  }
  return each;
}

Expr Checks::all(Expr condition) {
  if (condition.dtype().is_scalar()) return condition;
  const Var each = out_.var("holds", condition.type());
  Expr holds = out_.expr(true);
  for (const Expr lane : lanes(each)) holds = holds && lane;
  return out_.let(each, condition, holds);
}

Expr Checks::within(Expr index, Expr extent, std::string_view tensor) {
  const auto check = [&](Expr value, Expr limit) {
    const bool narrow = value.dtype().element() == int32 && limit.dtype() == int32;
    const DType wide = narrow ? int32 : int64;
    const Expr result =
        out_.call(op::kCheckedIndex, {out_.convert(value, wide.with_lanes(value.dtype().lanes)),
                                      out_.convert(limit, wide), tensor});
    return out_.convert(result, value.dtype());
  };
  if (index.dtype().is_scalar())
    return facts_.proves_within(index, extent) ? index : check(index, extent);

  // Checking only a ramp's base keeps it a ramp, so that the access stays as wide as it would be.
  const auto ramp = index.as<Ramp>();
  if (!ramp || ramp->stride().as_int() != 1) return check(index, extent);
  const int lanes = ramp->dtype().lanes;
  const Expr limit = out_.convert(extent, extent.dtype() == int32 ? int32 : int64) - (lanes - 1);
  return facts_.proves_within(ramp->base(), limit)
             ? index
             : out_.ramp(check(ramp->base(), limit), ramp->stride(), lanes);
}

TensorLoad Checks::access(Var tensor, List<Expr> indices) {
  Operands all;
  for (std::size_t axis = 0; axis < indices.size(); ++axis)
    all.emplace_back(within(indices[axis], tensor.tensor_type().shape()[axis], tensor.name()));
  return out_.load(tensor, all);
}

CheckedLoops::CheckedLoops(Rewriter& rewriter) {
  rewriter.on([this](Rewriter& self, For loop) {
    if (inside_ || !loop.annotations().flag(attr::kCheckedSlices)) return Outcome::Keep;
    inside_ = true;
    self.append(self.rebuild(loop));
    inside_ = false;
    return Outcome::Replaced;
  });
}

}  // namespace flatir::passes
