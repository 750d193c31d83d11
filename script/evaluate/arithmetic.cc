#include <flatir/script/evaluate/arithmetic.h>

#include <cmath>

namespace flatir::ir::script {
namespace {

using Symbol = syntax::Operator;

std::optional<BinaryOp> node_of(Symbol op) {
  switch (op) {
    case Symbol::Add: return BinaryOp::Add;
    case Symbol::Subtract: return BinaryOp::Sub;
    case Symbol::Multiply: return BinaryOp::Mul;
    case Symbol::Divide: return BinaryOp::Div;
    case Symbol::FloorDivide: return BinaryOp::FloorDiv;
    case Symbol::Modulo: return BinaryOp::FloorMod;
    case Symbol::ShiftLeft: return BinaryOp::LShift;
    case Symbol::ShiftRight: return BinaryOp::RShift;
    case Symbol::BitAnd: return BinaryOp::BitwiseAnd;
    case Symbol::BitOr: return BinaryOp::BitwiseOr;
    case Symbol::BitXor: return BinaryOp::BitwiseXor;
    case Symbol::Equal: return BinaryOp::EQ;
    case Symbol::NotEqual: return BinaryOp::NE;
    case Symbol::Less: return BinaryOp::LT;
    case Symbol::LessEqual: return BinaryOp::LE;
    case Symbol::Greater: return BinaryOp::GT;
    case Symbol::GreaterEqual: return BinaryOp::GE;
    default: return std::nullopt;
  }
}

Wide whole(const Object& literal) {
  return literal.is<bool>() ? Wide{*literal.as<bool>()} : *literal.as<Wide>();
}

double real(const Object& literal) {
  return literal.is<double>() ? *literal.as<double>() : static_cast<double>(whole(literal));
}

Object object_of(Value value) {
  if (value.type.is_bool()) return value.bits != 0;
  return value.type.is_float() ? Object(value.to_double()) : Object(value.integer());
}

Diagnostic too_large() { return error(Code::Limit, "this integer does not fit in 64 bits"); }

/// Like Python's, these integers never wrap. They reach 2^64, so that `(1 << 64) - 1` works.
Result<Object> exact(Wide value) {
  constexpr Wide kLargest = Wide{1} << 64;
  if (value < -kLargest || value > kLargest) return too_large();
  return Object(value);
}

Result<Object> multiply(Wide a, Wide b) {
  Wide product = 0;
  return __builtin_mul_overflow(a, b, &product) ? too_large() : exact(product);
}

Result<Object> power(const Object& base, const Object& exponent) {
  if (base.is<double>() || exponent.is<double>() || whole(exponent) < 0) {
    return Object(std::pow(real(base), real(exponent)));
  }
  // Beyond this only the powers of 0, 1 and -1 fit, and those repeat.
  const Wide count = std::min(whole(exponent), 66 + whole(exponent) % 2);
  Wide result = 1;
  for (Wide done = 0; done < count; ++done) result = whole(TRY(multiply(result, whole(base))));
  return Object(result);
}

Result<Object> fold_integers(BinaryOp op, Wide a, Wide b) {
  switch (op) {
    case BinaryOp::Add: return exact(a + b);
    case BinaryOp::Sub: return exact(a - b);
    case BinaryOp::Mul: return multiply(a, b);
    case BinaryOp::LShift:
      if (b >= 0) return multiply(a, Wide{1} << std::min<Wide>(b, 65));
      break;
    default: break;
  }
  const DType type = fits(a, int64) && fits(b, int64) ? int64 : uint64;
  if (!fits(a, type) || !fits(b, type)) return too_large();
  return object_of(TRY(evaluate(op, Value::from_integer(type, a), Value::from_integer(type, b))));
}

Result<Object> fold_literals(BinaryOp op, const Object& a, const Object& b) {
  if (a.is<bool>() && b.is<bool>() && accepts(op, boolean)) {
    return object_of(
        TRY(evaluate(op, Value::from_bool(whole(a) != 0), Value::from_bool(whole(b) != 0))));
  }
  if (!a.is<double>() && !b.is<double>()) return fold_integers(op, whole(a), whole(b));
  if (!accepts(op, float64)) return error(Code::Type, "{} is not defined on floats", to_string(op));
  return object_of(TRY(
      evaluate(op, Value::from_double(float64, real(a)), Value::from_double(float64, real(b)))));
}

bool is_integral(const Operand& operand) {
  if (operand.expr() == nullptr) return std::holds_alternative<Wide>(operand.value());
  return operand.expr()->dtype().is_integer();
}

}  // namespace

Result<Object> Arithmetic::unary(Symbol op, const Object& a, Span span) {
  if (op == Symbol::Not && !a.is_dynamic()) return Object(!TRY(convert_.truth(a)));
  if (!a.is_literal() && !a.is_dynamic()) return convert_.mismatch(a, "a number");
  if (op == Symbol::Plus) return a;
  if (a.is_literal() && op == Symbol::Minus) {
    return a.is<double>() ? Object(-real(a)) : Object(-whole(a));
  }
  if (a.is<Wide>()) return Object(~whole(a));

  const Operand value = op == Symbol::Not ? TRY(convert_.condition(a)) : TRY(convert_.number(a));
  Builder& out = emitter_.builder_at(span);
  if (op == Symbol::Minus) return Object(out.negate(value));
  return Object(out.unary(op == Symbol::Not ? UnaryOp::Not : UnaryOp::BitwiseNot, value));
}

Result<Object> Arithmetic::combine(Symbol op, const Object& a, const Object& b, Span span) {
  const bool literals = a.is_literal() && b.is_literal();
  switch (op) {
    case Symbol::Equal:
    case Symbol::NotEqual:
      if (a.is_dynamic() || b.is_dynamic()) break;
      [[fallthrough]];
    case Symbol::Is:
    case Symbol::IsNot:
      return Object(TRY(equal(a, b)) == (op == Symbol::Equal || op == Symbol::Is));
    case Symbol::In:
    case Symbol::NotIn:
      for (const Object& item : TRY(convert_.iterate(b))) {
        if (TRY(equal(a, item))) return Object(op == Symbol::In);
      }
      return Object(op == Symbol::NotIn);
    case Symbol::At:
      if (!b.is<Path>() || !b.as<Path>()->name.starts_with("Axis."))
        return convert_.mismatch(b, "an axis");
      return Object(OnAxis{session_.arena.keep_one(a), b.as<Path>()->name.substr(5)});
    case Symbol::Power: {
      if (a.is<Imported>() || b.is<Imported>())
        return convert_.mismatch(a.is<Imported>() ? a : b, "a number");
      Result<Object> result = literals ? power(a, b)
                                       : error(Code::Type, "`**` needs two constants")
                                             .help("call T.pow for floats known at run time");
      if (!result) return std::move(result.error()).at(session_.sources.at(span));
      return result;
    }
    case Symbol::Divide:
      if (literals && real(b) == 0)
        return error(Code::Fault, "division by zero").at(session_.sources.at(span));
      if (literals) return Object(real(a) / real(b));
      if (is_integral(TRY(convert_.number(a))) && is_integral(TRY(convert_.number(b)))) {
        return error(Code::Type, "`/` on two integers is ambiguous")
            .at(session_.sources.at(span))
            .help("write `//`, or convert one side to a float");
      }
      break;
    case Symbol::Add:
      if (a.is<LayoutNode>()) return extend_layout(a, b);
      if (a.is<Text>())
        return Object(
            session_.arena.text(std::string(*a.as<Text>()).append(TRY(convert_.string(b)))));
      if (a.is<Sequence>()) {
        std::vector<Object> joined(items_of(a).begin(), items_of(a).end());
        for (const Object& item : TRY(convert_.iterate(b))) joined.push_back(item);
        return Object(session_.arena.sequence(joined));
      }
      break;
    default: break;
  }
  return fold(node_of(op).value_or(BinaryOp::Add), a, b, span);
}

Result<Object> Arithmetic::connect(BinaryOp op, const Object& a, const Object& b, Span span) {
  const Expr left = TRY(convert_.condition(a));
  const Expr right = TRY(convert_.condition(b));
  return Object(emitter_.builder_at(span).binary(op, left, right));
}

Result<Object> Arithmetic::fold(BinaryOp op, const Object& a, const Object& b, Span span) {
  if (a.is_literal() && b.is_literal()) {
    Result<Object> folded = fold_literals(op, a, b);
    if (!folded) return std::move(folded.error()).at(session_.sources.at(span));
    return folded;
  }
  for (const Object* side : {&a, &b}) {
    if (!side->is_literal() && !side->is_dynamic()) return convert_.mismatch(*side, "a number");
  }
  const Operand left = TRY(convert_.number(a));
  const Operand right = TRY(convert_.number(b));
  return Object(emitter_.builder_at(span).binary(op, left, right));
}

Result<bool> Arithmetic::equal(const Object& a, const Object& b) {
  const Budget::Level level = TRY(session_.budget.descend(a.span));
  for (const Object* side : {&a, &b}) {
    if (side->is<Imported>()) return convert_.mismatch(*side, "a constant to compare");
  }
  if (a.is<None>() || b.is<None>()) return a.is<None>() && b.is<None>();
  if (a.is_literal() && b.is_literal())
    return convert_.truth(TRY(fold(BinaryOp::EQ, a, b, a.span)));
  if (a.is<DType>() || b.is<DType>()) return TRY(convert_.dtype(a)) == TRY(convert_.dtype(b));
  for (const Object* side : {&a, &b}) {
    if (!side->is_literal() && !side->is<Text>() && !side->is<Sequence>()) {
      return convert_.mismatch(*side, "a constant to compare");
    }
  }
  if (a.is<Text>() && b.is<Text>()) return *a.as<Text>() == *b.as<Text>();
  if (!a.is<Sequence>() || !b.is<Sequence>() || items_of(a).size() != items_of(b).size())
    return false;
  for (std::size_t i = 0; i < items_of(a).size(); ++i) {
    if (!TRY(equal(items_of(a)[i], items_of(b)[i]))) return false;
  }
  return true;
}

Result<Object> Arithmetic::extend_layout(const Object& layout, const Object& more) {
  const TileLayout base = TRY(convert_.tile_layout(layout));
  std::vector<Iter> replica = base.replica().to_vector();
  NamedOperands offset;
  for (std::size_t i = 0; i < base.offset().size(); ++i) {
    offset.emplace_back(base.offset().keys()[i].value(), base.offset().values()[i]);
  }
  Builder& out = emitter_.builder();
  if (more.is<LayoutNode>()) {
    const TileLayout copies = TRY(convert_.tile_layout(more));
    if (!copies.shard().empty() || !copies.offset().empty())
      return convert_.mismatch(more, "a replica, `R[...]`");
    for (const Iter iter : copies.replica()) replica.push_back(iter);
  } else {
    const auto [amount, axis] = on_axis(more);
    const Operand added = TRY(convert_.operand(*amount));
    const std::optional<Expr> before = base.offset().find(axis);
    offset.emplace_back(axis, before ? out.binary(BinaryOp::Add, *before, added) : added);
  }
  TRY(session_.budget.charge(replica.size() + offset.size(), more.span));
  return Object(out.make<TileLayout>(base.shard(), replica, out.attrs(offset)));
}

}  // namespace flatir::ir::script
