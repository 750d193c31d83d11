#pragma once

// Internal: tiles that a layout spreads over the registers of several threads.

#include <flatir/passes/tile/tile.h>

namespace flatir::passes {

/// The one axis into which a fragment turns lanes, warps and the rest.
inline constexpr std::string_view kThreadAxis = "thread";

/// The axes that count threads, each with the number of threads in one of its steps.
inline constexpr std::array<std::pair<std::string_view, std::int64_t>, 5> kThreadAxes{
    {{ir::axis::kLane, 1},
     {ir::axis::kThreadInWarpgroup, 1},
     {ir::axis::kThread, 1},
     {ir::axis::kWarp, kWarpThreads},
     {ir::axis::kWarpInWarpgroup, kWarpThreads}}};

/// Nothing for an axis that does not count threads.
[[nodiscard]] std::optional<std::int64_t> threads_per_step(std::string_view axis);

/// Whether the layout spreads the elements over threads.
[[nodiscard]] bool is_fragment(const Slice& slice);

/// The digits of one dimension, most significant first.
using Digits = std::vector<ir::Layout::Iter>;

/// Which threads hold each index, with no regard to the registers that they keep it in.
[[nodiscard]] Digits owners_of(const Digits& digits);

/// Removes the least significant digits, if they are these. What is left counts blocks.
[[nodiscard]] bool take(Digits& digits, const Digits& lowest);

/// The digits that all tensor-core fragments start with. In each 8 by 8 block, four lanes share a
/// row, and each holds two adjacent elements of it in adjacent places.
[[nodiscard]] bool take_block(Digits& rows, Digits& columns);

/// A slice's layout with every thread axis counted in threads of the scope.
struct Fragment {
  SliceLayout dimensions;
  Digits replicas;

  /// Refuses a slice that is not spread over exactly the threads of the scope.
  static Result<Fragment> of(Tile& tile, const Slice& slice);
};

/// Of the threads that differ only in these digits, whether this is the first.
[[nodiscard]] ir::Expr is_first(ir::Builder& out, ir::Expr thread, const Digits& digits);

/// Loops over the points that one thread holds, `width` at a time in the last dimension.
Result<> for_each_held(Tile& tile, const SliceLayout& layout, int width, const Visit& visit);

}  // namespace flatir::passes
