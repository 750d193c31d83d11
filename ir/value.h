#pragma once

// The one scalar evaluator. The constant folder and the host interpreter both compute with it.

#include <flatir/ir/dtype.h>
#include <flatir/support/result.h>

#include <cstdint>
#include <string>

namespace flatir::ir {

enum class BinaryOp : std::uint8_t {
  Add,
  Sub,
  Mul,
  Div,
  Mod,
  FloorDiv,
  FloorMod,
  CeilDiv,
  Min,
  Max,
  LShift,
  RShift,
  BitwiseAnd,
  BitwiseOr,
  BitwiseXor,
  EQ,
  NE,
  LT,
  LE,
  GT,
  GE,
  And,
  Or,
};

enum class UnaryOp : std::uint8_t { Not, BitwiseNot };

/// The node's name in a tree dump, such as "FloorDiv".
[[nodiscard]] std::string_view to_string(BinaryOp op);
[[nodiscard]] std::string_view to_string(UnaryOp op);
[[nodiscard]] constexpr bool is_comparison(BinaryOp op) {
  return BinaryOp::EQ <= op && op <= BinaryOp::GE;
}
/// Whether the operation is defined on operands of this type.
[[nodiscard]] bool accepts(BinaryOp op, DType operands);

/// Holds every int64 and every uint64, and the sum of any two.
__extension__ using Wide = __int128;

/// For uint128, only as much as `Wide` holds.
[[nodiscard]] constexpr Wide max_of(DType integer) {
  if (integer.is_bool()) return 1;
  if (integer.bits() > 64) return (Wide{INT64_MAX} << 64) | UINT64_MAX;
  return UINT64_MAX >> (64 - integer.bits() + (integer.is_signed() ? 1 : 0));
}
[[nodiscard]] constexpr Wide min_of(DType integer) {
  return integer.is_signed() ? -max_of(integer) - 1 : 0;
}
[[nodiscard]] inline bool fits(Wide value, DType integer) {
  return min_of(integer) <= value && value <= max_of(integer);
}

/// One number. Integers are extended to 64 bits by their sign; floats keep their own format.
struct Value {
  DType type;
  std::uint64_t bits = 0;
  /// The upper half of a uint128, and else 0.
  std::uint64_t high_bits = 0;

  /// Keeps the low bits that `type` has room for.
  static Value from_bits(DType type, std::uint64_t bits);
  /// Converts as a Cast does.
  static Value from_integer(DType type, Wide value);
  static Value from_double(DType type, double value);
  static Value from_bool(bool value) { return {boolean, value ? 1U : 0U}; }

  /// Of an integer or a bool. A uint128 from 2^127 up comes out negative, with the right bits.
  [[nodiscard]] Wide integer() const {
    return type.is_signed() ? Wide{static_cast<std::int64_t>(bits)}
                            : (Wide{static_cast<std::int64_t>(high_bits)} << 64) | bits;
  }
  /// Exact for floats.
  [[nodiscard]] double to_double() const;

  /// The same type and bits.
  friend bool operator==(const Value&, const Value&) = default;
};

/// Fails on a fault of the program: signed overflow, division by zero or a shift out of range.
Result<Value> evaluate(BinaryOp op, Value a, Value b);
[[nodiscard]] Value evaluate(UnaryOp op, Value a);
/// Integers wrap. Float to integer truncates and saturates, and NaN gives 0. Floats of 8 bits or
/// fewer saturate.
[[nodiscard]] Value cast(Value value, DType type);
/// a * b + c, rounded once.
[[nodiscard]] Value fused_multiply_add(Value a, Value b, Value c);

/// As Python writes it; a float takes the fewest digits that give its bits back.
[[nodiscard]] std::string to_string(Value value);

}  // namespace flatir::ir
