#pragma once

#include <flatir/sim/machine/lanes.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <optional>
#include <string_view>

namespace flatir::sim {

/// What the simulator keeps in the 128 opaque bytes of a `CUtensorMap`. Dimension 0 is innermost.
struct TensorMap {
  static constexpr u32 kMagic = 0x50414D54;
  static constexpr u32 kBytes = 128;
  static constexpr u32 kAlignment = 64;
  static constexpr u32 kMaxRank = 5;
  static constexpr u8 kWidestSwizzle = 3;

  struct ElementType {
    std::string_view name;
    /// In global memory, and with its share of the padding in shared memory.
    u8 bits;
    u8 shared_bits;

    [[nodiscard]] bool is_float() const { return name.find('f') != std::string_view::npos; }
    [[nodiscard]] bool is_padded() const { return bits != shared_bits; }
  };
  /// As PTX names them, and in the driver's order.
  // clang-format off
  static constexpr std::array<ElementType, 16> kTypes{{
      {"u8", 8, 8},        {"u16", 16, 16},  {"u32", 32, 32},      {"s32", 32, 32},
      {"u64", 64, 64},     {"s64", 64, 64},  {"f16", 16, 16},      {"f32", 32, 32},
      {"f64", 64, 64},     {"bf16", 16, 16}, {"f32.ftz", 32, 32},  {"tf32", 32, 32},
      {"tf32.ftz", 32, 32}, {"b4x16", 4, 4}, {"b4x16_p64", 4, 8},  {"b6x16_p32", 6, 8}}};
  // clang-format on

  /// A pattern XORs some bits of an offset in a 128-byte line with the low bits of the line's
  /// index.
  struct Swizzle {
    /// The bytes that it permutes, and the size of the pieces that stay whole.
    u32 span;
    u32 atom;

    [[nodiscard]] u32 operator()(u32 offset) const {
      return offset ^ (offset / 128 * atom & (span - 1));
    }
  };
  /// In the driver's order. The one without an atom also swaps 8-byte halves, and is not modelled.
  static constexpr std::array<Swizzle, 7> kSwizzles{
      {{16, 16}, {32, 16}, {64, 16}, {128, 16}, {128, 32}, {128, 0}, {128, 64}}};

  u32 magic = kMagic;
  u8 rank = 0;
  /// A `CUtensorMapSwizzle`.
  u8 swizzle = 0;
  /// A `CUtensorMapDataType`.
  u8 type = 0;
  /// What a load gives outside the tensor, instead of zeros.
  u8 fills_with_nan = 0;
  u64 address = 0;
  std::array<u64, kMaxRank> extents{};
  /// In bytes, from dimension 1 on.
  std::array<u64, kMaxRank> strides{};
  std::array<u16, kMaxRank> box{};
  std::array<u8, kMaxRank> steps{};

  /// From and to the opaque bytes. As on a card, only the first 64 of them matter, and kernels that
  /// copy a map rely on that.
  static TensorMap read(const std::byte* bytes);
  void write(std::byte* bytes) const;

  static std::optional<u8> type_named(std::string_view name) {
    const auto* found = std::ranges::find(kTypes, name, &ElementType::name);
    if (found == kTypes.end()) return std::nullopt;
    return static_cast<u8>(found - kTypes.begin());
  }

  /// A kernel can write to a map, so it is checked again where it is used.
  [[nodiscard]] bool is_intact() const {
    if (magic != kMagic || type >= kTypes.size() || swizzle >= kSwizzles.size() ||
        pattern().atom == 0 || rank == 0 || rank > kMaxRank || broken_rule() != nullptr) {
      return false;
    }
    for (u32 axis = 0; axis < rank; ++axis) {
      const bool fits = steps[axis] != 0 && steps[axis] <= 8 && box[axis] != 0 &&
                        box[axis] <= 256 && extents[axis] != 0 && strides[axis] % 16 == 0;
      if (!fits) return false;
    }
    return box_bytes() < 1U << 18 && box[0] * element().shared_bits % 128 == 0 && steps[0] == 1;
  }
  /// The first of the rules for packed types and for NaN fill that the map breaks, or null.
  [[nodiscard]] const char* broken_rule() const {
    if (fills_with_nan != 0 && !element().is_float()) return "only floats can be filled with NaN";
    if (extents[0] * element().bits % 8 != 0) return "its rows must be of whole bytes";
    if (!element().is_padded()) return nullptr;
    if (box[0] != 128 || extents[0] % 128 != 0)
      return "a padded type needs a box 128 elements wide, and rows of a multiple of that";
    if (address % 32 != 0 || std::ranges::any_of(strides, [](u64 it) { return it % 32 != 0; }))
      return "a padded type needs an address and strides that are multiples of 32";
    return nullptr;
  }
  [[nodiscard]] const ElementType& element() const { return kTypes[type]; }
  [[nodiscard]] Swizzle pattern() const { return kSwizzles[swizzle]; }
  /// In shared memory.
  [[nodiscard]] u32 row_bytes() const { return box[0] * element().shared_bits / 8; }
  [[nodiscard]] u64 box_bytes() const {
    u64 bytes = row_bytes();
    for (u32 axis = 1; axis < rank; ++axis) bytes *= count(axis);
    return bytes;
  }
  /// How many elements of the box are copied along an axis.
  [[nodiscard]] u32 count(u32 axis) const { return (box[axis] + steps[axis] - 1U) / steps[axis]; }
};

}  // namespace flatir::sim
