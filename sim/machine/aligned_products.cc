#include <flatir/sim/machine/product_loops.h>

#include <algorithm>

// The loop works in float32, which is exact while exponents are moderate. Anything else gets an
// exponent that sends its row to `dot`, and zeros get one that never wins.
namespace flatir::sim {
namespace {

constexpr s32 kBias = 127;
constexpr s32 kModerateFactor = 50;
constexpr s32 kModerateSum = 100;
constexpr s32 kWildExponent = 4000;
constexpr s32 kZeroExponent = -1000;
constexpr u32 kSign = 0x80000000;

/// Sixteen words of an operand, taken apart: one word of 16 rows of A, or two whole rows of B.
/// Two 16-bit exponents share a word.
template <u32 PerWord>
struct alignas(64) Unpacked {
  static constexpr u32 kPairs = (PerWord + 1) / 2;

  float values[PerWord][kStripRows];
  s32 exponents[kPairs][kStripRows];
};

template <u32 Bytes, u32 PerWord>
struct AlignedLoop {
  using V = Vectors<Bytes>;
  using Ints = typename V::Ints;
  using Words = typename V::Words;
  using Floats = typename V::Floats;
  using Shorts = typename Vector<s16, Bytes>::Type;
  using Pieces = Unpacked<PerWord>;
  static constexpr u32 kWidth = V::kWidth;
  static constexpr u32 kParts = V::kParts;

  /// Takes apart numbers that lie in the top bits of each word.
  [[gnu::always_inline]] static void split(const Words& bits, FloatFormat format, Floats& value,
                                           Ints& exponent) {
    V::widen(bits, format, value);
    const int point = 31 - format.exponent_bits;
    const Ints magnitude = Ints(bits & ~kSign);
    const Ints field = magnitude >> point;
    if (format.exponent_bits == kFloat32.exponent_bits) {
      exponent = field - kBias;
      exponent = Words(exponent + kModerateFactor) > 2 * kModerateFactor ? kWildExponent : exponent;
    } else {
      const auto largest = static_cast<s32>(largest_of(format) << (point - format.fraction_bits));
      exponent = magnitude > largest ? kWildExponent : (field > 1 ? field : 1) - bias_of(format);
    }
    exponent = magnitude == 0 ? kZeroExponent : exponent;
  }

  /// Multiplies by the power of two in the low byte of each word.
  [[gnu::always_inline]] static void scale_by(const Words& scales, Floats& value, Ints& exponent) {
    const Words field = scales & 0xFF;
    const Ints scaled = exponent + Ints(field) - kBias;
    const Ints checked =
        Words(scaled + kModerateFactor) > 2 * kModerateFactor ? kWildExponent : scaled;
    const Ints kept = exponent == kZeroExponent ? kZeroExponent : checked;
    const Ints floor = field == 0xFF ? Ints{} + kWildExponent : kZeroExponent;
    exponent = kept > floor ? kept : floor;
    value *= Floats(field << 23);
  }

  /// `scales` has one for each word, or is null.
  [[gnu::always_inline]] static void unpack(const void* words, const u32* scales,
                                            const Encoding& encoding, u32 sign, s32 bias,
                                            Pieces& out) {
    for (u32 at = 0; at < kStripRows; at += kWidth) {
      Words word;
      std::memcpy(&word, static_cast<const std::byte*>(words) + at * sizeof(u32), Bytes);
      Ints exponents[2 * Pieces::kPairs]{};
#pragma GCC unroll 4
      for (u32 index = 0; index < PerWord; ++index) {
        Words bits;
        Floats value;
        V::isolate(word, index, encoding, bits);
        split(bits ^ sign, encoding.format, value, exponents[index]);
        if (PerWord == 4 && scales != nullptr) {
          std::memcpy(&bits, scales + at, Bytes);
          scale_by(bits, value, exponents[index]);
        }
        std::memcpy(&out.values[index][at], &value, Bytes);
      }
      if (PerWord == 1) exponents[1] = exponents[0];
#pragma GCC unroll 2
      for (u32 pair = 0; pair < Pieces::kPairs; ++pair) {
        const Words both = (Words(exponents[2 * pair] + bias) & 0xFFFF) |
                           Words(exponents[2 * pair + 1] + bias) << 16;
        std::memcpy(&out.exponents[pair][at], &both, Bytes);
      }
    }
  }

  /// What decides whether the results so far are exact.
  struct Extremes {
    Ints top{};
    /// Doubled to drop the sign, and less one so that zero does not count.
    Words least_c = ~Words{};
    /// In the sign bit.
    Words overflowed{};

    /// A bit for each row of a strip that may be wrong.
    [[nodiscard]] [[gnu::always_inline]] u32 wild_rows() const {
      const Words wild = Words(kBias + kModerateSum - top) | overflowed |
                         ((least_c >> 24) - (kBias - kModerateSum));
      u32 any = 0;
      for (u32 lane = 0; lane < kWidth; ++lane) any |= wild[lane];
      if ((any & kSign) == 0) return 0;
      u32 rows = 0;
      for (u32 row = 0; row < kStripRows; ++row) rows |= wild[row % kWidth] >> 31 << row;
      return rows;
    }
  };

  /// `size` times the power of two `unit`, rounded to the nearest float16.
  [[gnu::always_inline]] static void round_to_half(const Words& size, const Floats& unit,
                                                   Words& out) {
    // Bits that a float32 cannot hold are gathered into one, so that there is only one rounding.
    const Words sticky = (size | ((size & 0x7F) + 0x7F)) & ~0x7FU;
    const Floats value =
        __builtin_convertvector(Ints(size >> 24 != 0 ? sticky : size), Floats) * unit;
    const Words bits = Words(value);
    const Words normal = (bits + (bits >> 13 & 1) + (0xFFF - (112U << 23))) >> 13;
    const Words subnormal = Words(value + 0.5F) - std::bit_cast<u32>(0.5F);
    out = bits < 113U << 23 ? subnormal : normal;
    out = out < 0x7C00 ? out : 0x7C00;
  }

  /// What is the same for every block of a product.
  struct Format {
    s32 fraction_bits;
    u32 result_mask;
    bool is_half;
  };

  /// Adds one block to a strip, whose vectors go through each step together and share what is
  /// loaded of B. `a` has biased exponents, and the block starts at word `b_at` of `b`.
  template <u32 BlockWords>
  [[gnu::always_inline]] static void add(const Pieces* a, const Pieces& b, std::size_t b_at,
                                         Format format, Words (&c)[kParts], Extremes& seen) {
    // The largest exponent among the even products, and among the odd ones.
    Shorts pair_top[kParts];
    for (Shorts& top : pair_top) top = Shorts{} + s16{kBias - kModerateSum};
#pragma GCC unroll 16
    for (std::size_t at = 0; at < BlockWords * Pieces::kPairs; ++at) {
      const std::size_t word = at / Pieces::kPairs;
      const std::size_t pair = at % Pieces::kPairs;
#pragma GCC unroll 4
      for (u32 part = 0; part < kParts; ++part) {
        Shorts exponents;
        std::memcpy(&exponents, &a[word].exponents[pair][part * kWidth], Bytes);
        exponents += Shorts(Ints{} + b.exponents[pair][b_at + word]);
        pair_top[part] = exponents > pair_top[part] ? exponents : pair_top[part];
      }
    }

    // The power of two that makes the last kept bit a unit, so that conversion truncates a term.
    Floats scale[kParts];
    // Sixteen products of bytes and the accumulator cannot overflow 32 bits, but 32 can.
    Words sums[2][kParts]{};
#pragma GCC unroll 4
    for (u32 part = 0; part < kParts; ++part) {
      const auto moved_up = Shorts(Words(pair_top[part]) << 16);
      Ints top = Ints(moved_up > pair_top[part] ? moved_up : pair_top[part]) >> 16;
      Floats before = Floats(c[part]);
      Ints exponent;
      if (format.is_half) [[unlikely]] {
        split(c[part] << 16, kFloat16, before, exponent);
        exponent += kBias;
      } else {
        const Words doubled = c[part] + c[part];
        exponent = Ints(doubled >> 24);
        seen.least_c = doubled - 1 < seen.least_c ? doubled - 1 : seen.least_c;
      }
      top = top > exponent ? top : exponent;
      seen.top = top > seen.top ? top : seen.top;
      scale[part] = Floats(Words(2 * kBias + format.fraction_bits - top) << 23);
      sums[0][part] = Words(__builtin_convertvector(before * scale[part], Ints));
    }

#pragma GCC unroll 32
    for (std::size_t k = 0; k < BlockWords * PerWord; ++k) {
      const float right = b.values[k % PerWord][b_at + k / PerWord];
#pragma GCC unroll 4
      for (u32 part = 0; part < kParts; ++part) {
        Floats left;
        std::memcpy(&left, &a[k / PerWord].values[k % PerWord][part * kWidth], Bytes);
        sums[k / 16][part] += Words(__builtin_convertvector(left * right * scale[part], Ints));
      }
    }

#pragma GCC unroll 4
    for (u32 part = 0; part < kParts; ++part) {
      const Words sum = sums[0][part] + sums[1][part];
      const Words size = Ints(sum) < 0 ? -sum : sum;
      if (BlockWords * PerWord > 16) {
        seen.overflowed |= ((sums[0][part] ^ sum) & (sums[1][part] ^ sum)) | size;
      } else {
        // A sum can overflow by only its accumulator's share, and so wraps to one that is as large.
        seen.overflowed |= size + (1U << 27);
      }
      const Words unit = (2 * kBias << 23) - Words(scale[part]);
      if (format.is_half) [[unlikely]] {
        round_to_half(size, Floats(unit), c[part]);
        c[part] |= c[part] == 0 ? 0 : sum >> 31 << 15;
      } else {
        // With the first bit that does not fit cleared, rounding to nearest truncates.
        const Floats truncated = __builtin_convertvector(Ints(size & ~(size >> 24)), Floats);
        c[part] = Words(truncated * Floats(unit | (sum & kSign)));
        if (PerWord == 4) c[part] &= format.result_mask;
      }
    }
  }

  /// Returns the rows whose results may not be exact.
  template <u32 BlockWords>
  [[gnu::always_inline]] static u32 multiply_strip(const Product& product, const Pieces* a,
                                                   const Pieces* b, u32 columns, const Strip* in,
                                                   Strip* out) {
    const u32 kept = product.accumulate ? ~0U : 0U;
    const Format format{product.adder.fraction_bits, result_mask(product.adder.result_bits),
                        product.accumulator == Accumulator::Float16};
    Extremes seen;
    for (std::size_t column = 0; column < columns; ++column) {
      Words c[kParts];
#pragma GCC unroll 4
      for (u32 part = 0; part < kParts; ++part) {
        std::memcpy(&c[part], &in[column][part * kWidth], Bytes);
        c[part] &= kept;
      }
      for (std::size_t word = 0; word < kRowWords; word += BlockWords)
        add<BlockWords>(a + word, b[column / 2], column % 2 * kRowWords + word, format, c, seen);
#pragma GCC unroll 4
      for (u32 part = 0; part < kParts; ++part)
        std::memcpy(&out[column][part * kWidth], &c[part], Bytes);
    }
    return seen.wild_rows();
  }

  [[gnu::always_inline]] static void multiply(const Product& product, const Operand& a,
                                              const Operand& b, std::span<Strip* const> d) {
    constexpr u32 kBatch = 32;
    const bool is_scaled = product.scaling.count != 0;
    const auto columns = static_cast<u32>(b.rows.size());
    const Encoding a_encoding = encoding_of(product.a);
    const Encoding b_encoding = encoding_of(product.b);
    Pieces right[kMaxOperandRows / 2];
    for (u32 row = 0; row < columns; row += 2) {
      Strip scales;
      for (u32 at = 0; is_scaled && at < kStripRows; ++at)
        scales[at] = b.scales[row + at / kRowWords];
      unpack(&b.rows[row], is_scaled ? scales.data() : nullptr, b_encoding, 0, 0, right[row / 2]);
    }
    for (u32 top = 0; top < d.size() * kStripRows; top += kStripRows) {
      Strip words[kRowWords];
      V::transpose(&a.rows[top], words);
      Pieces left[kRowWords];
      for (u32 word = 0; word < kRowWords; ++word) {
        unpack(&words[word], is_scaled ? &a.scales[top] : nullptr, a_encoding,
               product.negate ? kSign : 0, kBias, left[word]);
      }
      for (u32 first = 0; first < columns; first += kBatch) {
        const u32 count = std::min(kBatch, columns - first);
        Strip* const c = d[top / kStripRows] + first;
        Strip sums[kBatch];
        const u32 wild = product.adder.block_words == 8
                             ? multiply_strip<8>(product, left, &right[first / 2], count, c, sums)
                             : multiply_strip<4>(product, left, &right[first / 2], count, c, sums);
        for (const u32 row : Each(wild)) {
          for (u32 at = 0; at < count; ++at) {
            sums[at][row] =
                dot(product, a.rows[top + row], b.rows[first + at], c[at][row],
                    is_scaled ? a.scales[top + row] : 0, is_scaled ? b.scales[first + at] : 0);
          }
        }
        std::copy_n(sums, count, c);
      }
    }
  }
};

template <u32 Bytes>
using WordLoop = AlignedLoop<Bytes, 1>;
template <u32 Bytes>
using HalfLoop = AlignedLoop<Bytes, 2>;
template <u32 Bytes>
using ByteLoop = AlignedLoop<Bytes, 4>;

}  // namespace

void multiply_aligned(const Product& product, const Operand& a, const Operand& b,
                      std::span<Strip* const> d, Simd simd) {
  switch (encoding_of(product.a).room) {
    case 32: return run_loop<WordLoop>(product, a, b, d, simd);
    case 16: return run_loop<HalfLoop>(product, a, b, d, simd);
    default: return run_loop<ByteLoop>(product, a, b, d, simd);
  }
}

}  // namespace flatir::sim
