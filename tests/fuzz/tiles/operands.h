#pragma once

// Makes the tensors that operations work on. Each starts with random numbers, and what is in
// shared or local memory at the end is copied to a parameter, where the judge can see it.

#include <flatir/tests/fuzz/tiles/kernel.h>

namespace flatir::fuzz::tiles {

/// What an operation needs of a slice. The rest is left to chance.
struct Request {
  Space space = Space::Global;
  ir::DType dtype;
  Shape shape;
  /// Each actor then gets elements of its own.
  bool written = false;
  /// For each dimension, what its start and the tensor's extent must be multiples of. The slice's
  /// dimensions are then the tensor's last ones, and a tensor with no swizzle is row-major.
  Shape grains;
  /// Of shared memory. With grains, there is none unless it is given.
  std::optional<int> swizzle;
  /// The slice reaches past the edges of its global tensor.
  bool clipped = false;
  /// Even so, it starts inside, as a TMA store must.
  bool starts_inside = false;
  /// The slice takes all of the last dimension.
  bool whole_rows = false;
  bool whole_numbers = false;
};

ir::DType any_dtype(Choices& choices);
/// Any but bool.
ir::DType any_number_dtype(Choices& choices);
/// Global or shared.
Space any_memory(Choices& choices);
/// Often square, and with extents of 1.
Shape any_shape(Choices& choices, int most_elements);
/// The elements in one strip of a swizzled row.
[[nodiscard]] int strip_of(int swizzle, ir::DType dtype);

/// Adds to an index, as a literal or through a parameter.
void shift(Kernel& kernel, Index& index, int amount, bool at_run_time, int grain = 1);

/// A slice of a new tensor, which is usually larger. A local one is each thread's own.
Slice place(Kernel& kernel, const Team& team, const Request& request);

/// Registers that each group of the team holds, in the layout that is spelt.
const Tensor& fragment(Kernel& kernel, const Team& team, ir::DType dtype, const Shape& shape,
                       const std::string& layout, bool whole_numbers = false);

/// A fragment with one row in each thread of a warpgroup. It may be a view of each thread's array.
const Tensor& row_fragment(Kernel& kernel, const Team& team, ir::DType dtype, int columns,
                           bool whole_numbers);

/// Part of what an earlier step wrote, if there is one and chance will have it.
std::optional<Slice> reread(Kernel& kernel, int most_elements);

/// Offers all that a block wrote through this slice to the steps that follow.
void offer(Kernel& kernel, const Team& team, Slice written);

}  // namespace flatir::fuzz::tiles
