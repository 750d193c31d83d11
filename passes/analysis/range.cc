#include <flatir/passes/range.h>

#include <algorithm>
#include <array>
#include <bit>
#include <numeric>

namespace flatir::passes {

using ir::BinaryOp;
using ir::Wide;
using enum ir::BinaryOp;

namespace {

/// Far beyond every type, and far enough below overflow that two can be added.
constexpr Wide kInfinity = Wide{1} << 100;
constexpr Range kAnything{-kInfinity, kInfinity};
constexpr std::int64_t kMaxModulus = std::int64_t{1} << 31;

Wide floor_div(Wide a, Wide b) { return (a / b) - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0); }
Wide floor_mod(Wide a, Wide b) { return a - (floor_div(a, b) * b); }

Wide multiply(Wide a, Wide b) {
  const auto size = [](Wide x) { return static_cast<double>(x < 0 ? -x : x); };
  if (size(a) * size(b) < static_cast<double>(kInfinity)) return a * b;
  return (a < 0) != (b < 0) ? -kInfinity : kInfinity;
}

/// value = remainder + k * modulus for some k. A constant has the modulus 0.
struct Congruence {
  Wide modulus;
  Wide remainder;
};

Congruence congruence(const Range& range) {
  if (!range.constant()) return {range.modulus, range.remainder};
  const bool small = -kMaxModulus <= range.min && range.min <= kMaxModulus;
  return small ? Congruence{0, range.min}
               : Congruence{kMaxModulus, floor_mod(range.min, kMaxModulus)};
}

/// Of numbers that congruences and their products give, all of which fit in 64 bits.
Wide gcd(Wide a, Wide b) {
  return std::gcd(static_cast<std::int64_t>(a), static_cast<std::int64_t>(b));
}

/// Pulls the bounds in to the nearest values that have the remainder.
Range with(Range range, Congruence known) {
  const Wide modulus = known.modulus > kMaxModulus || known.modulus == 0
                           ? gcd(known.modulus, kMaxModulus)
                           : known.modulus;
  if (modulus == 1 || range.constant()) return {range.min, range.max};
  const Range tight{range.min + floor_mod(known.remainder - range.min, modulus),
                    range.max - floor_mod(range.max - known.remainder, modulus),
                    static_cast<std::int64_t>(modulus),
                    static_cast<std::int64_t>(floor_mod(known.remainder, modulus))};
  return tight.min <= tight.max ? tight : Range{range.min, range.max};
}

/// For an operation that is monotonic in each operand.
template <class Operation>
Range corners(const Range& a, const Range& b, Operation operation) {
  const auto [low, high] = std::minmax({operation(a.min, b.min), operation(a.min, b.max),
                                        operation(a.max, b.min), operation(a.max, b.max)});
  return {low, high};
}

Range quotient(BinaryOp op, const Range& a, const Range& b) {
  if (b.min <= 0 && 0 <= b.max) {
    const Wide most = std::max(-a.min, a.max);
    return {a.min >= 0 && b.min == 0 ? 0 : -most, most};
  }
  const Range bounds = corners(a, b, [op](Wide x, Wide y) {
    return op == Div ? x / y : op == FloorDiv ? floor_div(x, y) : -floor_div(-x, y);
  });
  if (op != FloorDiv || !b.constant() || b.min < 0 || a.modulus % b.min != 0) return bounds;
  return with(bounds, {a.modulus / b.min, a.remainder / b.min});
}

Range remainder(BinaryOp op, const Range& a, const Range& b) {
  const Wide most = std::max<Wide>({-b.min, b.max, 1}) - 1;
  const bool truncates = op == Mod;
  Range bounds{(truncates ? a.min : b.min) < 0 ? -most : 0,
               (truncates ? a.max : b.max) > 0 ? most : 0};
  if (a.min >= 0 && b.min > 0) bounds.max = std::min(bounds.max, a.max);
  if (b.constant() && b.min != 0) {
    const Range whole = quotient(truncates ? Div : FloorDiv, a, b);
    if (whole.constant()) bounds = {a.min - (whole.min * b.min), a.max - (whole.min * b.min)};
  }
  const Congruence x = congruence(a);
  const Congruence y = congruence(b);
  return with(bounds, {gcd(x.modulus, gcd(y.modulus, y.remainder)), x.remainder});
}

Range bitwise(BinaryOp op, const Range& a, const Range& b) {
  if (a.constant() && b.constant()) {
    return Range::point(op == BitwiseAnd  ? a.min & b.min
                        : op == BitwiseOr ? a.min | b.min
                                          : a.min ^ b.min);
  }
  const auto [fewer, more] = std::minmax({a.alignment(kMaxModulus), b.alignment(kMaxModulus)});
  Range bounds = kAnything;
  if (op == BitwiseAnd && (a.min >= 0 || b.min >= 0)) {
    bounds = {0, std::min(a.min >= 0 ? a.max : kInfinity, b.min >= 0 ? b.max : kInfinity)};
  } else if (a.min >= 0 && b.min >= 0) {
    Wide ones = 0;
    while (ones < std::max(a.max, b.max)) ones = (2 * ones) + 1;
    bounds = {op == BitwiseOr ? std::max(a.min, b.min) : 0, ones};
  }
  return with(bounds, {op == BitwiseAnd ? more : fewer, 0});
}

Range truth(bool always, bool never) { return {always ? 1 : 0, never ? 0 : 1}; }

}  // namespace

bool Range::contains(Wide value) const {
  return min <= value && value <= max && floor_mod(value, modulus) == remainder;
}

std::optional<std::int64_t> Range::modulo(std::int64_t divisor) const {
  if (!constant() && modulus % divisor != 0) return std::nullopt;
  return static_cast<std::int64_t>(floor_mod(constant() ? min : remainder, divisor));
}

std::int64_t Range::alignment(std::int64_t limit) const {
  const auto bits = static_cast<std::uint64_t>(constant() ? min : modulus | remainder);
  return std::int64_t{1} << std::countr_zero(bits | static_cast<std::uint64_t>(limit));
}

Range Range::wrapped(ir::DType type) const {
  if (fits(type)) return *this;
  if (type.is_bool() || max >= kInfinity || min <= -kInfinity) {
    const Wide kept = Wide{1} << std::min(type.bits(), 8);
    return with(of(type), {constant() || type.is_bool() ? 1 : gcd(modulus, kept), remainder});
  }
  if (constant()) return point(ir::Value::from_integer(type, min).integer());
  return with(of(type), {gcd(modulus, Wide{1} << std::min(type.bits(), 31)), remainder});
}

Range Range::intersect(const Range& other) const {
  const Range both{std::max(min, other.min), std::min(max, other.max)};
  if (both.min > both.max) return other;
  const Range& finer = modulus >= other.modulus ? *this : other;
  return with(both, {finer.modulus, finer.remainder});
}

Range Range::unite(const Range& other) const {
  const Congruence x = congruence(*this);
  const Congruence y = congruence(other);
  return with({std::min(min, other.min), std::max(max, other.max)},
              {gcd(gcd(x.modulus, y.modulus), x.remainder - y.remainder), x.remainder});
}

Range apply(BinaryOp op, const Range& a, const Range& b) {
  const Congruence x = congruence(a);
  const Congruence y = congruence(b);
  switch (op) {
    case Add:
      return with({a.min + b.min, a.max + b.max},
                  {gcd(x.modulus, y.modulus), x.remainder + y.remainder});
    case Sub:
      return with({a.min - b.max, a.max - b.min},
                  {gcd(x.modulus, y.modulus), x.remainder - y.remainder});
    case Mul:
      return with(
          corners(a, b, multiply),
          {gcd(x.modulus * y.modulus, gcd(x.modulus * y.remainder, y.modulus * x.remainder)),
           x.remainder * y.remainder});
    case Div:
    case FloorDiv:
    case CeilDiv: return quotient(op, a, b);
    case Mod:
    case FloorMod: return remainder(op, a, b);
    case Min:
    case And: return a.unite(b).intersect({-kInfinity, std::min(a.max, b.max)});
    case Max:
    case Or: return a.unite(b).intersect({std::max(a.min, b.min), kInfinity});
    case LShift:
    case RShift: {
      const auto power = [](Wide shift) {
        return Wide{1} << static_cast<int>(std::clamp<Wide>(shift, 0, 63));
      };
      return apply(op == LShift ? Mul : FloorDiv, a, {power(b.min), power(b.max)});
    }
    case BitwiseAnd:
    case BitwiseOr:
    case BitwiseXor: return bitwise(op, a, b);
    case EQ:
    case NE: {
      const Range difference = apply(Sub, a, b);
      const bool equal = difference.constant() == 0;
      const bool unequal = !difference.contains(0);
      return op == EQ ? truth(equal, unequal) : truth(unequal, equal);
    }
    case LT: return truth(a.max < b.min, a.min >= b.max);
    case LE: return truth(a.max <= b.min, a.min > b.max);
    case GT: return apply(LT, b, a);
    case GE: return apply(LE, b, a);
  }
  return kAnything;
}

Range apply(BinaryOp op, const Range& a, const Range& b, ir::DType type) {
  const Range exact = apply(op, a, b);
  if (is_comparison(op) || exact.fits(type)) return exact;
  return type.is_signed() && op != LShift ? exact.intersect(Range::of(type)) : exact.wrapped(type);
}

bool may_fault(BinaryOp op, const Range& a, const Range& b, ir::DType type) {
  switch (op) {
    case LShift:
    case RShift: return b.min < 0 || b.max >= type.bits();
    case Mod:
    case FloorMod: return b.contains(0);
    case Div:
    case FloorDiv:
    case CeilDiv:
      return b.contains(0) || (b.contains(-1) && type.is_signed() && a.min <= min_of(type));
    case Add:
    case Sub:
    case Mul: return type.is_signed() && !apply(op, a, b).fits(type);
    default: return false;
  }
}

}  // namespace flatir::passes
