#include <flatir/codegen/cuda/scalars.h>
#include <flatir/support/strings.h>

#include <fmt/format.h>

#include <array>
#include <bit>
#include <cmath>

namespace flatir::codegen {

using namespace ir;
using enum BinaryOp;

namespace {

Text invocation(std::string_view function, const Text& a) {
  return call_text(function, std::array{a});
}
Text invocation(std::string_view function, const Text& a, const Text& b) {
  return call_text(function, std::array{a, b});
}

/// Bitwise operators and shifts put parentheses around every other operator, as a person would.
Text infix(std::string_view symbol, Precedence level, const Text& a, const Text& b) {
  const bool cautious = level == Precedence::Bitwise || level == Precedence::Shift;
  const auto tighter = static_cast<Precedence>(static_cast<int>(level) + 1);
  const Precedence left = cautious                          ? Precedence::Unary
                          : level == Precedence::Comparison ? Precedence::Sum
                                                            : level;
  const Precedence right = cautious                          ? Precedence::Unary
                           : level == Precedence::Comparison ? Precedence::Sum
                                                             : tighter;
  return {fmt::format("{} {} {}", a.within(left), symbol, b.within(right)), level};
}

/// The operator that C++ has for `op`, where it has one.
Text plain(BinaryOp op, const Text& a, const Text& b) {
  switch (op) {
    case Add: return infix("+", Precedence::Sum, a, b);
    case Sub: return infix("-", Precedence::Sum, a, b);
    case Mul: return infix("*", Precedence::Product, a, b);
    case Div:
    case FloorDiv:
    case CeilDiv: return infix("/", Precedence::Product, a, b);
    case Mod:
    case FloorMod: return infix("%", Precedence::Product, a, b);
    case Min: return invocation("min", a, b);
    case Max: return invocation("max", a, b);
    case LShift: return infix("<<", Precedence::Shift, a, b);
    case RShift: return infix(">>", Precedence::Shift, a, b);
    case BitwiseAnd: return infix("&", Precedence::Bitwise, a, b);
    case BitwiseOr: return infix("|", Precedence::Bitwise, a, b);
    case BitwiseXor: return infix("^", Precedence::Bitwise, a, b);
    case EQ: return infix("==", Precedence::Comparison, a, b);
    case NE: return infix("!=", Precedence::Comparison, a, b);
    case LT: return infix("<", Precedence::Comparison, a, b);
    case LE: return infix("<=", Precedence::Comparison, a, b);
    case GT: return infix(">", Precedence::Comparison, a, b);
    case GE: return infix(">=", Precedence::Comparison, a, b);
    case And: return infix("&&", Precedence::And, a, b);
    case Or: return infix("||", Precedence::Or, a, b);
  }
  return {};
}

Text integer_text(BinaryOp op, DType type, const Text& a, const Text& b) {
  const auto divisor =
      static_cast<std::uint64_t>(b.constant.value_or(0) > 0 ? b.constant.value_or(0) : 0);
  if (op == CeilDiv) return invocation("ceil_div", a, b);
  if (type.is_unsigned()) {
    // Two uint16 would be multiplied as ints, which can overflow.
    return plain(op, type == uint16 && (op == Mul || op == LShift) ? invocation("uint32_t", a) : a,
                 b);
  }
  if (op == FloorDiv && std::has_single_bit(divisor))
    return plain(RShift, a, {std::to_string(std::countr_zero(divisor))});
  if (op == FloorMod && std::has_single_bit(divisor)) {
    return plain(BitwiseAnd, a, constant_text(Value::from_bits(type, divisor - 1)));
  }
  if (op == FloorDiv) return invocation("floor_div", a, b);
  if (op == FloorMod) return invocation("floor_mod", a, b);
  if (op == Mod && divisor == 0) return invocation("trunc_mod", a, b);
  return plain(op, a, b);
}

Text signed_text(std::string code) {
  const bool negative = code.starts_with('-');
  return {std::move(code), negative ? Precedence::Unary : Precedence::Atom};
}

Text integer_constant(Value value) {
  const DType type = value.type;
  if (type.bits() > 64) return invocation(type_name(type), integer_constant({uint64, value.bits}));
  const std::string_view suffix = type == uint64   ? "UL"
                                  : type == int64  ? "L"
                                  : type == uint32 ? "u"
                                                   : "";
  // Large unsigned constants are masks and descriptors.
  if (type.is_unsigned() && value.bits > 0xFFFF)
    return {fmt::format("{:#x}{}", value.bits, suffix)};
  if (type.bits() < 32) return {fmt::format("{}({})", type_name(type), to_string(value))};
  if (type.is_signed() && value.integer() == min_of(type)) {
    return {fmt::format("{}{} - 1", value.integer() + 1, suffix), Precedence::Sum};
  }
  return signed_text(to_string(value) + std::string(suffix));
}

// An integer that is only for storage converts by way of a type that has arithmetic.

Text cast_from_storage(DType from, DType to, const Text& value) {
  if (from.bits() < 32) return cast_text(int32, to, invocation("int", value));
  if (to.is_bool()) return invocation("bool", value);
  const std::string wide = value.within(Precedence::Atom);
  if (to.is_integer()) return cast_text(uint64, to, {wide + ".low"});
  return cast_text(float64, to, {fmt::format("{}.to_double({})", wide, to != float64)});
}

Text cast_to_storage(DType from, DType to, const Text& value) {
  const DType by = to.bits() < 32     ? int32
                   : from.is_float()  ? float64
                   : from.is_signed() ? int64
                                      : uint64;
  Text converted = cast_text(from, by, value);
  if (from.is_float() && by.is_integer()) {
    converted = invocation("max", invocation("min", converted, {fmt::to_string(max_of(to))}),
                           {fmt::to_string(min_of(to))});
  }
  return invocation(type_name(to), converted);
}

}  // namespace

bool is_narrow_float(DType type) { return type.is_float() && type.bits() < 32; }

Text call_text(std::string_view function, std::span<const Text> args) {
  return {fmt::format("{}({})", function, comma_list(args, &Text::code))};
}

Text constant_text(Value value) {
  const DType type = value.type;
  if (!type.is_float()) {
    Text text = type.is_bool() ? Text{value.bits != 0 ? "true" : "false"} : integer_constant(value);
    text.constant = value.integer();
    return text;
  }
  if (!std::isfinite(value.to_double())) {
    return {fmt::format("bit_cast<{}>(uint{}_t({:#x}))", type_name(type), type.bits(), value.bits)};
  }
  if (is_narrow_float(type))
    return invocation(type_name(type), constant_text(cast(value, float32)));
  return signed_text(to_string(value) + (type == float32 ? "f" : ""));
}

Text binary_text(BinaryOp op, DType operands, const Text& a, const Text& b) {
  if (operands.is_float()) {
    if (op == Min || op == Max) return invocation(op == Min ? "minimum" : "maximum", a, b);
    if (is_narrow_float(operands) && is_comparison(op))
      return plain(op, invocation("float", a), invocation("float", b));
    return plain(op, a, b);
  }
  const Text result = integer_text(op, operands, a, b);
  const bool promoted = operands.bits() < 32 && !is_comparison(op) && op != And && op != Or;
  return promoted ? invocation(type_name(operands), result) : result;
}

Text unary_text(DType type, const Text& a) {
  const Text result{(type.is_bool() ? '!' : '~') + a.within(Precedence::Unary), Precedence::Unary};
  return type.is_integer() && type.bits() < 32 ? invocation(type_name(type), result) : result;
}

Text cast_text(DType from, DType to, const Text& value) {
  if (from == to) return value;
  if (is_narrow_float(from)) return cast_text(float32, to, invocation("float", value));
  if (!from.has_arithmetic()) return cast_from_storage(from, to, value);
  if (to.is_integer() && !to.has_arithmetic()) return cast_to_storage(from, to, value);
  if (from.is_float() && to.is_integer())
    return invocation(fmt::format("saturate_to<{}>", type_name(to)), value);
  if (!is_narrow_float(to) || from == float32) return invocation(type_name(to), value);
  return invocation(type_name(to), invocation(from.bits() < 32 ? "float" : "round_to_odd", value));
}

Text conditional_text(const Text& condition, const Text& a, const Text& b) {
  return {fmt::format("{} ? {} : {}", condition.within(Precedence::Or), a.within(Precedence::Or),
                      b.code),
          Precedence::Conditional};
}

}  // namespace flatir::codegen
