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
  if (!is_warp_shuffle(call)) return std::nullopt;
  const Operator& row = *out_.operators().find(call.op_name());
  const std::size_t moved = row.position("value").value();
  const auto check = as_call(call.args()[moved], op::kCheckedThat);
  if (!check) return std::nullopt;
  // A mask of lanes is the only operand that can come before the value.
  const bool is_masked = moved != 0;

  Operands args;
  const auto shuffled = [&](Expr value) {
    args[moved] = value;
    return out_.call(row.name, args);
  };
  const auto arrives = [&](Expr holds) { return shuffled(out_.convert(holds, int32)) != 0; };
  // A lane outside the mask would deliver an undefined verdict, so none is fetched if all pass.
  const auto all_hold_or_arrives = [&](Expr holds) {
    return out_.call("tirx.cuda.all_sync", {args[0], holds}) != 0 || arrives(holds);
  };
  const std::function<Expr()> with_operands = [&] {
    if (args.size() == call.args().size()) {
      const Expr holds = check->args()[0];
      const Expr verdict = is_masked ? once(holds, all_hold_or_arrives) : arrives(holds);
      return out_.call(op::kCheckedThat, {verdict, check->args()[1], shuffled(check->args()[2])});
    }
    const auto add = [&](Expr operand) {
      args.emplace_back(operand);
      return with_operands();
    };
    return args.size() == moved ? add(*check) : once(call.args()[args.size()], add);
  };
  return with_operands();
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
