#pragma once

#include <flatir/sim/machine/kernel.h>
#include <flatir/sim/machine/tensor_core.h>

#include <span>

// Matrices in a warp's registers, as `mma.sync` and `wgmma` have them. Lane l holds a part of row
// l / 4, or of that plus 8. `registers` is row 0 of the warp's register file.
namespace flatir::sim {

/// Rows of A or B. A lane holds word l % 4 of each half of its row.
struct OperandFragment {
  /// The first halves of each eight rows, and then their second halves.
  std::span<const Reg> regs;

  void read(const Row* registers, OperandRow* rows, Simd simd = best_simd()) const;
};

/// Sixteen rows of an accumulator. A lane holds two neighbouring columns of every eight, in two
/// registers or in the halves of one.
struct AccumulatorFragment {
  std::span<const Reg> regs;
  bool is_half = false;

  void read(const Row* registers, Strip* strips, Simd simd = best_simd()) const;
  void write(Row* registers, const Strip* strips, Simd simd = best_simd()) const;
};

}  // namespace flatir::sim
