#pragma once

#include <cstdint>

namespace flatir {

/// A binary floating-point format no wider than float32.
struct FloatFormat {
  int exponent_bits;
  int fraction_bits;
  /// Without infinities the top exponent holds numbers, and only the all-ones pattern is NaN.
  bool has_infinity = true;
  /// Without NaN either, every pattern is a number.
  bool has_nan = true;
};

inline constexpr FloatFormat kFloat32{8, 23};
inline constexpr FloatFormat kFloat16{5, 10};
inline constexpr FloatFormat kBFloat16{8, 7};
inline constexpr FloatFormat kFloat8E5M2{5, 2};
inline constexpr FloatFormat kFloat8E4M3{4, 3, false};

/// What becomes of an infinity, or of a number that rounds past the largest finite one.
enum class Overflow : std::uint8_t {
  /// Infinity, or NaN in a format that has none.
  Infinite,
  /// The largest finite number of the same sign.
  Saturate,
};

/// Rounds once, to nearest with ties to even. A NaN becomes the quiet NaN of its sign. In a
/// format that has none, it becomes the largest number, and `Overflow::Saturate` is required.
[[nodiscard]] std::uint32_t encode(double value, FloatFormat format,
                                   Overflow overflow = Overflow::Infinite);

/// Exact, since a double holds every value of a narrower format.
[[nodiscard]] double decode(std::uint32_t bits, FloatFormat format);

}  // namespace flatir
