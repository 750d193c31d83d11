#include <flatir/support/narrow_float.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

namespace flatir {
namespace {

constexpr int kDoubleFractionBits = 52;
constexpr int kDoubleBias = 1023;

int bias(FloatFormat format) { return (1 << (format.exponent_bits - 1)) - 1; }
std::uint32_t sign_bit(FloatFormat format) {
  return 1U << (format.exponent_bits + format.fraction_bits);
}
/// The first magnitude above the finite ones: infinity, or else NaN.
std::uint32_t first_special(FloatFormat format) {
  if (!format.has_nan) return sign_bit(format);
  return sign_bit(format) - (format.has_infinity ? 1U << format.fraction_bits : 1U);
}

}  // namespace

std::uint32_t encode(double value, FloatFormat format, Overflow overflow) {
  const std::uint32_t sign = std::signbit(value) ? sign_bit(format) : 0;
  if (std::isnan(value) && !format.has_nan) return sign_bit(format) - 1;
  if (std::isnan(value)) return sign | first_special(format) | (1U << (format.fraction_bits - 1));

  const auto bits = std::bit_cast<std::uint64_t>(std::fabs(value));
  const int exponent = static_cast<int>(bits >> kDoubleFractionBits) - kDoubleBias + bias(format);
  const int dropped = kDoubleFractionBits - format.fraction_bits + std::max(1 - exponent, 0);
  if (dropped > kDoubleFractionBits + 1) return sign;

  constexpr std::uint64_t kLeadingOne = 1ULL << kDoubleFractionBits;
  const std::uint64_t significand = (bits % kLeadingOne) | kLeadingOne;
  const std::uint64_t odd = (significand >> dropped) & 1;
  const std::uint64_t rounded = (significand + (1ULL << (dropped - 1)) - 1 + odd) >> dropped;
  // The leading one, and any carry out of the fraction, add into the exponent field.
  const std::uint64_t magnitude =
      (static_cast<std::uint64_t>(std::max(exponent - 1, 0)) << format.fraction_bits) + rounded;
  const std::uint64_t ceiling = first_special(format) - (overflow == Overflow::Saturate ? 1 : 0);
  return sign | static_cast<std::uint32_t>(std::min(magnitude, ceiling));
}

double decode(std::uint32_t bits, FloatFormat format) {
  const double sign = (bits & sign_bit(format)) != 0 ? -1.0 : 1.0;
  const std::uint32_t magnitude = bits & (sign_bit(format) - 1);
  if (magnitude >= first_special(format)) {
    using Limits = std::numeric_limits<double>;
    const bool infinite = format.has_infinity && magnitude == first_special(format);
    return std::copysign(infinite ? Limits::infinity() : Limits::quiet_NaN(), sign);
  }
  const int exponent = std::max(static_cast<int>(magnitude >> format.fraction_bits), 1);
  const std::uint32_t significand = magnitude - ((exponent - 1) << format.fraction_bits);
  const std::uint64_t scale = exponent - bias(format) - format.fraction_bits + kDoubleBias;
  return sign * significand * std::bit_cast<double>(scale << kDoubleFractionBits);
}

}  // namespace flatir
