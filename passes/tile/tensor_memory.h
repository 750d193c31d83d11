#pragma once

// Internal: addresses in tensor memory. Its layouts count lanes, and elements along a lane.

#include <flatir/passes/tile/digit_pairs.h>

namespace flatir::passes {

inline constexpr std::int64_t kTmemLanes = 128;
/// The lane is the upper half of an address, and the column the lower.
inline constexpr std::int64_t kTmemLaneStride = 1 << 16;

[[nodiscard]] inline Stride across_lanes(std::int64_t lanes) {
  return {lanes, std::string(ir::axis::kTmemLane)};
}
[[nodiscard]] inline Stride along_lane(std::int64_t elements) {
  return {elements, std::string(ir::axis::kTmemColumn)};
}

/// A slice of tensor memory, with its layout.
struct TmemSlice {
  Slice slice;
  SliceLayout layout;
  Digits replicas;
  /// How many elements a column of 32 bits holds.
  std::int64_t per_column;
  /// The address of the tensor.
  ir::Expr base;

  static Result<TmemSlice> of(Tile& tile, const Slice& slice);

  [[nodiscard]] Point origin(Tile& tile) const { return Point(layout.size(), tile.out.expr(0)); }
  /// The address of an element for an instruction. Refuses unless its lane is a multiple of
  /// `lane_step` below `lane_limit`, and it starts a group of `columns` columns.
  [[nodiscard]] Result<ir::Expr> address(Tile& tile, const Point& point, std::int64_t lane_step,
                                         std::int64_t lane_limit, std::int64_t columns = 1) const;
};

}  // namespace flatir::passes
