#pragma once

#include <flatir/sim/machine/simd.h>
#include <flatir/support/narrow_float.h>

#include <array>
#include <span>
#include <string_view>

// The arithmetic of the tensor cores, whichever instruction asks for it.
namespace flatir::sim {

inline constexpr u32 kRowWords = 8;
inline constexpr u32 kStripRows = 16;
inline constexpr u32 kMaxOperandRows = 256;
/// The N of every `mma.sync`.
inline constexpr u32 kMmaColumns = 8;

/// Every tensor-core instruction consumes 32 bytes of K from each row of A and of B.
using OperandRow = std::array<u32, kRowWords>;

/// One column of 16 rows of an accumulator, as bits. A float16 takes the low half of its word.
struct alignas(64) Strip : std::array<u32, kStripRows> {};

enum class Element : u8 {
  Float16,
  BFloat16,
  TensorFloat32,
  E4M3,
  E5M2,
  E2M3,
  E3M2,
  E2M1,
  /// Two to a byte, as the block-scaled 4-bit kinds have them.
  PackedE2M1,
  S8,
  U8,
  S4,
  U4,
};

/// How an element lies in an operand row.
struct Encoding {
  std::string_view name;
  /// The bits that it takes up, and those of them that hold its value. The rest are ignored.
  u32 room;
  u32 low;
  u32 bits;
  /// Integers have no exponent bits.
  FloatFormat format{};

  [[nodiscard]] constexpr u32 per_word() const { return 32 / room; }
  [[nodiscard]] constexpr bool is_integer() const { return format.exponent_bits == 0; }
  [[nodiscard]] constexpr bool has_nan() const { return !is_integer() && format.has_nan; }
  [[nodiscard]] constexpr bool is_signed() const { return !name.starts_with('u'); }
};

/// By `Element`.
inline constexpr Encoding kEncodings[] = {
    {"f16", 16, 0, 16, kFloat16},
    {"bf16", 16, 0, 16, kBFloat16},
    {"tf32", 32, 13, 19, {8, 10}},
    {"e4m3", 8, 0, 8, kFloat8E4M3},
    {"e5m2", 8, 0, 8, kFloat8E5M2},
    {"e2m3", 8, 0, 6, {2, 3, false, false}},
    {"e3m2", 8, 0, 6, {3, 2, false, false}},
    {"e2m1", 8, 2, 4, {2, 1, false, false}},
    {"e2m1", 4, 0, 4, {2, 1, false, false}},
    {"s8", 8, 0, 8},
    {"u8", 8, 0, 8},
    {"s4", 4, 0, 4},
    {"u4", 4, 0, 4},
};

constexpr const Encoding& encoding_of(Element element) {
  return kEncodings[static_cast<u32>(element)];
}

enum class Accumulator : u8 { Float32, Float16, Int32, SaturatingInt32 };

/// How a tensor core adds floats. It multiplies exactly, aligns a block of products and the
/// accumulator to their largest exponent, truncates each to `fraction_bits`, and adds them exactly.
/// The sum is rounded to the nearest float16, or truncated to `result_bits` of a float32's
/// fraction.
struct Adder {
  /// The length of a block, in 32-bit words of an operand row.
  u32 block_words = 8;
  s32 fraction_bits = 25;
  u32 result_bits = 23;
};

/// Packed 4-bit floats are summed exactly in groups of 16. Those sums are scaled, and are then the
/// terms of one block, which keeps this many bits.
inline constexpr s32 kGroupedFractionBits = 35;
inline constexpr u32 kGroups = 4;

/// A generation of tensor cores.
struct TensorCore {
  /// For elements of 16 and 32 bits, and for those of a byte.
  Adder wide;
  Adder narrow;
  /// Whether `mma.sync` lacks 8-bit floats, so that ptxas builds it from float16 instructions.
  bool emulates_fp8_mma = false;

  [[nodiscard]] constexpr Adder adder_for(Element element) const {
    return encoding_of(element).room >= 16 ? wide : narrow;
  }
};

/// Ampere adds as Ada does, but has no 8-bit floats.
inline constexpr TensorCore kAdaCore{.wide{4, 24}, .narrow{4, 13, 13}};
inline constexpr TensorCore kHopperCore{.wide{8, 25}, .narrow{8, 13, 13}, .emulates_fp8_mma = true};
inline constexpr TensorCore kBlackwellCore{.wide{8, 25}, .narrow{8, 25}, .emulates_fp8_mma = true};
inline constexpr TensorCore kRtxBlackwellCore{.wide{8, 25}, .narrow{8, 25}};

enum class ScaleType : u8 { UE8M0, UE4M3 };

/// Each row of A and of B is cut into `count` equal blocks, each with a scale factor of one byte.
struct BlockScaling {
  /// 0 for none, 1 for elements of a byte, and 2 or 4 for packed ones.
  u32 count = 0;
  ScaleType type = ScaleType::UE8M0;
};

struct Product {
  Adder adder;
  /// They take up the same room, and both are floats or both integers.
  Element a = Element::Float16;
  Element b = a;
  Accumulator accumulator = Accumulator::Float32;
  BlockScaling scaling;
  bool negate = false;
  /// Whether the accumulator is added to, or overwritten.
  bool accumulate = true;
};

struct Operand {
  std::span<const OperandRow> rows;
  /// With block scaling, a word for each row that has its scale factors, from the lowest byte up.
  std::span<const u32> scales;
};

/// A number, and the exponent that its encoding has. Subnormals keep the smallest normal one.
struct Factor {
  double value;
  int exponent;
};

/// The scale factor of one of a row's `kGroups` quarters.
[[nodiscard]] Factor scale_factor(BlockScaling scaling, u32 scales, u32 group);

/// One element of the product: the definition that the vector loops must agree with.
[[nodiscard]] u32 dot(const Product& product, const OperandRow& a, const OperandRow& b, u32 c,
                      u32 a_scales = 0, u32 b_scales = 0);

/// D += A·Bᵀ. For each 16 rows of `a`, `d` points at as many strips as `b` has rows, which are a
/// multiple of 8.
void multiply(const Product& product, const Operand& a, const Operand& b, std::span<Strip* const> d,
              Simd simd = best_simd());

}  // namespace flatir::sim
