#pragma once

#include <flatir/sim/machine/simd.h>

#include <array>
#include <span>

namespace flatir::sim {

/// Every tensor-core instruction consumes 32 bytes of K from each row of A and of B.
using OperandRow = std::array<u32, 8>;

inline constexpr u32 kStripRows = 16;
inline constexpr u32 kMaxOperandRows = 256;

/// One column of 16 rows of a float32 accumulator, as bits.
struct alignas(64) Strip : std::array<u32, kStripRows> {};

enum class Element : u8 { Float16, BFloat16, TensorFloat32 };

/// How a generation of tensor cores adds. It multiplies exactly, aligns a block of products and the
/// accumulator to their largest exponent, truncates each to `fraction_bits`, adds them exactly, and
/// truncates the sum to float32.
struct Adder {
  /// The length of a block, in 32-bit words of an operand row.
  u32 block_words = 8;
  s32 fraction_bits = 25;
};

/// Ada adds as Ampere does, and Blackwell as Hopper does.
inline constexpr Adder kAmpereAdder{.block_words = 4, .fraction_bits = 24};
inline constexpr Adder kHopperAdder{.block_words = 8, .fraction_bits = 25};

struct Product {
  Adder adder;
  Element element = Element::Float16;
  bool negate = false;
  /// Whether the accumulator is added to, or overwritten.
  bool accumulate = true;
};

/// One element of the product: the definition that the vector loops must agree with.
[[nodiscard]] u32 dot(const Product& product, const OperandRow& a, const OperandRow& b, u32 c);

/// D += A·Bᵀ. For each 16 rows of `a`, `d` points at as many strips as `b` has rows.
void multiply(const Product& product, std::span<const OperandRow> a, std::span<const OperandRow> b,
              std::span<Strip* const> d, Simd simd = best_simd());

}  // namespace flatir::sim
