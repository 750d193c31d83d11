#pragma once

// Where each element of a tensor lies, in the terms of the memory that holds it.

#include <flatir/cli/layout/picture.h>
#include <flatir/ir/layout.h>

namespace flatir::cli {

/// A tensor of a function, and what is known of where its memory starts.
struct DeclaredTensor {
  ir::Var var;
  Location location;
  /// The allocation that it is a view of, at a constant distance, or else the tensor itself.
  ir::Var base;
  std::int64_t bits_after_base = 0;
};

class Placement {
 public:
  /// Fails unless the tensor's shape and layout are constant. With `offsets`, shared memory is
  /// shown by offset and not by bank.
  static Result<Placement> of(const DeclaredTensor& tensor, bool offsets);

  [[nodiscard]] const std::vector<std::int64_t>& shape() const { return shape_; }
  /// For the element with this row-major position, in its first copy.
  [[nodiscard]] Picture::Cell cell(std::int64_t position) const;
  /// Sentences that say how to read the cells.
  [[nodiscard]] std::vector<std::string> legend() const;

 private:
  enum class Unit : std::uint8_t { Offset, Bank, Register, Thread, TensorMemory };

  Placement(DeclaredTensor tensor, std::vector<std::int64_t> shape, ir::Layout layout,
            bool offsets);

  [[nodiscard]] std::int64_t bits() const { return tensor_.var.tensor_type().dtype().total_bits(); }
  /// "2 elements share a register", for a container of 32 bits.
  [[nodiscard]] std::string packing(std::string_view container) const;

  DeclaredTensor tensor_;
  std::vector<std::int64_t> shape_;
  ir::Layout layout_;
  Unit unit_ = Unit::Offset;
  /// The axes of the layout that the unit does not account for. Cells name them.
  std::vector<std::string> other_axes_;
};

}  // namespace flatir::cli
