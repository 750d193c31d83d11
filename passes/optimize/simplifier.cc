#include <flatir/ir/builtins.h>
#include <flatir/ir/equality.h>
#include <flatir/passes/analysis/uses.h>
#include <flatir/passes/optimize/simplifier.h>

namespace flatir::passes {

using namespace ir;

namespace {

/// How far one rewrite may lead to others. It keeps the work on a long sum linear.
constexpr int kMaxChain = 8;

bool matches(const Pattern& pattern, Expr expr, std::span<std::optional<Expr>> matched) {
  switch (pattern.kind) {
    case Pattern::Kind::Integer:
    case Pattern::Kind::Bool: return expr.as_int() == pattern.value;
    case Pattern::Kind::Wildcard: {
      std::optional<Expr>& earlier = matched[pattern.value];
      if (earlier) return same(*earlier, expr);
      earlier = expr;
      return pattern.value < Pattern::kFirstConstant || expr.is<IntImm>();
    }
    case Pattern::Kind::Operation: break;
  }
  const auto binary = expr.as<Binary>();
  return binary && binary->op() == pattern.op &&
         matches(pattern.operands[0], binary->a(), matched) &&
         matches(pattern.operands[1], binary->b(), matched);
}

std::optional<Expr> fold_call(Builder& out, Call call) {
  const List<Expr> args = call.args();
  if (call.op_name() == op::kIfThenElse && args[0].is<IntImm>())
    return args[args[0].as_int() == 1 ? 1 : 2];
  std::vector<Value> values;
  for (const Expr arg : args) {
    const std::optional<Value> value = arg.constant();
    if (!value) return std::nullopt;
    values.push_back(*value);
  }
  if (!call.dtype().is_scalar()) return std::nullopt;
  if (call.op_name() == op::kReinterpret)
    return out.constant(Value::from_bits(call.dtype(), values[0].bits));
  const Operator* row = out.operators().find(call.op_name());
  if (row == nullptr || !row->exact) return std::nullopt;
  const Result<Value> value = row->evaluate(values);
  return value ? std::optional(out.constant(*value)) : std::nullopt;
}

}  // namespace

std::optional<Expr> fold(Builder& out, Facts& facts, Expr expr) {
  using Folded = std::optional<Expr>;
  return match(
      expr,
      [&](Binary binary) -> Folded {
        const std::optional<Value> a = binary.a().constant();
        const std::optional<Value> b = binary.b().constant();
        if (a && (binary.op() == BinaryOp::And || binary.op() == BinaryOp::Or)) {
          return (a->bits != 0) == (binary.op() == BinaryOp::And) ? binary.b() : binary.a();
        }
        if (!a || !b) return std::nullopt;
        const Result<Value> value = evaluate(binary.op(), *a, *b);
        return value ? Folded(out.constant(*value)) : std::nullopt;
      },
      [&](Unary unary) -> Folded {
        const std::optional<Value> a = unary.a().constant();
        return a ? Folded(out.constant(evaluate(unary.op(), *a))) : std::nullopt;
      },
      [&](Cast conversion) -> Folded {
        if (conversion.value().dtype() == conversion.dtype()) return conversion.value();
        const std::optional<Value> value = conversion.value().constant();
        if (!value) return std::nullopt;
        // A constant holds 64 bits.
        const Value converted = cast(*value, conversion.dtype());
        return converted.high_bits == 0 ? Folded(out.constant(converted)) : std::nullopt;
      },
      [&](Select select) -> Folded {
        if (!select.condition().is<IntImm>() || facts.has_effects(select)) return std::nullopt;
        return select.condition().as_int() == 1 ? select.true_value() : select.false_value();
      },
      [&](TupleGetItem item) -> Folded {
        const auto tuple = item.tuple_value().as<Tuple>();
        return tuple && !facts.has_effects(item) ? Folded(tuple->fields()[item.index()])
                                                 : std::nullopt;
      },
      [&](Call call) { return fold_call(out, call); },
      [](OneOf<NumberImm, Var, Let, Ramp, Broadcast, Shuffle, TensorLoad, Tuple, Descriptive>) {
        return Folded();
      });
}

Expr Simplifier::step(Expr expr) {
  if (const std::optional<Expr> folded = fold(out_, facts_, expr)) return *folded;
  if (!is_integral(expr) || expr.is<IntImm>() || facts_.has_effects(expr)) return expr;
  if (const std::optional<Wide> value = facts_.range(expr).constant()) {
    return out_.constant(Value::from_integer(expr.dtype(), *value));
  }
  if (depth_ == kMaxChain) return expr;
  ++depth_;
  const std::optional<Expr> simpler = match(
      expr, [&](Binary binary) { return apply_rules(binary); },
      [&](Cast cast) { return simplify_cast(cast); },
      [&](Call call) -> std::optional<Expr> {
        const auto& block = facts_.block();
        if (call.op_name() != op::kThreadRank || !block || (*block)[1] * (*block)[2] != 1)
          return std::nullopt;
        return out_.call(op::kThreadIdx, {"x"});
      },
      [](Unary outer) {
        const auto inner = outer.a().as<Unary>();
        return inner ? std::optional(inner->a()) : std::nullopt;
      },
      [](OneOf<NumberImm, Var, Select, Let, Ramp, Broadcast, Shuffle, TensorLoad, Tuple,
               TupleGetItem, Descriptive>) { return std::optional<Expr>(); });
  --depth_;
  return simpler.value_or(expr);
}

Expr Simplifier::operator()(Expr expr) {
  if (!expr.is<Binary>() && !expr.is<Cast>()) return step(expr);
  const auto simplify_child = [&](Node child, const FieldInfo&) {
    return (*this)(child.to<Expr>());
  };
  return step(out_.remake(expr, expr.type(), simplify_child).to<Expr>());
}

/// A conversion that changes no value can be skipped on the way to another.
std::optional<Expr> Simplifier::simplify_cast(Cast cast) {
  const auto inner = cast.value().as<Cast>();
  if (!inner || !inner->dtype().is_integer() || !is_integral(inner->value()) ||
      !facts_.range(inner->value()).fits(inner->dtype())) {
    return std::nullopt;
  }
  return step(out_.cast(inner->value(), cast.dtype()));
}

std::optional<Expr> Simplifier::apply_rules(Binary expr) {
  if (!is_integral(expr.a())) return std::nullopt;
  const DType type = expr.a().dtype();
  const BinaryOp op = expr.op();
  for (const Rule& rule : rules_) {
    if (rule.pattern.op != op) continue;
    Matched matched;
    if (!matches(rule.pattern, expr, matched)) continue;
    Ranges ranges{};
    for (std::size_t i = 0; i < matched.size(); ++i) {
      if (const std::optional<Expr>& operand = matched[i]) ranges[i] = facts_.range(*operand);
    }
    if (rule.is_safe(ranges, type)) return instantiate(rule.result, matched, ranges, type);
  }
  return std::nullopt;
}

Expr Simplifier::instantiate(const Pattern& pattern, const Matched& matched, const Ranges& ranges,
                             DType type) {
  if (pattern.kind == Pattern::Kind::Wildcard) return matched[pattern.value].value();
  if (pattern.kind == Pattern::Kind::Bool) return out_.expr(pattern.value != 0);
  if (pattern.is_constant())
    return out_.constant(Value::from_integer(type, range_of(pattern, ranges).min));
  const Expr a = instantiate(pattern.operands[0], matched, ranges, type);
  return step(out_.binary(pattern.op, a, instantiate(pattern.operands[1], matched, ranges, type)));
}

}  // namespace flatir::passes
