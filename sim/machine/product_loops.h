#pragma once

#include <flatir/sim/machine/narrow.h>
#include <flatir/sim/machine/tensor_core.h>
#include <flatir/sim/machine/vectors.h>

// What the tensor cores' vector loops share.
namespace flatir::sim {

/// `multiply` for floats whose products are aligned one by one.
void multiply_aligned(const Product& product, const Operand& a, const Operand& b,
                      std::span<Strip* const> d, Simd simd);
/// `multiply` for integers and packed 4-bit floats, whose products are summed exactly.
void multiply_exact(const Product& product, const Operand& a, const Operand& b,
                    std::span<Strip* const> d, Simd simd);

/// Below that of any term.
inline constexpr s32 kLowestExponent = -300;

/// The bits of a float32 that has only so many fraction bits.
constexpr u32 result_mask(u32 fraction_bits) {
  return ~0U << (kFloat32.fraction_bits - fraction_bits);
}

/// The steps that take an operand apart.
template <u32 Bytes>
struct OperandVectors : Vectors<Bytes> {
  using V = Vectors<Bytes>;
  using typename V::Floats;
  using typename V::Ints;
  using typename V::Words;

  /// Turns 16 rows into a strip for each word.
  [[gnu::always_inline]] static void transpose(const OperandRow* rows, Strip* strips) {
    Words words[kRowWords * V::kParts];
    V::load(rows, words);
    V::unzip(words);
    V::unzip(words);
    V::unzip(words);
    V::store(words, strips);
  }

  /// Moves the value bits of each word's element number `index` to its top, and clears the rest.
  [[gnu::always_inline]] static void isolate(const Words& words, u32 index,
                                             const Encoding& encoding, Words& out) {
    const u32 end = index * encoding.room + encoding.low + encoding.bits;
    out = words << (32 - end) & ~0U << (32 - encoding.bits);
  }

  /// The values of finite floats that lie in the top bits of each word.
  [[gnu::always_inline]] static void widen(const Words& bits, FloatFormat format, Floats& out) {
    if (format.exponent_bits == kFloat32.exponent_bits) {
      out = Floats(bits);
      return;
    }
    const int point = 31 - format.exponent_bits;
    const u32 rebias = 127 - bias_of(format);
    const Ints magnitude = Ints(bits & 0x7FFFFFFF);
    const Floats subnormal = __builtin_convertvector(magnitude, Floats) *
                             std::bit_cast<float>((rebias + 1 - point) << 23);
    const Words normal = Words(magnitude >> (point - 23)) + (rebias << 23);
    out = Floats((magnitude < 1 << point ? Words(subnormal) : normal) | (bits ^ Words(magnitude)));
  }
};

}  // namespace flatir::sim
