#pragma once

#include <flatir/sim/machine/narrow.h>
#include <flatir/sim/machine/tensor_core.h>

#include <cstring>
#include <utility>

// What the tensor cores' vector loops share. They are written in the compiler's generic vectors of
// `Bytes` bytes, and inlined into one function for each instruction set. Vectors are passed by
// reference, so that their ABI never matters.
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

template <class T, u32 Bytes>
struct Vector {
  using Type [[gnu::vector_size(Bytes)]] = T;
};

template <u32 Bytes>
struct Vectors {
  static constexpr u32 kWidth = Bytes / 4;
  /// How many make a strip.
  static constexpr u32 kParts = kStripRows / kWidth;

  using Ints = typename Vector<s32, Bytes>::Type;
  using Words = typename Vector<u32, Bytes>::Type;
  using Floats = typename Vector<float, Bytes>::Type;

  /// Turns 16 rows into a strip for each word.
  [[gnu::always_inline]] static void transpose(const OperandRow* rows, Strip* strips) {
    constexpr u32 kCount = kRowWords * kParts;
    Words first[kCount];
    Words second[kCount];
#pragma GCC unroll 32
    for (u32 at = 0; at < kCount; ++at)
      std::memcpy(&first[at], reinterpret_cast<const std::byte*>(rows) + at * Bytes, Bytes);
    // Each round moves the lowest bit of a word's index to the top.
    unzip(first, second, std::make_index_sequence<kWidth>());
    unzip(second, first, std::make_index_sequence<kWidth>());
    unzip(first, second, std::make_index_sequence<kWidth>());
#pragma GCC unroll 32
    for (u32 at = 0; at < kCount; ++at)
      std::memcpy(&strips[at / kParts][at % kParts * kWidth], &second[at], Bytes);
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

 private:
  template <std::size_t Count, std::size_t... Lane>
  [[gnu::always_inline]] static void unzip(const Words (&in)[Count], Words (&out)[Count],
                                           std::index_sequence<Lane...>) {
#pragma GCC unroll 16
    for (std::size_t at = 0; at < Count / 2; ++at) {
      out[at] = __builtin_shufflevector(in[2 * at], in[2 * at + 1], 2 * Lane...);
      out[Count / 2 + at] = __builtin_shufflevector(in[2 * at], in[2 * at + 1], 2 * Lane + 1 ...);
    }
  }
};

template <template <u32> class Loop>
FLATIR_AVX2 void run_avx2(const Product& product, const Operand& a, const Operand& b,
                          std::span<Strip* const> d) {
  Loop<32>::multiply(product, a, b, d);
}

template <template <u32> class Loop>
FLATIR_AVX512 void run_avx512(const Product& product, const Operand& a, const Operand& b,
                              std::span<Strip* const> d) {
  Loop<64>::multiply(product, a, b, d);
}

template <template <u32> class Loop>
[[gnu::noinline]] void run_portable(const Product& product, const Operand& a, const Operand& b,
                                    std::span<Strip* const> d) {
  Loop<16>::multiply(product, a, b, d);
}

template <template <u32> class Loop>
void run_loop(const Product& product, const Operand& a, const Operand& b, std::span<Strip* const> d,
              Simd simd) {
  if (simd == Simd::Avx512) return run_avx512<Loop>(product, a, b, d);
  if (simd == Simd::Avx2) return run_avx2<Loop>(product, a, b, d);
  run_portable<Loop>(product, a, b, d);
}

}  // namespace flatir::sim
