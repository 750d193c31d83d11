#include <flatir/sim/machine/fp8_emulation.h>
#include <flatir/sim/machine/narrow.h>
#include <flatir/sim/machine/vectors.h>

namespace flatir::sim {
namespace {

/// Makes float16 of the low or the high two bytes of each word.
template <u32 Bytes>
struct WidenPairs {
  using Words = typename Vectors<Bytes>::Words;
  using Halves = typename Vectors<Bytes>::Halves;

  [[gnu::always_inline]] static void from_e4m3(Halves& bits) {
    const Halves size = bits >> 8 & 0x7F;
    // The subnormals become normal, in three binades.
    Halves result = size == 0x7F ? Halves{} + 0x7FFF : 0x2000 + (size << 7);
    result = size < 8 ? 0x1C00 + (size << 8) : result;
    result = size < 4 ? 0x1800 + (size << 9) : result;
    result = size < 2 ? size * 0x1800 : result;
    bits = result | (bits & 0x8000);
  }

  [[gnu::always_inline]] static void run(std::span<const OperandRow> rows, Element element,
                                         u32 half, OperandRow* out) {
    for (std::size_t at = 0; at < rows.size_bytes(); at += Bytes) {
      Words words;
      std::memcpy(&words, std::as_bytes(rows).data() + at, Bytes);
      words >>= 16 * half;
      auto bits = Halves((words << 8 & 0xFF00) | (words << 16 & 0xFF000000));
      if (element == Element::E4M3) from_e4m3(bits);
      std::memcpy(reinterpret_cast<std::byte*>(out) + at, &bits, Bytes);
    }
  }
};

template <u32 Bytes>
struct AddFloats {
  using Words = typename Vectors<Bytes>::Words;
  using Floats = typename Vectors<Bytes>::Floats;

  [[gnu::always_inline]] static void run(const Strip* added, Strip* c) {
    for (std::size_t at = 0; at < kMmaColumns * sizeof(Strip); at += Bytes) {
      Floats left;
      Floats right;
      std::memcpy(&left, reinterpret_cast<const std::byte*>(c) + at, Bytes);
      std::memcpy(&right, reinterpret_cast<const std::byte*>(added) + at, Bytes);
      const auto sum = Words(left + right);
      const Words bits =
          (sum & nan_of(kFloat32)) > largest_of(kFloat32) + 1 ? nan_of(kFloat32) : sum;
      std::memcpy(reinterpret_cast<std::byte*>(c) + at, &bits, Bytes);
    }
  }
};

}  // namespace

void emulate_fp8_mma(const Product& product, Adder adder, std::span<const OperandRow, kStripRows> a,
                     std::span<const OperandRow, kMmaColumns> b, std::span<Strip, kMmaColumns> c,
                     Simd simd) {
  std::array<Strip, kMmaColumns> sums;
  for (u32 half = 0; half < 2; ++half) {
    alignas(Strip) std::array<OperandRow, kStripRows> left;
    alignas(Strip) std::array<OperandRow, kMmaColumns> right;
    run_loop<WidenPairs>(simd, std::span<const OperandRow>(a), product.a, half, left.data());
    run_loop<WidenPairs>(simd, std::span<const OperandRow>(b), product.b, half, right.data());
    multiply({.adder = adder, .accumulator = product.accumulator, .accumulate = half == 1}, {left},
             {right}, std::array{sums.data()}, simd);
  }
  if (product.accumulator == Accumulator::Float32)
    return run_loop<AddFloats>(simd, sums.data(), c.data());
  for (u32 at = 0; at < kMmaColumns * kStripRows; ++at) {
    u32& sum = c[at / kStripRows][at % kStripRows];
    const u32 added = sums[at / kStripRows][at % kStripRows];
    sum = narrow(widen(sum, kFloat16) + widen(added, kFloat16), kFloat16);
  }
}

}  // namespace flatir::sim
