#pragma once

// Internal: tensor maps as the driver encodes them.

#include <flatir/runtime/driver/calls.h>

#include <array>

namespace flatir::runtime {

/// A tensor in device memory, and the box of it that one TMA copy moves. Dimension 0 is innermost.
struct TiledTensor {
  static constexpr std::size_t kMaxRank = 5;

  CUdeviceptr address = 0;
  CUtensorMapDataType element{};
  std::size_t rank = 0;
  std::array<cuuint64_t, kMaxRank> extents{};
  /// In bytes. The first is ignored, since a row's elements are adjacent.
  std::array<cuuint64_t, kMaxRank> strides{};
  std::array<cuuint32_t, kMaxRank> box{};
  std::array<cuuint32_t, kMaxRank> steps{1, 1, 1, 1, 1};
  CUtensorMapInterleave interleave{};
  CUtensorMapSwizzle swizzle{};
  CUtensorMapL2promotion l2_promotion{};
  CUtensorMapFloatOOBfill fill{};
};

struct MapElement {
  std::string_view name;
  /// In global memory.
  int bits;
};
/// In the order of `CUtensorMapDataType`.
inline constexpr auto kMapElements = std::to_array<MapElement>({{"u8", 8},
                                                                {"u16", 16},
                                                                {"u32", 32},
                                                                {"s32", 32},
                                                                {"u64", 64},
                                                                {"s64", 64},
                                                                {"f16", 16},
                                                                {"f32", 32},
                                                                {"f64", 64},
                                                                {"bf16", 16},
                                                                {"f32.ftz", 32},
                                                                {"tf32", 32},
                                                                {"tf32.ftz", 32},
                                                                {"b4x16", 4},
                                                                {"b4x16_p64", 4},
                                                                {"b6x16_p32", 6}});

/// The bytes of a swizzle's span and of its pieces, in the order of `CUtensorMapSwizzle`. No option
/// names the one that also flips halves of its pieces.
inline constexpr auto kMapSwizzles = std::to_array<std::pair<int, int>>(
    {{0, 16}, {32, 16}, {64, 16}, {128, 16}, {128, 32}, {128, -32}, {128, 64}});
/// In bytes, in the order of the driver's enumerations.
inline constexpr std::array kMapInterleaves{0, 16, 32};
inline constexpr std::array kMapPromotions{0, 64, 128, 256};

Result<CUtensorMap> encode(const Driver& driver, const TiledTensor& tensor);

}  // namespace flatir::runtime
