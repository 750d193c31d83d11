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
  using V = OperandVectors<Bytes>;
  using Ints = typename V::Ints;
  using Words = typename V::Words;
  using Floats = typename V::Floats;
  using Shorts = typename V::Shorts;
  using Halves = typename V::Halves;
  using Pieces = Unpacked<PerWord>;
  static constexpr u32 kWidth = V::kWidth;
  static constexpr u32 kParts = V::kParts;

  /// The exponents of numbers that lie in the top bits of each half of a word, plus `bias`.
  [[gnu::always_inline]] static void read_exponents(const Words& pairs, FloatFormat format,
                                                    s16 bias, Shorts& out) {
    const int point = 15 - format.exponent_bits;
    const bool is_wide = format.exponent_bits == kFloat32.exponent_bits;
    const auto least = static_cast<u16>(is_wide ? (kBias - kModerateFactor) << point : 0);
    const auto range =
        static_cast<u16>(is_wide ? 2 * kModerateFactor << point
                                 : largest_of(format) << (point - format.fraction_bits));
    const Shorts magnitude = Shorts(pairs & 0x7FFF7FFF);
    const Shorts field = magnitude >> point;
    out = (field > 1 ? field : 1) + static_cast<s16>(bias - bias_of(format));
    out = Halves(magnitude) - least > range ? s16{kWildExponent} : out;
    out = magnitude == 0 ? s16{kZeroExponent} : out;
  }

  /// Adds the exponent in the low byte of each word of `scales` to both of a pair.
  [[gnu::always_inline]] static void scale_exponents(const Words& scales, s16 bias, Shorts& pair) {
    const auto field = Shorts((scales & 0xFF) * 0x10001);
    const Shorts scaled = pair + field - s16{kBias};
    const auto from_least = Halves(scaled + static_cast<s16>(kModerateFactor - bias));
    const Shorts checked = from_least > 2 * kModerateFactor ? s16{kWildExponent} : scaled;
    const Shorts kept = pair == s16{kZeroExponent} ? pair : checked;
    const Shorts floor = field == 0xFF ? Shorts{} + s16{kWildExponent} : s16{kZeroExponent};
    pair = kept > floor ? kept : floor;
  }

  /// `scales` has one for each word, or is null.
  [[gnu::always_inline]] static void unpack(const void* words, const u32* scales,
                                            const Encoding& encoding, u32 sign, s16 bias,
                                            Pieces& out) {
    const bool is_scaled = PerWord == 4 && scales != nullptr;
    for (u32 at = 0; at < kStripRows; at += kWidth) {
      Words word;
      Words scale{};
      std::memcpy(&word, static_cast<const std::byte*>(words) + at * sizeof(u32), Bytes);
      if (is_scaled) std::memcpy(&scale, scales + at, Bytes);
      Words bits[PerWord];
      FLATIR_UNROLL(4)
      for (u32 index = 0; index < PerWord; ++index) {
        Floats value;
        V::isolate(word, index, encoding, bits[index]);
        V::widen(bits[index] ^ sign, encoding.format, value);
        if (is_scaled) value *= Floats((scale & 0xFF) << 23);
        std::memcpy(&out.values[index][at], &value, Bytes);
      }
      FLATIR_UNROLL(2)
      for (u32 pair = 0; pair < Pieces::kPairs; ++pair) {
        Words both = word;
        // The last three bits of a tf32 matter only in that they make it other than zero.
        if constexpr (PerWord == 1) both = (word | (word << 3 & 0x70000)) & 0xFFFF0000;
        if constexpr (PerWord == 4) both = bits[2 * pair] | bits[2 * pair + 1] >> 16;
        Shorts exponents;
        read_exponents(both, encoding.format, bias, exponents);
        if (is_scaled) scale_exponents(scale, bias, exponents);
        std::memcpy(&out.exponents[pair][at], &exponents, Bytes);
      }
    }
  }

  /// What decides whether the results so far are exact.
  struct Extremes {
    Ints top{};
    /// Doubled to drop the sign, and less one so that zero does not count.
    Words least_c = ~Words{};
    /// Of the sums.
    Words size{};

    /// A bit for each row of a strip that may be wrong.
    [[nodiscard]] [[gnu::always_inline]] u32 wild_rows() const {
      const Words wild = Words(kBias + kModerateSum - top) | size | (size + (1U << 27)) |
                         ((least_c >> 24) - (kBias - kModerateSum));
      if ((V::any_bits(wild) & kSign) == 0) return 0;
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

  /// A block is one long chain of dependent steps, so several vectors go through each step
  /// together: those of one strip, and then of the next columns.
  static constexpr u32 kTogether = 4;
  static constexpr u32 kColumns = kTogether / kParts;

  /// Rows of B, from word `word` on.
  struct Columns {
    const Pieces* rows;
    std::size_t word;

    [[nodiscard]] [[gnu::always_inline]] s32 exponents(u32 vector, std::size_t at,
                                                       std::size_t pair) const {
      return rows[vector / kParts / 2].exponents[pair][vector / kParts % 2 * kRowWords + word + at];
    }
    [[nodiscard]] [[gnu::always_inline]] float value(u32 vector, std::size_t at,
                                                     std::size_t index) const {
      return rows[vector / kParts / 2].values[index][vector / kParts % 2 * kRowWords + word + at];
    }
  };

  /// The largest exponent among a block's products. Those of `a` are biased.
  template <u32 BlockWords>
  [[gnu::always_inline]] static void find_tops(const Pieces* a, Columns b, Ints (&out)[kTogether]) {
    // One among the even products, and one among the odd.
    Shorts tops[kTogether];
    FLATIR_UNROLL(16)
    for (std::size_t at = 0; at < BlockWords * Pieces::kPairs; ++at) {
      const std::size_t word = at / Pieces::kPairs;
      const std::size_t pair = at % Pieces::kPairs;
      FLATIR_UNROLL(4)
      for (u32 vector = 0; vector < kTogether; ++vector) {
        Shorts exponents;
        std::memcpy(&exponents, &a[word].exponents[pair][vector % kParts * kWidth], Bytes);
        exponents += Shorts(Ints{} + b.exponents(vector, word, pair));
        tops[vector] = at == 0 ? exponents : exponents > tops[vector] ? exponents : tops[vector];
      }
    }
    FLATIR_UNROLL(4)
    for (u32 vector = 0; vector < kTogether; ++vector) {
      const auto moved_up = Shorts(Words(tops[vector]) << 16);
      out[vector] = Ints(moved_up > tops[vector] ? moved_up : tops[vector]) >> 16;
    }
  }

  /// Gives the power of two that makes the last kept bit a unit, so that conversion to an integer
  /// truncates a term, and the accumulator as the first such term.
  template <bool IsHalf>
  [[gnu::always_inline]] static void align(const Words& c, const Ints& products_top, Format format,
                                           Floats& scale, Words& sum, Extremes& seen) {
    Floats before = Floats(c);
    Ints exponent;
    if constexpr (IsHalf) {
      Shorts pair;
      V::widen(c << 16, kFloat16, before);
      read_exponents(c << 16, kFloat16, kBias, pair);
      exponent = Ints(pair) >> 16;
    } else {
      exponent = Ints((c + c) >> 24);
    }
    Ints top = products_top > exponent ? products_top : exponent;
    top = top > kBias - kModerateSum ? top : kBias - kModerateSum;
    seen.top = top > seen.top ? top : seen.top;
    scale = Floats(Words(2 * kBias + format.fraction_bits - top) << 23);
    sum = Words(__builtin_convertvector(before * scale, Ints));
  }

  /// Turns a sum of aligned terms into the accumulator's type.
  template <bool IsHalf>
  [[gnu::always_inline]] static void round(const Words& sum, const Floats& scale, Format format,
                                           Words& c, Extremes& seen) {
    const Words size = -sum < sum ? -sum : sum;
    // A sum of sixteen products can overflow by only its accumulator's share, and so wraps to one
    // that is nearly as large.
    seen.size = size > seen.size ? size : seen.size;
    const Words unit = (2 * kBias << 23) - Words(scale);
    if constexpr (IsHalf) {
      round_to_half(size, Floats(unit), c);
      c |= c == 0 ? 0 : sum >> 31 << 15;
    } else {
      // With the first bit that does not fit cleared, rounding to nearest truncates.
      const Floats truncated = __builtin_convertvector(Ints(size & ~(size >> 24)), Floats);
      c = Words(truncated * Floats(unit | (sum & kSign)));
      if (PerWord == 4) c &= format.result_mask;
    }
  }

  template <u32 BlockWords>
  [[gnu::always_inline]] static void add_block(const Pieces* a, Columns b, Format format,
                                               Words (&c)[kTogether], Extremes& seen) {
    Ints tops[kTogether];
    Floats scales[kTogether];
    // Sixteen products of bytes and the accumulator cannot overflow 32 bits, but 32 can.
    Words sums[2][kTogether]{};
    find_tops<BlockWords>(a, b, tops);
    if (format.is_half) [[unlikely]] {
      FLATIR_UNROLL(4)
      for (u32 at = 0; at < kTogether; ++at)
        align<true>(c[at], tops[at], format, scales[at], sums[0][at], seen);
    } else {
      FLATIR_UNROLL(4)
      for (u32 at = 0; at < kTogether; ++at)
        align<false>(c[at], tops[at], format, scales[at], sums[0][at], seen);
    }

    FLATIR_UNROLL(2)
    for (std::size_t half = 0; half < (BlockWords * PerWord + 15) / 16; ++half) {
      constexpr std::size_t kWords = std::min(BlockWords, 16 / PerWord);
      // Unrolled, the sums would be reassociated until they no longer fit in registers.
      FLATIR_UNROLL(1)
      for (std::size_t word = half * kWords; word < (half + 1) * kWords; ++word) {
        FLATIR_UNROLL(16)
        for (u32 at = 0; at < PerWord * kTogether; ++at) {
          const u32 index = at / kTogether;
          const u32 vector = at % kTogether;
          Floats left;
          std::memcpy(&left, &a[word].values[index][vector % kParts * kWidth], Bytes);
          const Floats term = left * b.value(vector, word, index) * scales[vector];
          sums[half][vector] += Words(__builtin_convertvector(term, Ints));
        }
      }
    }
    FLATIR_UNROLL(4)
    for (u32 at = 0; at < kTogether && BlockWords * PerWord > 16; ++at) {
      const Words sum = sums[0][at] + sums[1][at];
      seen.size |= (sums[0][at] ^ sum) & (sums[1][at] ^ sum) & kSign;
      sums[0][at] = sum;
    }

    if (format.is_half) [[unlikely]] {
      FLATIR_UNROLL(4)
      for (u32 at = 0; at < kTogether; ++at)
        round<true>(sums[0][at], scales[at], format, c[at], seen);
    } else {
      FLATIR_UNROLL(4)
      for (u32 at = 0; at < kTogether; ++at)
        round<false>(sums[0][at], scales[at], format, c[at], seen);
    }
  }

  /// Updates `d`, and keeps what it held in `before`. Returns the rows that may not be exact.
  template <u32 BlockWords>
  [[gnu::always_inline]] static u32 multiply_strip(const Product& product, const Pieces* a,
                                                   const Pieces* b, u32 columns, Strip* d,
                                                   Strip* before) {
    const u32 kept = product.accumulate ? ~0U : 0U;
    const Format format{product.adder.fraction_bits, result_mask(product.adder.result_bits),
                        product.accumulator == Accumulator::Float16};
    Extremes seen;
    for (std::size_t column = 0; column < columns; column += kColumns) {
      Words c[kTogether];
      V::load(d + column, c);
      V::store(c, before + column);
      FLATIR_UNROLL(4)
      for (Words& vector : c) {
        vector &= kept;
        // A sum of moderate terms is itself fit to be added to, however small.
        const Words doubled = vector + vector - 1;
        seen.least_c = doubled < seen.least_c ? doubled : seen.least_c;
      }
      for (std::size_t word = 0; word < kRowWords; word += BlockWords)
        add_block<BlockWords>(a + word, {b + column / 2, column % 2 * kRowWords + word}, format, c,
                              seen);
      V::store(c, d + column);
    }
    if (format.is_half) seen.least_c = ~Words{};
    return seen.wild_rows();
  }

  /// Takes apart `count` times sixteen words. The usual types have loops of their own.
  [[gnu::always_inline]] static void unpack_all(const void* words, const Strip* scales, u32 count,
                                                Element element, u32 sign, s16 bias, Pieces* out) {
    constexpr Element kUsual = PerWord == 1   ? Element::TensorFloat32
                               : PerWord == 2 ? Element::Float16
                                              : Element::E4M3;
    const auto* const from = static_cast<const std::byte*>(words);
    if (PerWord == 1 || (element == kUsual && scales == nullptr)) {
      for (u32 at = 0; at < count; ++at)
        unpack(from + at * sizeof(Strip), nullptr, encoding_of(kUsual), sign, bias, out[at]);
      return;
    }
    const Encoding encoding = encoding_of(PerWord == 2 ? Element::BFloat16 : element);
    for (u32 at = 0; at < count; ++at) {
      unpack(from + at * sizeof(Strip), scales != nullptr ? scales[at].data() : nullptr, encoding,
             sign, bias, out[at]);
    }
  }

  /// Sixteen rows of A, taken apart, and what they were made from.
  struct alignas(64) Left {
    Words rows[kRowWords * kParts];
    Element element;
    bool negate;
    bool is_reusable;
    Pieces words[kRowWords];
  };

  /// Inlined, the thread's variable would be looked up again inside the loops.
  [[gnu::noinline]] static Left& last_left() {
    thread_local Left last;
    return last;
  }

  /// A run of `mma.sync` mostly has one A, whose unpacking would cost a third of each.
  [[gnu::always_inline]] static const Pieces* unpack_left(const Product& product, const Operand& a,
                                                          u32 top) {
    Left& last = last_left();
    const bool is_scaled = PerWord == 4 && product.scaling.count != 0;
    Words rows[kRowWords * kParts];
    V::load(&a.rows[top], rows);
    Words changes{};
    FLATIR_UNROLL(32)
    for (u32 at = 0; at < kRowWords * kParts; ++at) changes |= rows[at] ^ last.rows[at];
    if (last.is_reusable && !is_scaled && last.element == product.a &&
        last.negate == product.negate && V::any_bits(changes) == 0) {
      return last.words;
    }
    V::store(rows, last.rows);
    last.element = product.a;
    last.negate = product.negate;
    last.is_reusable = !is_scaled;

    Strip words[kRowWords];
    V::transpose(&a.rows[top], words);
    Strip scales[kRowWords];
    for (u32 word = 0; is_scaled && word < kRowWords; ++word)
      std::memcpy(scales[word].data(), &a.scales[top], sizeof(Strip));
    unpack_all(words, is_scaled ? scales : nullptr, kRowWords, product.a,
               product.negate ? kSign : 0, kBias, last.words);
    return last.words;
  }

  [[gnu::always_inline]] static void run(const Product& product, const Operand& a, const Operand& b,
                                         std::span<Strip* const> d) {
    constexpr u32 kBatch = 32;
    const bool is_scaled = PerWord == 4 && product.scaling.count != 0;
    const auto columns = static_cast<u32>(b.rows.size());
    // The scale factor of each word of B.
    Strip scales[kMaxOperandRows / 2];
    for (u32 row = 0; is_scaled && row < columns; ++row)
      std::fill_n(&scales[row / 2][row % 2 * kRowWords], kRowWords, b.scales[row]);
    Pieces right[kMaxOperandRows / 2];
    unpack_all(b.rows.data(), is_scaled ? scales : nullptr, columns / 2, product.b, 0, 0, right);

    for (u32 top = 0; top < d.size() * kStripRows; top += kStripRows) {
      const Pieces* const left = unpack_left(product, a, top);
      for (u32 first = 0; first < columns; first += kBatch) {
        const u32 count = std::min(kBatch, columns - first);
        Strip* const sums = d[top / kStripRows] + first;
        Strip before[kBatch];
        const u32 wild =
            product.adder.block_words == 8
                ? multiply_strip<8>(product, left, &right[first / 2], count, sums, before)
                : multiply_strip<4>(product, left, &right[first / 2], count, sums, before);
        for (const u32 row : Each(wild)) {
          for (u32 at = 0; at < count; ++at) {
            sums[at][row] =
                dot(product, a.rows[top + row], b.rows[first + at], before[at][row],
                    is_scaled ? a.scales[top + row] : 0, is_scaled ? b.scales[first + at] : 0);
          }
        }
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
    case 32: return run_loop<WordLoop>(simd, product, a, b, d);
    case 16: return run_loop<HalfLoop>(simd, product, a, b, d);
    default: return run_loop<ByteLoop>(simd, product, a, b, d);
  }
}

}  // namespace flatir::sim
