#pragma once

// Chooses what an elementwise operation or a reduction computes, wherever its operands are.

#include <flatir/tests/fuzz/tiles/kernel.h>

namespace flatir::fuzz::tiles {

/// Makes a source of a dtype. The first always is a slice, and the maker may choose its dtype.
using SourceMaker = std::function<Slice(ir::DType dtype, bool first)>;

/// Names an operation whose destination is set, gives it sources, and applies it to the model.
/// Where the first source has another dtype than the destination, it is never a copy.
void choose_elementwise(Kernel& kernel, Operation& operation, const SourceMaker& make_source,
                        bool needs_source);

/// The dtype that a reduction of this one gives.
ir::DType reduced_dtype(Choices& choices, ir::DType source);

/// Names a reduction whose operands are set, and applies it to the model. False if none is defined
/// on these values.
[[nodiscard]] bool choose_reduction(Kernel& kernel, Operation& operation);

/// The shape itself, one that differs by extents of 1, or one that NumPy would broadcast to it.
Shape broadcast_shape(Kernel& kernel, Shape shape);

}  // namespace flatir::fuzz::tiles
