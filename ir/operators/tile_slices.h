#pragma once

// Internal: what the script reader, the printer and the lowerings agree on about the operands of a
// tile operation.

#include <flatir/ir/layout.h>

namespace flatir::ir {

namespace attr {
/// The dtype to convert the operands to, in place of the destination's.
inline constexpr std::string_view kCompute = "compute";
/// Of a tile operation with `clip`: the value of an element that is read outside its tensor.
inline constexpr std::string_view kPadding = "padding";
/// For each slice among the operands, a tuple of the axes that broadcasting leaves out.
inline constexpr std::string_view kSqueeze = "squeeze";
/// Of a copy of 64 lanes of tensor memory: it takes the first 16 of every 32 lanes instead.
inline constexpr std::string_view kHalfLanes = "half_lanes";
}  // namespace attr

/// A dtype that an attribute gives as a type or by its name; false for anything else.
[[nodiscard]] DType dtype_named_by(Expr attribute);

/// Of the elements of a slice or a tensor, or of a number.
[[nodiscard]] DType element_dtype(Expr operand);

/// The iters of a constant layout that belong to each dimension of the shape, most significant
/// first, with adjacent ones merged and those of extent 1 left out. `std::nullopt` if some iter
/// straddles two dimensions unevenly.
std::optional<std::vector<std::vector<Layout::Iter>>> group_by_dimension(
    const Layout& layout, std::span<const std::int64_t> shape);

/// How one axis of a slice takes part in broadcasting. A long axis has an extent other than 1.
enum class AxisRole : std::uint8_t { Long, Unit, Squeezed };

/// For each long axis of a source, the destination's axis that it goes with. With as many long axes
/// in both they go in order, and else the shapes are aligned at their ends, as in NumPy.
[[nodiscard]] std::optional<std::vector<std::size_t>> broadcast_axes(
    std::span<const AxisRole> destination, std::span<const AxisRole> source);

/// For each slice of an operation, some of its axes.
using SliceAxes = std::vector<std::vector<std::int64_t>>;

/// `A[:, 0]` and `A[:, 0:1]` give equal nodes, but broadcast differently. This keeps the
/// difference.
struct Squeezing {
  /// The value for attr::kSqueeze, or empty if the operation means the same without one.
  SliceAxes axes;
  /// Whether NumPy would pair other axes, and the extents would allow that too.
  bool differs_from_numpy = false;
};

/// The destination comes first. An index drops its axis, but printers also write one for an axis
/// that stays. So it keeps an axis of extent 1, and any axis in a script that may be `printed`.
/// Where that reading does not fit the extents, one that does is taken.
[[nodiscard]] Squeezing squeezing_of(std::span<const TensorRegion> slices, const SliceAxes& indexed,
                                     bool printed);

}  // namespace flatir::ir
