#include <flatir/sim/machine/product_loops.h>

#include <algorithm>
#include <cmath>

// Integers and 4-bit floats are so short that a float32 holds any sum of their products exactly.
namespace flatir::sim {
namespace {

template <u32 Bytes, u32 PerWord>
struct ExactLoop {
  using V = OperandVectors<Bytes>;
  using Ints = typename V::Ints;
  using Words = typename V::Words;
  using Floats = typename V::Floats;
  static constexpr u32 kWidth = V::kWidth;
  static constexpr u32 kGroupWords = kRowWords / kGroups;

  /// The elements of sixteen words: one word of 16 rows of A, or two whole rows of B.
  struct alignas(64) Values {
    float of[PerWord][kStripRows];
  };

  /// For each quarter of K and each row of a strip.
  template <class T>
  struct alignas(64) ByGroup {
    T of[kGroups][kStripRows];
  };

  [[gnu::always_inline]] static void unpack(const void* words, const Encoding& encoding, float sign,
                                            Values& out) {
    for (u32 at = 0; at < kStripRows; at += kWidth) {
      Words word;
      std::memcpy(&word, static_cast<const std::byte*>(words) + at * sizeof(u32), Bytes);
      for (u32 index = 0; index < PerWord; ++index) {
        Words bits;
        Floats value;
        V::isolate(word, index, encoding, bits);
        if (encoding.is_integer()) {
          const u32 below = 32 - encoding.bits;
          const Ints number = encoding.is_signed() ? Ints(bits) >> below : Ints(bits >> below);
          value = __builtin_convertvector(number, Floats);
        } else {
          V::widen(bits, encoding.format, value);
        }
        value *= sign;
        std::memcpy(&out.of[index][at], &value, Bytes);
      }
    }
  }

  /// The row of B starts at word `b_at` of `b`.
  [[gnu::always_inline]] static void sum_groups(const Values* a, const Values& b, std::size_t b_at,
                                                ByGroup<float>& out) {
    for (u32 at = 0; at < kStripRows; at += kWidth) {
      Floats sums[kRowWords]{};
      FLATIR_UNROLL(64)
      for (u32 k = 0; k < PerWord * kRowWords; ++k) {
        const u32 word = k % kRowWords;
        Floats left;
        std::memcpy(&left, &a[word].of[k / kRowWords][at], Bytes);
        sums[word] += left * b.of[k / kRowWords][b_at + word];
      }
      FLATIR_UNROLL(4)
      for (u32 group = 0; group < kGroups; ++group) {
        const Floats sum = sums[kGroupWords * group] + sums[kGroupWords * group + 1];
        std::memcpy(&out.of[group][at], &sum, Bytes);
      }
    }
  }

  [[gnu::always_inline]] static void add_integers(const ByGroup<float>& sums, bool saturates,
                                                  Strip& c) {
#pragma omp simd
    for (u32 row = 0; row < kStripRows; ++row) {
      const auto added = static_cast<u32>(
          static_cast<s32>(sums.of[0][row] + sums.of[1][row] + sums.of[2][row] + sums.of[3][row]));
      const u32 sum = c[row] + added;
      const u32 overflows = ((c[row] ^ sum) & (added ^ sum)) >> 31 & u32{saturates};
      c[row] = overflows != 0 ? INT32_MAX + (added >> 31) : sum;
    }
  }

  /// The scale factors of a strip of A. One that is zero has an exponent that never wins.
  struct Scales {
    ByGroup<double> values;
    ByGroup<s32> exponents;
  };

  static Factor scale_of(BlockScaling scaling, u32 scales, u32 group) {
    const Factor factor = scale_factor(scaling, scales, group);
    return {factor.value, factor.value == 0 ? 2 * kLowestExponent : factor.exponent};
  }

  [[gnu::always_inline]] static double power_of_two(s32 exponent) {
    return std::bit_cast<double>(static_cast<u64>(s64{exponent} + 1023) << 52);
  }

  /// A double holds every term and the aligned sum exactly, and carries infinities and NaN.
  [[gnu::always_inline]] static void add_scaled(const ByGroup<float>& sums, const Scales& a,
                                                const Factor* b, Strip& c) {
#pragma omp simd
    for (u32 row = 0; row < kStripRows; ++row) {
      const s32 field = std::max(static_cast<s32>(c[row] >> 23 & 0xFF), 1);
      s32 top = c[row] << 1 == 0 ? kLowestExponent : field - 127;
      FLATIR_UNROLL(4)
      for (u32 group = 0; group < kGroups; ++group) {
        const s32 exponent = a.exponents.of[group][row] + b[group].exponent;
        top = exponent > top ? exponent : top;
      }
      const double scale = power_of_two(kGroupedFractionBits - top);
      double sum = std::trunc(std::bit_cast<float>(c[row]) * scale);
      FLATIR_UNROLL(4)
      for (u32 group = 0; group < kGroups; ++group)
        sum += std::trunc(sums.of[group][row] * a.values.of[group][row] * b[group].value * scale);
      // Truncates to a multiple of the smallest float32, and then to 24 bits.
      const double units = std::trunc(sum * power_of_two(top - kGroupedFractionBits + 149));
      const auto cut = std::bit_cast<double>(std::bit_cast<u64>(units) & ~u64{0} << 29);
      const float result = static_cast<float>(cut * 0x1p-149) + 0.0F;
      c[row] = result == result ? std::bit_cast<u32>(result) : nan_of(kFloat32);
    }
  }

  [[gnu::always_inline]] static void run(const Product& product, const Operand& a, const Operand& b,
                                         std::span<Strip* const> d) {
    const bool is_scaled = PerWord == 8 && product.scaling.count != 0;
    const bool saturates = product.accumulator == Accumulator::SaturatingInt32;
    const std::size_t columns = b.rows.size();
    Values right[kMaxOperandRows / 2];
    for (std::size_t row = 0; row < columns; row += 2)
      unpack(&b.rows[row], encoding_of(product.b), 1, right[row / 2]);
    Factor right_scales[kMaxOperandRows * kGroups];
    for (u32 at = 0; is_scaled && at < columns * kGroups; ++at)
      right_scales[at] = scale_of(product.scaling, b.scales[at / kGroups], at % kGroups);

    for (std::size_t top = 0; top < d.size() * kStripRows; top += kStripRows) {
      Strip words[kRowWords];
      V::transpose(&a.rows[top], words);
      Values left[kRowWords];
      for (u32 word = 0; word < kRowWords; ++word)
        unpack(&words[word], encoding_of(product.a), product.negate ? -1 : 1, left[word]);
      Scales left_scales;
      for (u32 at = 0; is_scaled && at < kStripRows * kGroups; ++at) {
        const Factor factor = scale_of(product.scaling, a.scales[top + at / kGroups], at % kGroups);
        left_scales.values.of[at % kGroups][at / kGroups] = factor.value;
        left_scales.exponents.of[at % kGroups][at / kGroups] = factor.exponent;
      }
      for (std::size_t column = 0; column < columns; ++column) {
        Strip& c = d[top / kStripRows][column];
        if (!product.accumulate) c = {};
        ByGroup<float> sums;
        sum_groups(left, right[column / 2], column % 2 * kRowWords, sums);
        if (is_scaled) {
          add_scaled(sums, left_scales, &right_scales[column * kGroups], c);
        } else {
          add_integers(sums, saturates, c);
        }
      }
    }
  }
};

template <u32 Bytes>
using ExactByteLoop = ExactLoop<Bytes, 4>;
template <u32 Bytes>
using ExactNibbleLoop = ExactLoop<Bytes, 8>;

}  // namespace

void multiply_exact(const Product& product, const Operand& a, const Operand& b,
                    std::span<Strip* const> d, Simd simd) {
  if (encoding_of(product.a).room == 8) return run_loop<ExactByteLoop>(simd, product, a, b, d);
  run_loop<ExactNibbleLoop>(simd, product, a, b, d);
}

}  // namespace flatir::sim
