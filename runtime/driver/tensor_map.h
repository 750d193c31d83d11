#pragma once

// Internal: tensor maps as the driver encodes them.

#include <flatir/runtime/driver/calls.h>

#include <array>

namespace flatir::runtime {

/// A tensor, and the box of it that one TMA copy moves. Dimension 0 is innermost.
struct TiledTensor {
  static constexpr std::size_t kMaxRank = 5;

  /// Where the map starts in the tensor, in bytes.
  std::uint64_t offset = 0;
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

Result<CUtensorMap> encode(const Driver& driver, const TiledTensor& tensor, CUdeviceptr address);

}  // namespace flatir::runtime
