#include <flatir/sim/machine/narrow.h>
#include <flatir/sim/machine/tensor_core.h>

#include <algorithm>
#include <cmath>
#include <cstring>

namespace flatir::sim {
namespace {

constexpr u32 kRowWords = std::tuple_size_v<OperandRow>;
constexpr u32 kTensorFloatMask = 0xFFFFE000;

/// A number, and the exponent that its encoding has. Subnormals keep the smallest normal one.
struct Factor {
  double value;
  int exponent;
};

Factor factor(u32 bits, FloatFormat format) {
  const auto field = static_cast<int>(bit_field(bits, format.fraction_bits, format.exponent_bits));
  return {widen(bits, format), std::max(field, 1) - bias_of(format)};
}

Factor factor(u32 word, u32 half, Element element) {
  switch (element) {
    case Element::Float16: return factor(bit_field(word, 16 * half, 16), kFloat16);
    case Element::BFloat16: return factor(bit_field(word, 16 * half, 16), kBFloat16);
    case Element::TensorFloat32: return factor(half == 0 ? word & kTensorFloatMask : 0, kFloat32);
  }
  return {};
}

u32 add_block(const Product& product, const u32* a, const u32* b, u32 c) {
  std::array<Factor, 2 * kRowWords + 1> storage{factor(c, kFloat32)};
  const std::span terms(storage.data(), 2 * product.adder.block_words + 1);
  for (u32 k = 0; k + 1 < terms.size(); ++k) {
    const Factor x = factor(a[k / 2], k % 2, product.element);
    const Factor y = factor(b[k / 2], k % 2, product.element);
    terms[k + 1] = {(product.negate ? -x.value : x.value) * y.value, x.exponent + y.exponent};
  }
  int top = -300;
  for (const Factor& term : terms) {
    if (term.value != 0) top = std::max(top, term.exponent);
  }
  const double scale = std::ldexp(1.0, product.adder.fraction_bits - top);
  double sum = 0;
  for (const Factor& term : terms) sum += std::trunc(term.value * scale);
  sum /= scale;
  // Truncation stops at the largest finite number, but the hardware overflows.
  return narrow(sum, kFloat32, std::abs(sum) >= 0x1p128 ? Rounding::Nearest : Rounding::Zero);
}

// The vector loop works in float32, which is exact while exponents are moderate. Anything else
// gets an exponent that sends the whole sum to `add_block`, and zeros get one that never wins.
constexpr s32 kBias = 127;
constexpr s32 kModerateFactor = 50;
constexpr s32 kModerateSum = 100;
constexpr s32 kWildExponent = 4000;
constexpr s32 kZeroExponent = -1000;

/// An operand's words, taken apart. Two 16-bit exponents share a word, as their numbers did.
template <u32 Words>
struct Unpacked {
  alignas(64) std::array<float, Words> low;
  alignas(64) std::array<float, Words> high;
  alignas(64) std::array<s32, Words> exponents;
};

template <class T, u32 Bytes>
struct Vector {
  using Type [[gnu::vector_size(Bytes)]] = T;
};

/// The loop, in the compiler's generic vectors of `Bytes` bytes. It is inlined into one function
/// for each instruction set, and passes vectors by reference so that their ABI never matters.
template <u32 Bytes>
struct Vectorized {
  static constexpr u32 kWidth = Bytes / 4;
  using Ints = typename Vector<s32, Bytes>::Type;
  using Words = typename Vector<u32, Bytes>::Type;
  using Shorts = typename Vector<s16, Bytes>::Type;
  using Floats = typename Vector<float, Bytes>::Type;

  /// Takes apart numbers that lie in the top bits of each word.
  [[gnu::always_inline]] static void split(const Words& bits, Element element, float* values,
                                           Ints& exponent) {
    Words single = bits;
    const Words magnitude = bits & 0x7FFFFFFF;
    if (element == Element::Float16) {
      const Ints field = Ints(magnitude >> 26);
      const Floats subnormal = __builtin_convertvector(Ints(magnitude), Floats) * 0x1p-40F;
      single =
          (field == 0 ? Words(subnormal) : (magnitude >> 3) + (112U << 23)) | (bits ^ magnitude);
      exponent = field == 31 ? kWildExponent : (field == 0 ? 1 : field) - 15;
    } else {
      exponent = Ints(magnitude >> 23) - 127;
      exponent = Words(exponent + kModerateFactor) > 2 * kModerateFactor ? kWildExponent : exponent;
    }
    exponent = magnitude == 0 ? kZeroExponent : exponent;
    std::memcpy(values, &single, Bytes);
  }

  template <u32 Count>
  [[gnu::always_inline]] static void unpack(const void* words, u32 count, Element element,
                                            bool negate, s32 bias, Unpacked<Count>& out) {
    const bool paired = element != Element::TensorFloat32;
    const u32 sign = negate ? 0x80000000 : 0;
    for (u32 at = 0; at < count; at += kWidth) {
      Words word;
      std::memcpy(&word, static_cast<const u32*>(words) + at, Bytes);
      Ints low;
      Ints high;
      split((paired ? word << 16 : word & kTensorFloatMask) ^ sign, element, &out.low[at], low);
      split((word & (paired ? 0xFFFF0000 : 0)) ^ sign, element, &out.high[at], high);
      const Words both = (Words(low + bias) & 0xFFFF) | Words(high + bias) << 16;
      std::memcpy(&out.exponents[at], &both, Bytes);
    }
  }

  using Left = Unpacked<kRowWords * kStripRows>;
  using Right = Unpacked<kRowWords * kMaxOperandRows>;

  /// What decides whether the results so far are exact.
  struct Extremes {
    Ints top{};
    /// Doubled to drop the sign, and less one so that zero does not count.
    Words least_c = ~Words{};
    Words sum{};

    [[nodiscard]] [[gnu::always_inline]] bool are_moderate() const {
      // A sum can overflow by only its accumulator's share, and so wraps to one that is as large.
      constexpr u32 kLargestSum = (1U << 31) - (1U << 27);
      bool moderate = true;
      for (u32 lane = 0; lane < kWidth; ++lane) {
        moderate &= (top[lane] <= kBias + kModerateSum) & (sum[lane] <= kLargestSum) &
                    (least_c[lane] >= (kBias - kModerateSum) << 24);
      }
      return moderate;
    }
  };

  /// The vectors of a strip go through each step together, and share what is loaded of B.
  static constexpr u32 kParts = kStripRows / kWidth;

  /// Adds one block to a strip. `a` has the rows of each word side by side, and biased exponents.
  template <u32 BlockWords>
  [[gnu::always_inline]] static void add(const Left& a, std::size_t a_at, const Right& b,
                                         std::size_t b_at, s32 fraction_bits, Words (&c)[kParts],
                                         Extremes& seen) {
    // The largest exponent among the even products, and among the odd ones.
    Shorts pair_top[kParts];
    for (Shorts& top : pair_top) top = Shorts{} + s16{kBias - kModerateSum};
#pragma GCC unroll 8
    for (std::size_t word = 0; word < BlockWords; ++word) {
#pragma GCC unroll 4
      for (u32 part = 0; part < kParts; ++part) {
        Shorts exponents;
        std::memcpy(&exponents, &a.exponents[a_at + word * kStripRows + part * kWidth], Bytes);
        exponents += Shorts(Ints{} + b.exponents[b_at + word]);
        pair_top[part] = exponents > pair_top[part] ? exponents : pair_top[part];
      }
    }

    // The power of two that makes the last kept bit a unit, so that conversion truncates a term.
    Floats scale[kParts];
    Words sum[kParts];
#pragma GCC unroll 4
    for (u32 part = 0; part < kParts; ++part) {
      const auto moved_up = Shorts(Words(pair_top[part]) << 16);
      Ints top = Ints(moved_up > pair_top[part] ? moved_up : pair_top[part]) >> 16;
      const Words doubled = c[part] + c[part];
      top = top > Ints(doubled >> 24) ? top : Ints(doubled >> 24);
      seen.top = top > seen.top ? top : seen.top;
      seen.least_c = doubled - 1 < seen.least_c ? doubled - 1 : seen.least_c;
      scale[part] = Floats(Words(2 * kBias + fraction_bits - top) << 23);
      sum[part] = Words(__builtin_convertvector(Floats(c[part]) * scale[part], Ints));
    }

#pragma GCC unroll 16
    for (std::size_t k = 0; k < 2 * BlockWords; ++k) {
      const float* const left = (k % 2 == 0 ? a.low : a.high).data() + a_at + k / 2 * kStripRows;
      const float right = (k % 2 == 0 ? b.low : b.high)[b_at + k / 2];
#pragma GCC unroll 4
      for (u32 part = 0; part < kParts; ++part) {
        Floats values;
        std::memcpy(&values, left + part * kWidth, Bytes);
        sum[part] += Words(__builtin_convertvector(values * right * scale[part], Ints));
      }
    }

#pragma GCC unroll 4
    for (u32 part = 0; part < kParts; ++part) {
      const Words size = Ints(sum[part]) < 0 ? -sum[part] : sum[part];
      seen.sum = size > seen.sum ? size : seen.sum;
      // With the first bit that does not fit cleared, rounding to nearest truncates.
      const Floats truncated = __builtin_convertvector(Ints(size & ~(size >> 24)), Floats);
      const Words inverse = (2 * kBias << 23) - Words(scale[part]);
      c[part] = Words(truncated * Floats(inverse | (sum[part] & 0x80000000)));
    }
  }

  /// Returns whether any result is not exact.
  template <u32 BlockWords>
  [[gnu::always_inline]] static bool multiply_strip(const Product& product, const Left& a,
                                                    const Right& b, std::size_t first, u32 columns,
                                                    const Strip* in, Strip* out) {
    const u32 kept = product.accumulate ? ~0U : 0U;
    const s32 fraction_bits = product.adder.fraction_bits;
    Extremes seen;
    for (u32 column = 0; column < columns; ++column) {
      Words c[kParts];
#pragma GCC unroll 4
      for (u32 part = 0; part < kParts; ++part) {
        std::memcpy(&c[part], &in[column][part * kWidth], Bytes);
        c[part] &= kept;
      }
      for (u32 word = 0; word < kRowWords; word += BlockWords) {
        add<BlockWords>(a, word * kStripRows, b, (first + column) * kRowWords + word, fraction_bits,
                        c, seen);
      }
#pragma GCC unroll 4
      for (u32 part = 0; part < kParts; ++part)
        std::memcpy(&out[column][part * kWidth], &c[part], Bytes);
    }
    return !seen.are_moderate();
  }

  [[gnu::always_inline]] static void multiply(const Product& product, std::span<const OperandRow> a,
                                              std::span<const OperandRow> b,
                                              std::span<Strip* const> d) {
    constexpr u32 kBatch = 32;
    const auto columns = static_cast<u32>(b.size());
    Right right;
    unpack(b.data(), columns * kRowWords, product.element, false, 0, right);
    for (u32 strip = 0; strip < d.size(); ++strip) {
      const OperandRow* rows = &a[std::size_t{strip} * kStripRows];
      std::array<u32, std::size_t{kRowWords} * kStripRows> transposed;
      for (std::size_t row = 0; row < kStripRows; ++row) {
#pragma GCC unroll 8
        for (std::size_t word = 0; word < kRowWords; ++word)
          transposed[word * kStripRows + row] = rows[row][word];
      }
      Left left;
      unpack(transposed.data(), transposed.size(), product.element, product.negate, kBias, left);
      for (u32 first = 0; first < columns; first += kBatch) {
        const u32 count = std::min(kBatch, columns - first);
        Strip* const c = d[strip] + first;
        std::array<Strip, kBatch> sums;
        const bool wild =
            product.adder.block_words == 8
                ? multiply_strip<8>(product, left, right, first, count, c, sums.data())
                : multiply_strip<4>(product, left, right, first, count, c, sums.data());
        for (u32 column = 0; wild && column < count; ++column) {
          for (u32 row = 0; row < kStripRows; ++row) {
            sums[column][row] = dot(product, rows[row], b[first + column], c[column][row]);
          }
        }
        std::copy_n(sums.data(), count, c);
      }
    }
  }
};

FLATIR_AVX2 void multiply_avx2(const Product& product, std::span<const OperandRow> a,
                               std::span<const OperandRow> b, std::span<Strip* const> d) {
  Vectorized<32>::multiply(product, a, b, d);
}

FLATIR_AVX512 void multiply_avx512(const Product& product, std::span<const OperandRow> a,
                                   std::span<const OperandRow> b, std::span<Strip* const> d) {
  Vectorized<64>::multiply(product, a, b, d);
}

}  // namespace

u32 dot(const Product& product, const OperandRow& a, const OperandRow& b, u32 c) {
  if (!product.accumulate) c = 0;
  for (u32 word = 0; word < kRowWords; word += product.adder.block_words) {
    c = add_block(product, &a[word], &b[word], c);
  }
  return c;
}

void multiply(const Product& product, std::span<const OperandRow> a, std::span<const OperandRow> b,
              std::span<Strip* const> d, Simd simd) {
  if (simd == Simd::Avx512) return multiply_avx512(product, a, b, d);
  if (simd == Simd::Avx2) return multiply_avx2(product, a, b, d);
  Vectorized<16>::multiply(product, a, b, d);
}

}  // namespace flatir::sim
