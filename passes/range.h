#pragma once

#include <flatir/ir/value.h>

#include <optional>

namespace flatir::passes {

/// What is known of an integer: it lies from `min` to `max`, and is `remainder` modulo `modulus`.
struct Range {
  ir::Wide min;
  ir::Wide max;
  std::int64_t modulus = 1;
  std::int64_t remainder = 0;

  static Range point(ir::Wide value) { return {value, value}; }
  /// Every value of an integer type or bool.
  static Range of(ir::DType type) { return {min_of(type), max_of(type)}; }

  [[nodiscard]] std::optional<ir::Wide> constant() const {
    return min == max ? std::optional(min) : std::nullopt;
  }
  [[nodiscard]] bool contains(ir::Wide value) const;
  [[nodiscard]] bool fits(ir::DType type) const {
    return min_of(type) <= min && max <= max_of(type);
  }
  /// The remainder of every value, if they all have the same.
  [[nodiscard]] std::optional<std::int64_t> modulo(std::int64_t divisor) const;
  /// The largest power of two, up to `limit`, that divides every value.
  [[nodiscard]] std::int64_t alignment(std::int64_t limit) const;

  /// After wrapping around in `type`.
  [[nodiscard]] Range wrapped(ir::DType type) const;
  /// For a value that is known to be in both. If none can be, the code is never reached.
  [[nodiscard]] Range intersect(const Range& other) const;
  /// For a value that is in either.
  [[nodiscard]] Range unite(const Range& other) const;
};

/// The results of an operation on unbounded integers, leaving out operands on which it faults.
[[nodiscard]] Range apply(ir::BinaryOp op, const Range& a, const Range& b);
/// The results of the same in `type`, where unsigned values wrap and signed ones do not overflow.
[[nodiscard]] Range apply(ir::BinaryOp op, const Range& a, const Range& b, ir::DType type);
/// Whether the operation could fault in `type`.
[[nodiscard]] bool may_fault(ir::BinaryOp op, const Range& a, const Range& b, ir::DType type);

}  // namespace flatir::passes
