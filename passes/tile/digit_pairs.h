#pragma once

// Internal: two layouts of one shape, side by side. A copy instruction is a set of digits that move
// in a fixed way through both; the digits that are left count the instructions.

#include <flatir/passes/tile/tile.h>

namespace flatir::passes {

/// A distance along one axis of a layout.
struct Stride {
  std::int64_t stride;
  std::string axis{ir::axis::kMemory};

  [[nodiscard]] Stride operator*(std::int64_t times) const { return {stride * times, axis}; }
  friend bool operator==(const Stride&, const Stride&) = default;
};

/// One digit of an index, and how far a step of it moves in each layout.
struct DigitPair {
  std::int64_t extent;
  Stride first;
  Stride second;
  /// The index that it is a digit of, and what a step adds to that.
  std::size_t dimension;
  std::int64_t weight;
};

class DigitPairs {
 public:
  /// Refuses layouts that cut an index at places of which neither is a multiple of the other.
  static Result<DigitPairs> of(const SliceLayout& first, const SliceLayout& second);

  /// Removes the digits that make `extent` equal steps, which is a power of two. If some are
  /// missing, returns false and may have removed the others.
  [[nodiscard]] bool take(std::int64_t extent, const Stride& first, const Stride& second);
  /// Removes the digits of the longest run of equal steps, and returns them, lowest first.
  std::vector<DigitPair> take_run(const Stride& first, const Stride& second);
  /// The step in the second layout that goes with this one in the first.
  [[nodiscard]] std::optional<Stride> partner_of(const Stride& first) const;

  [[nodiscard]] std::span<const DigitPair> rest() const { return digits_; }

 private:
  std::optional<DigitPair> remove(const Stride& first, const Stride& second);

  /// Each has the extent 2, or an odd one.
  std::vector<DigitPair> digits_;
};

/// How many values these digits have together.
[[nodiscard]] std::int64_t count_of(std::span<const DigitPair> digits);

/// How far the number `index`, written in these digits, moves in the second layout.
[[nodiscard]] std::int64_t distance_in_second(std::span<const DigitPair> digits,
                                              std::int64_t index);

/// `point`, moved by the number `index` written in these digits, of which the first is the lowest.
[[nodiscard]] Point advance(Point point, std::span<const DigitPair> digits, std::int64_t index);

}  // namespace flatir::passes
