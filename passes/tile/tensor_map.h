#pragma once

// Internal: the tensor maps that the host makes for TMA.

#include <flatir/passes/tile/tile.h>

namespace flatir::passes {

/// What one TMA instruction moves.
struct Box {
  /// For each dimension of the slice.
  std::vector<std::int64_t> extents;
  /// 0 when there is no swizzle.
  std::int64_t swizzle_bytes = 0;
  /// In elements: where in shared memory a box may start.
  std::int64_t alignment = 0;
};

/// TMA walks a tensor from its largest stride to its smallest. If its layout has them in another
/// order, this makes `global` a slice of a view that has them so, and reorders `shared` likewise.
Result<> order_by_stride(Tile& tile, Slice& global, Slice& shared);

/// The map of a tensor for this box and the operation's options. Equal maps are made once.
/// Refuses a tensor that no map can describe; run-time extents are checked at the launch.
Result<ir::Var> tensor_map(Tile& tile, const Slice& global, const Box& box);

}  // namespace flatir::passes
