#pragma once

#include <flatir/sim/isa/decoder.h>
#include <flatir/sim/machine/tensor_core.h>

#include <optional>
#include <span>
#include <vector>

// Where the tensor-core instructions keep their operands.
namespace flatir::sim {

struct Touch;

Element element_of(const Type& type);

/// Counts an instruction whose result has this many elements, against the step limit too.
void count_multiplication(const Warp& warp, u32 elements);

/// An operand in shared memory, as the places of its 16-byte chunks.
struct SharedMatrix {
  bool mn_major = false;
  u32 rows = 0;
  /// Two for each row. K-major, they are the row's halves. MN-major, each eight rows have sixteen,
  /// one for each k.
  std::vector<u32> chunks;

  /// Reads the descriptor's fields that wgmma and tcgen05 share. A span of 16 is no swizzle.
  /// Faults the cluster and gives nothing if the
  /// matrix does not lie in shared memory.
  static std::optional<SharedMatrix> from(Warp& warp, u64 descriptor, u32 swizzle_span,
                                          bool mn_major, u32 rows);

  void read(const Block& block, OperandRow* out) const;
  void check(Touch& touch, u32 rank, u32 first_row, u32 row_count) const;
};

// In a fragment, lane l holds row l / 4, or that plus 8, and a pair of elements at column l % 4.

/// Reads one register into the first or second half of eight rows.
void read_fragment(const Row& row, OperandRow* rows, std::size_t half);
/// Reads 16 rows of A from two or four registers.
void read_a_fragment(const Warp& warp, std::span<const Reg> regs, OperandRow* rows);
/// Moves the 16 rows of an accumulator between registers, four for each 8 columns, and strips.
void read_accumulator(const Warp& warp, std::span<const Reg> regs, Strip* strips);
void write_accumulator(Warp& warp, std::span<const Reg> regs, const Strip* strips);

}  // namespace flatir::sim
