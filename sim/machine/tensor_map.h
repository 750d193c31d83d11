#pragma once

#include <flatir/sim/machine/lanes.h>

#include <algorithm>
#include <array>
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
    u8 bytes;
  };
  /// Those that are modelled, as PTX names them and in the driver's order.
  static constexpr std::array<ElementType, 10> kTypes{{{"u8", 1},
                                                       {"u16", 2},
                                                       {"u32", 4},
                                                       {"s32", 4},
                                                       {"u64", 8},
                                                       {"s64", 8},
                                                       {"f16", 2},
                                                       {"f32", 4},
                                                       {"f64", 8},
                                                       {"bf16", 2}}};

  u32 magic = kMagic;
  u8 rank = 0;
  /// A `CUtensorMapSwizzle`.
  u8 swizzle = 0;
  /// A `CUtensorMapDataType`.
  u8 type = 0;
  u64 address = 0;
  std::array<u64, kMaxRank> extents{};
  /// In bytes, from dimension 1 on.
  std::array<u64, kMaxRank> strides{};
  std::array<u16, kMaxRank> box{};
  std::array<u8, kMaxRank> steps{};

  static std::optional<u8> type_named(std::string_view name) {
    const auto* found = std::ranges::find(kTypes, name, &ElementType::name);
    if (found == kTypes.end()) return std::nullopt;
    return static_cast<u8>(found - kTypes.begin());
  }

  /// A kernel can write to a map, so it is checked again where it is used.
  [[nodiscard]] bool is_intact() const {
    if (magic != kMagic || type >= kTypes.size() || swizzle > kWidestSwizzle) return false;
    u64 bytes = element_bytes();
    for (u32 axis = 0; axis < rank && axis < kMaxRank; ++axis) {
      const bool fits = steps[axis] != 0 && steps[axis] <= 8 && box[axis] <= 256 &&
                        extents[axis] != 0 && strides[axis] % 16 == 0;
      bytes *= fits ? count(axis) : 0;
    }
    return bytes != 0 && bytes < 1U << 18 && box[0] * element_bytes() % 16 == 0 && steps[0] == 1;
  }
  [[nodiscard]] u32 element_bytes() const { return kTypes[type].bytes; }
  /// 16 for no swizzle.
  [[nodiscard]] u32 swizzle_span() const { return 16U << swizzle; }
  /// How many elements of the box are copied along an axis.
  [[nodiscard]] u32 count(u32 axis) const { return (box[axis] + steps[axis] - 1U) / steps[axis]; }
  [[nodiscard]] std::string_view type_name() const { return kTypes[type].name; }
};
static_assert(sizeof(TensorMap) <= TensorMap::kBytes);

}  // namespace flatir::sim
