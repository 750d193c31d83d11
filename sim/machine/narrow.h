#pragma once

#include <flatir/sim/machine/lanes.h>
#include <flatir/support/narrow_float.h>

#include <algorithm>
#include <bit>
#include <limits>

// Conversions between double and the narrower formats. The compiler folds constants with
// `encode` and `decode`; these share no code with them, so each checks the other.
namespace flatir::sim {

enum class Rounding : u8 { Nearest, Zero, Down, Up, NearestAway };

constexpr int bias_of(FloatFormat format) { return (1 << (format.exponent_bits - 1)) - 1; }
constexpr u32 sign_bit_of(FloatFormat format) {
  return 1U << (format.exponent_bits + format.fraction_bits);
}
/// The NaN that NVIDIA's hardware produces. In a format without NaN, it is the largest number.
constexpr u32 nan_of(FloatFormat format) { return sign_bit_of(format) - 1; }
constexpr u32 largest_of(FloatFormat format) {
  if (!format.has_nan) return nan_of(format);
  return nan_of(format) - (format.has_infinity ? 1U << format.fraction_bits : 1U);
}

inline double widen(u32 bits, FloatFormat format) {
  const u32 magnitude = bits & nan_of(format);
  const u32 field = magnitude >> format.fraction_bits;
  double value = 0;
  if (magnitude <= largest_of(format)) {
    const u32 exponent = std::max(field, 1U);
    const u32 significand = magnitude - ((exponent - 1) << format.fraction_bits);
    const u64 unit = exponent + 1023 - bias_of(format) - format.fraction_bits;
    value = significand * std::bit_cast<double>(unit << 52);
  } else if (format.has_infinity && magnitude == largest_of(format) + 1) {
    value = std::numeric_limits<double>::infinity();
  } else {
    value = std::numeric_limits<double>::quiet_NaN();
  }
  const u64 sign = (bits & sign_bit_of(format)) != 0 ? u64{1} << 63 : 0;
  return std::bit_cast<double>(std::bit_cast<u64>(value) | sign);
}

inline u32 narrow(double value, FloatFormat format, Rounding rounding = Rounding::Nearest,
                  Overflow overflow = Overflow::Infinite) {
  if (value != value) return nan_of(format);
  const u64 bits = std::bit_cast<u64>(value);
  const bool negative = bits >> 63 != 0;
  const auto field = static_cast<int>(bit_field(bits, 52, 11));
  const u64 significand = (bits & ((u64{1} << 52) - 1)) | (field != 0 ? u64{1} << 52 : 0);
  const int exponent = field - 1023 + bias_of(format);
  const int dropped = std::min(52 - format.fraction_bits + std::max(1 - exponent, 0), 62);
  const u64 half = u64{1} << (dropped - 1);

  u64 increment = 0;
  if (rounding == Rounding::Nearest) increment = half - 1 + (significand >> dropped & 1);
  if (rounding == Rounding::NearestAway) increment = half;
  if (rounding == (negative ? Rounding::Down : Rounding::Up)) increment = 2 * half - 1;
  u64 magnitude = ((significand + increment) >> dropped) +
                  (static_cast<u64>(std::max(exponent - 1, 0)) << format.fraction_bits);
  if (magnitude > largest_of(format)) {
    const bool stays_finite = overflow == Overflow::Saturate || (increment == 0 && field != 2047);
    magnitude = largest_of(format) + (stays_finite ? 0 : 1);
  }
  return static_cast<u32>(magnitude) | (negative ? sign_bit_of(format) : 0);
}

/// A subnormal becomes the zero of its sign.
constexpr u32 flush_subnormal(u32 bits, FloatFormat format) {
  return (bits & nan_of(format)) >> format.fraction_bits == 0 ? bits & sign_bit_of(format) : bits;
}

}  // namespace flatir::sim
