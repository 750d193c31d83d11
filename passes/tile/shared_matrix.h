#pragma once

// Internal: a tensor core's view of a matrix in shared memory.

#include <flatir/passes/tile/tile.h>

namespace flatir::passes {

/// The K that one instruction covers, for 16-bit elements.
inline constexpr std::int64_t kMmaDepth = 16;

/// The fields of a matrix descriptor, before an architecture encodes them. Offsets are in bytes.
struct SharedMatrix {
  /// M or N, and K.
  std::int64_t rows;
  std::int64_t depth;
  /// Whether adjacent elements run along M or N instead of K.
  bool mn_major;
  /// 16 when there is no swizzle.
  std::int64_t swizzle_bytes;
  std::int64_t leading_offset;
  std::int64_t stride_offset;
  /// The uint32 address of the first element, before any swizzle.
  ir::Expr address;
  /// From there to the start of each instruction's part of K.
  std::vector<std::int64_t> steps;
};

/// Derives the descriptor from the slice's layout, which must be one that the hardware can walk.
/// The slice is (rows, K), or (K, rows) if it is transposed.
Result<SharedMatrix> describe_matrix(Tile& tile, const Slice& slice, bool transposed);

}  // namespace flatir::passes
