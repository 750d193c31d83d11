#pragma once

#include <flatir/sim/machine/lanes.h>

#include <array>
#include <string_view>

namespace flatir::sim {

/// What the simulator keeps in the 128 opaque bytes of a `CUtensorMap`. Dimension 0 is innermost.
struct TensorMap {
  static constexpr u32 kMagic = 0x50414D54;
  static constexpr u32 kMaxRank = 5;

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
  u8 element_bytes = 0;
  /// 16 for no swizzle.
  u8 swizzle_span = 16;
  /// A `CUtensorMapDataType`.
  u8 type = 0;
  u64 address = 0;
  std::array<u64, kMaxRank> extents{};
  /// In bytes.
  std::array<u64, kMaxRank> strides{};
  std::array<u16, kMaxRank> box{};
  std::array<u8, kMaxRank> steps{};

  /// A kernel can write to a map, so it is checked again where it is used.
  [[nodiscard]] bool is_intact() const {
    u64 bytes = element_bytes;
    for (u32 axis = 0; axis < rank && axis < kMaxRank; ++axis) {
      bytes *= steps[axis] != 0 && box[axis] <= 256 ? count(axis) : 0;
    }
    return magic == kMagic && type < kTypes.size() && element_bytes == kTypes[type].bytes &&
           bytes != 0 && bytes < 1U << 18 && box[0] * element_bytes % 16 == 0 && steps[0] == 1 &&
           swizzle_span >= 16 && std::has_single_bit(swizzle_span);
  }
  /// How many elements of the box are copied along an axis.
  [[nodiscard]] u32 count(u32 axis) const { return (box[axis] + steps[axis] - 1U) / steps[axis]; }
  [[nodiscard]] std::string_view type_name() const { return kTypes[type].name; }
};
static_assert(sizeof(TensorMap) <= 128);

}  // namespace flatir::sim
