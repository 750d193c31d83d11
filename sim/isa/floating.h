#pragma once

#include <flatir/sim/isa/decoder.h>
#include <flatir/sim/machine/narrow.h>

#include <cmath>

namespace flatir::sim {

inline constexpr std::string_view kFloatTypes = "f32 f64 f16 f16x2 bf16 bf16x2 f32x2";

/// Any arithmetic instruction whose type is among `kFloatTypes`.
void decode_floating(Decoder& decoder);

/// For "rn", "rzi" and the like. Without a modifier, to nearest.
Rounding rounding_named(std::string_view modifier);

/// Runs an instruction that is made of the host's arithmetic under another rounding mode.
void set_rounding(Instruction& instruction, Rounding rounding);

/// Emits a copy of a float32 register with its subnormals flushed to zero.
Reg flushed(Decoder& decoder, Reg source);

/// Emits one element of a register of halves as float32.
Reg widened(Decoder& decoder, Reg source, const Type& type, u32 element = 0, bool flushes = false);

/// `.sat`: clamps to [0, 1], and NaN gives 0.
template <class T>
T saturate(T value) {
  return value > 1 ? 1 : value > 0 ? value : 0;
}

/// `min`, or with both operands and the result negated, `max`.
template <class T>
T minimum(T a, T b, bool nan_wins) {
  if (std::isnan(a)) return nan_wins ? a : b;
  if (std::isnan(b)) return nan_wins ? b : a;
  return a < b || (a == b && std::signbit(a)) ? a : b;
}

/// `a * b + c` for narrow operands, such that rounding it again rounds only once.
double fused_for_narrowing(double a, double b, double c);

}  // namespace flatir::sim
