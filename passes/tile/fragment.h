#pragma once

// Internal: tiles that a layout spreads over the registers of several threads.

#include <flatir/ir/operators/mma.h>
#include <flatir/passes/tile/tile.h>

namespace flatir::passes {

/// A Fragment counts lanes, warps and the other thread axes on this one axis, in threads.
inline constexpr std::string_view kThreadAxis = "thread";

/// The axes that count threads, each with the number of threads in one of its steps.
inline constexpr std::array<std::pair<std::string_view, std::int64_t>, 5> kThreadAxes{
    {{ir::axis::kLane, 1},
     {ir::axis::kThreadInWarpgroup, 1},
     {ir::axis::kThread, 1},
     {ir::axis::kWarp, kWarpThreads},
     {ir::axis::kWarpInWarpgroup, kWarpThreads}}};

/// How many threads one step along the axis passes. `std::nullopt` if it does not count threads.
[[nodiscard]] std::optional<std::int64_t> threads_per_step(std::string_view axis);

/// Whether the layout spreads the elements over threads.
[[nodiscard]] bool is_fragment(const Slice& slice);

/// Which threads hold each index, with no regard to the registers that they keep it in.
[[nodiscard]] Digits owners_of(const Digits& digits);

/// If `digits` end in `lowest`, removes those and returns true. What is left counts the repeats.
[[nodiscard]] bool match_digits(Digits& digits, const Digits& lowest);

/// The same for both dimensions of a Fragment, against what one instruction holds.
[[nodiscard]] bool match_fragment(Digits& rows, Digits& columns, const ir::MmaFragment& atom);

/// A slice's layout with every thread axis counted in threads of the scope.
struct Fragment {
  SliceLayout dimensions;
  Digits replicas;

  /// Refuses a slice that is not spread over exactly the threads of the scope.
  static Result<Fragment> of(Tile& tile, const Slice& slice);
};

/// The address of a point of a fragment, for an instruction that takes whole registers from there.
Result<ir::Expr> register_address(Tile& tile, const Slice& slice, const Point& point);

/// Whether this thread is the first of those that differ only in these digits. It picks one writer
/// among the threads that hold copies of an element.
[[nodiscard]] ir::Expr is_first(ir::Builder& out, ir::Expr thread, const Digits& digits);

/// Loops over the points that one thread holds, `width` at a time in the last dimension.
Result<> for_each_held(Tile& tile, const SliceLayout& layout, int width, const Visit& visit);

}  // namespace flatir::passes
