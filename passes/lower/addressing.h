#pragma once

// Internal: turns logical indices into coordinates, by a tensor's layout.

#include <flatir/passes/optimize/simplifier.h>

namespace flatir::passes {

std::optional<ir::Swizzle> swizzle_of(ir::TensorType type);

/// Builds simplified address arithmetic for tensors of the function being built.
class Addressing {
 public:
  Addressing(ir::Builder& out, Facts& facts) : out_(out), facts_(facts), simplify_(out, facts) {}

  /// int32 if every offset into such a tensor fits in it, else int64.
  static ir::DType offset_type(ir::TensorType type);
  /// How many elements of memory the tensor spans.
  ir::Expr span(ir::TensorType type);

  /// An element's coordinate on one axis, before any swizzle.
  ir::Expr coordinate(ir::TensorType type, std::span<const ir::Expr> indices,
                      std::string_view axis);
  /// An element's offset in memory. If the last index is a vector, so is the offset, and it is a
  /// ramp wherever that can be proved.
  ir::Expr offset(ir::TensorType type, std::span<const ir::Expr> indices);

  /// Whether a vector offset names adjacent elements, aligned as wide instructions need.
  bool is_wide(ir::Var tensor, ir::Expr offset);

 private:
  struct Digit {
    ir::Expr extent;
    ir::Expr stride;
    std::string axis;
  };
  using Digits = std::vector<Digit>;

  std::optional<std::vector<Digits>> digits_by_dimension(ir::TensorType type);
  Digits digits_of(ir::TileLayout layout);
  ir::Expr place(ir::Expr index, const Digits& digits, std::string_view axis, ir::DType type);
  ir::Expr swizzled(ir::Expr offset, ir::Swizzle swizzle);
  ir::Expr swizzled_whole(ir::Expr offset, ir::Swizzle swizzle);
  std::optional<ir::Expr> ramp_offset(ir::TensorType type, std::span<const ir::Expr> indices);

  ir::Builder& out_;
  Facts& facts_;
  Simplifier simplify_;
};

}  // namespace flatir::passes
