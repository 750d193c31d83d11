#include <flatir/ir/value.h>
#include <flatir/support/narrow_float.h>

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cmath>

namespace flatir::ir {
namespace {

__extension__ using UnsignedWide = unsigned __int128;

FloatFormat format_of(const ScalarInfo& type) {
  return {type.exponent_bits, type.fraction_bits(),
          type.specials == ScalarInfo::Specials::NanAndInfinity,
          type.specials != ScalarInfo::Specials::None};
}

/// A float that is all exponent keeps its highest code for NaN.
int nan_code(const ScalarInfo& type) { return (1 << type.bits) - 1; }
int bias_of(const ScalarInfo& type) { return nan_code(type) / 2; }

/// The code of the power of two nearest to the magnitude. Ties go up, and the ends saturate.
std::uint64_t encode_power_of_two(double value, const ScalarInfo& type) {
  if (std::isnan(value)) return nan_code(type);
  const double limit = std::ldexp(1, bias_of(type));
  int exponent = 0;
  const double fraction = std::frexp(std::clamp(std::fabs(value), 1 / limit, limit), &exponent);
  return exponent - (fraction < 0.75 ? 1 : 0) + bias_of(type);
}

Value from_unsigned(DType type, UnsignedWide value) {
  if (!type.is_float()) return Value::from_integer(type, static_cast<Wide>(value));
  if (type == float64) return Value::from_double(type, static_cast<double>(value));
  // Rounds to odd at a double's 53 bits, so that rounding again gives the right result.
  int dropped = 0;
  for (; value >> 53 != 0; ++dropped) value = (value >> 1) | (value & 1);
  return Value::from_double(type, std::ldexp(static_cast<double>(value), dropped));
}

/// Of the two doubles around `nearest + error`, the odd one. Rounding that again to a narrower
/// format gives what rounding the exact number would have.
double round_to_odd(double nearest, double error) {
  const bool odd = (std::bit_cast<std::uint64_t>(nearest) & 1) != 0;
  if (error == 0 || odd || !std::isfinite(nearest)) return nearest;
  return std::nextafter(nearest, error > 0 ? HUGE_VAL : -HUGE_VAL);
}

template <class Number>
bool compare(BinaryOp op, Number a, Number b) {
  switch (op) {
    case BinaryOp::EQ: return a == b;
    case BinaryOp::NE: return a != b;
    case BinaryOp::LT: return a < b;
    case BinaryOp::LE: return a <= b;
    case BinaryOp::GT: return a > b;
    default: return a >= b;
  }
}

/// A double has more than twice the digits of any narrower float, so rounding twice is harmless.
Value float_arithmetic(BinaryOp op, Value a, Value b) {
  const double x = a.to_double();
  const double y = b.to_double();
  switch (op) {
    case BinaryOp::Add: return Value::from_double(a.type, x + y);
    case BinaryOp::Sub: return Value::from_double(a.type, x - y);
    case BinaryOp::Mul: return Value::from_double(a.type, x * y);
    case BinaryOp::Div: return Value::from_double(a.type, x / y);
    case BinaryOp::Min:
    case BinaryOp::Max: {
      if (std::isnan(x) || std::isnan(y)) return std::isnan(x) ? b : a;
      const bool less = x < y || (x == y && std::signbit(x));
      return less == (op == BinaryOp::Min) ? a : b;
    }
    default: return Value::from_bool(compare(op, x, y));
  }
}

Wide divide(BinaryOp op, Wide a, Wide b) {
  const Wide quotient = a / b;
  const Wide remainder = a % b;
  const bool below = remainder != 0 && (remainder < 0) != (b < 0);
  switch (op) {
    case BinaryOp::Div: return quotient;
    case BinaryOp::Mod: return remainder;
    case BinaryOp::FloorDiv: return below ? quotient - 1 : quotient;
    case BinaryOp::FloorMod: return below ? remainder + b : remainder;
    default: return remainder != 0 && !below ? quotient + 1 : quotient;
  }
}

Result<Wide> integer_arithmetic(BinaryOp op, Value a, Value b) {
  const Wide x = a.integer();
  const Wide y = b.integer();
  switch (op) {
    case BinaryOp::Add: return x + y;
    case BinaryOp::Sub: return x - y;
    case BinaryOp::Mul: return a.type.is_signed() ? x * y : Wide{a.bits * b.bits};
    case BinaryOp::Min: return std::min(x, y);
    case BinaryOp::Max: return std::max(x, y);
    case BinaryOp::And:
    case BinaryOp::BitwiseAnd: return x & y;
    case BinaryOp::Or:
    case BinaryOp::BitwiseOr: return x | y;
    case BinaryOp::BitwiseXor: return x ^ y;
    case BinaryOp::LShift:
    case BinaryOp::RShift:
      if (y < 0 || y >= a.type.bits()) {
        return error(Code::Fault, "cannot shift {} by {} bits", to_string(a.type), to_string(b));
      }
      // A left shift moves bits: those that leave the type are dropped, whatever its sign.
      return op == BinaryOp::RShift ? x >> y : Value::from_bits(a.type, a.bits << y).integer();
    default:
      if (y == 0) return error(Code::Fault, "division of {} by zero", to_string(a));
      return divide(op, x, y);
  }
}

}  // namespace

std::string_view to_string(BinaryOp op) {
  constexpr auto kNames = std::to_array<std::string_view>(
      {"Add", "Sub", "Mul",    "Div",    "Mod",        "FloorDiv",  "FloorMod",   "CeilDiv",
       "Min", "Max", "LShift", "RShift", "BitwiseAnd", "BitwiseOr", "BitwiseXor", "EQ",
       "NE",  "LT",  "LE",     "GT",     "GE",         "And",       "Or"});
  return kNames[static_cast<std::size_t>(op)];
}

std::string_view to_string(UnaryOp op) { return op == UnaryOp::Not ? "Not" : "BitwiseNot"; }

bool accepts(BinaryOp op, DType operands) {
  if (!operands.has_arithmetic()) return false;
  switch (op) {
    case BinaryOp::Add:
    case BinaryOp::Sub:
    case BinaryOp::Mul:
    case BinaryOp::Div:
    case BinaryOp::Min:
    case BinaryOp::Max: return operands.is_integer() || operands.is_float();
    case BinaryOp::BitwiseAnd:
    case BinaryOp::BitwiseOr:
    case BinaryOp::BitwiseXor: return operands.is_integer() || operands.is_bool();
    case BinaryOp::And:
    case BinaryOp::Or: return operands.is_bool();
    default: return is_comparison(op) || operands.is_integer();
  }
}

Value Value::from_bits(DType type, std::uint64_t bits) {
  const int unused = std::max(64 - type.bits(), 0);
  if (type.is_bool()) return from_bool((bits << unused) != 0);
  if (!type.is_signed()) return {type, bits << unused >> unused};
  return {type, static_cast<std::uint64_t>(static_cast<std::int64_t>(bits << unused) >> unused)};
}

Value Value::from_integer(DType type, Wide value) {
  if (type.is_bool()) return from_bool(value != 0);
  const auto low = static_cast<std::uint64_t>(value);
  if (type.bits() > 64) return {type, low, static_cast<std::uint64_t>(value >> 64)};
  if (type.is_integer()) return from_bits(type, low);
  const auto nearest = static_cast<double>(value);
  const auto error = static_cast<double>(value - static_cast<Wide>(nearest));
  return from_double(type, type == float64 ? nearest : round_to_odd(nearest, error));
}

Value Value::from_double(DType type, double value) {
  if (type.is_bool()) return from_bool(value != 0);
  if (type.bits() > 64) {
    if (value >= 0x1p128) return from_integer(type, -1);
    return from_unsigned(type, value > 0 ? static_cast<UnsignedWide>(value) : 0);
  }
  if (type.is_integer()) {
    const Wide whole = std::isnan(value) ? 0 : static_cast<Wide>(std::clamp(value, -1e20, 1e20));
    return from_integer(type, std::clamp(whole, min_of(type), max_of(type)));
  }
  if (type == float64) return {type, std::bit_cast<std::uint64_t>(value)};
  if (!type.info().has_sign_bit()) return {type, encode_power_of_two(value, type.info())};
  const Overflow overflow = type.bits() <= 8 ? Overflow::Saturate : Overflow::Infinite;
  return {type, encode(value, format_of(type.info()), overflow)};
}

double Value::to_double() const {
  if (type.is_unsigned()) return static_cast<double>(static_cast<UnsignedWide>(integer()));
  if (!type.is_float()) return static_cast<double>(integer());
  if (type == float64) return std::bit_cast<double>(bits);
  const ScalarInfo& info = type.info();
  if (info.has_sign_bit()) return decode(static_cast<std::uint32_t>(bits), format_of(info));
  const auto code = static_cast<int>(bits);
  return code == nan_code(info) ? std::nan("") : std::ldexp(1, code - bias_of(info));
}

Result<Value> evaluate(BinaryOp op, Value a, Value b) {
  if (a.type.is_float()) return float_arithmetic(op, a, b);
  if (is_comparison(op)) return Value::from_bool(compare(op, a.integer(), b.integer()));
  const Wide exact = TRY(integer_arithmetic(op, a, b));
  if (a.type.is_signed() && !fits(exact, a.type)) {
    return error(Code::Fault, "{}({}, {}) overflows {}", to_string(op), to_string(a), to_string(b),
                 to_string(a.type));
  }
  return Value::from_integer(a.type, exact);
}

Value evaluate(UnaryOp /*op*/, Value a) {
  return a.type.is_bool() ? Value::from_bool(a.bits == 0) : Value::from_bits(a.type, ~a.bits);
}

Value cast(Value value, DType type) {
  if (value.type == type) return value;
  if (value.high_bits != 0) return from_unsigned(type, static_cast<UnsignedWide>(value.integer()));
  return value.type.is_float() ? Value::from_double(type, value.to_double())
                               : Value::from_integer(type, value.integer());
}

Value fused_multiply_add(Value a, Value b, Value c) {
  const double addend = c.to_double();
  if (a.type == float64) {
    return Value::from_double(float64, std::fma(a.to_double(), b.to_double(), addend));
  }
  // The product is exact in a double, and Knuth's two-sum recovers what the sum loses.
  const double product = a.to_double() * b.to_double();
  const double sum = product + addend;
  const double addend_part = sum - product;
  const double error = (product - (sum - addend_part)) + (addend - addend_part);
  return Value::from_double(a.type, round_to_odd(sum, error));
}

std::string to_string(Value value) {
  if (value.type.is_bool()) return value.bits != 0 ? "True" : "False";
  if (value.type.is_signed()) return std::to_string(static_cast<std::int64_t>(value.bits));
  if (value.type.is_unsigned())
    return fmt::format("{}", static_cast<UnsignedWide>(value.integer()));

  double shown = value.to_double();
  if (std::isnan(shown)) return "nan";
  // Whole numbers stay as they are, so that float16's 65504 does not show as 65500.
  // A storage type has so few values that fewer digits would mislead: 0.25 would show as 0.2.
  if (value.type != float64 && value.type.has_arithmetic() &&
      (shown != std::trunc(shown) || std::fabs(shown) >= 1e16)) {
    for (int digits = 1; digits <= 9; ++digits) {
      const std::string text = fmt::format("{:.{}g}", shown, digits);
      double shorter = 0;
      std::from_chars(text.data(), text.data() + text.size(), shorter);
      if (Value::from_double(value.type, shorter) != value) continue;
      shown = shorter;
      break;
    }
  }
  std::string text = fmt::format("{}", shown);
  return text.find_first_of(".ei") == std::string::npos ? text + ".0" : text;
}

}  // namespace flatir::ir
