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
  /// 32, 64 or 128, or 0 for no swizzle.
  int swizzle_bytes = 0;
};

Result<CUtensorMap> encode(const Driver& driver, const TiledTensor& tensor);

}  // namespace flatir::runtime
