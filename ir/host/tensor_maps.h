#pragma once

// Internal: how the driver numbers the options of a tensor map.

#include <flatir/ir/dtype.h>

#include <utility>

namespace flatir::ir {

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

/// The type that TMA takes such elements for. Only reductions depend on more than their width.
[[nodiscard]] std::string map_type_of(DType dtype);

}  // namespace flatir::ir
