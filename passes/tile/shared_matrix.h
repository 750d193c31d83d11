#pragma once

// Internal: a tensor core's view of a matrix in shared memory.

#include <flatir/ir/operators/mma.h>
#include <flatir/ir/operators/tile_operations.h>
#include <flatir/passes/tile/tile.h>

namespace flatir::passes {

/// Where in shared memory a slice's first element is, before any swizzle.
struct SharedAddress {
  /// A uint32.
  ir::Expr tensor;
  /// From there, in bytes.
  ir::Expr offset;
};

/// The fields of a matrix descriptor, before an architecture encodes them. Offsets are in bytes.
struct SharedMatrix {
  /// Whether adjacent elements run along M or N instead of K.
  bool mn_major = false;
  /// 16 when there is no swizzle.
  std::int64_t swizzle_bytes;
  std::int64_t leading_offset;
  std::int64_t stride_offset;
  SharedAddress address;
  /// From there to the start of each instruction's part of K.
  std::vector<std::int64_t> steps;

  /// 0 for no swizzle, and then 1, 2 and 3 from the widest down.
  [[nodiscard]] std::uint64_t swizzle_code() const {
    return swizzle_bytes == 128 ? 1 : swizzle_bytes == 64 ? 2 : swizzle_bytes == 32 ? 3 : 0;
  }
};

/// The swizzle of a slice, of length 0 if it has none. Refuses one that no descriptor can name, and
/// a tensor that does not start where the pattern does.
Result<ir::Swizzle> descriptor_swizzle(Tile& tile, const Slice& slice);

[[nodiscard]] SharedAddress unswizzled_address(Tile& tile, const Slice& slice);

/// Derives the descriptor from the slice's layout, which must be one that the hardware can walk.
/// The slice is (rows, K), or (K, rows) if it is transposed.
Result<SharedMatrix> describe_matrix(Tile& tile, const Slice& slice, bool transposed,
                                     const ir::MmaAtom& atom);

/// The descriptor for each instruction's part of K. They differ only in the address.
class Descriptors {
 public:
  /// Binds the first. `high_bits` are the fields that differ between architectures. Only the
  /// matrix's `tensor` is masked and shifted, which the assembler can then do once for all stages.
  Descriptors(ir::Builder& out, std::string_view name, const SharedMatrix& matrix,
              std::uint64_t high_bits);

  ir::Expr operator[](std::size_t step) const;

 private:
  ir::Var low_;
  std::uint64_t high_;
  std::vector<std::int64_t> steps_;
};

[[nodiscard]] Descriptors tcgen05_descriptors(ir::Builder& out, std::string_view name,
                                              const SharedMatrix& matrix);

/// Some of the rows of a matrix that is (rows, K), or (K, rows) if it is transposed.
[[nodiscard]] Slice rows_of(Slice matrix, bool transposed, std::int64_t first, std::int64_t count);

/// The inputs of a `gemm_async`, and the instruction that multiplies them.
struct Product {
  const ir::MmaAtom& atom;
  Slice a;
  Slice b;
  bool transpose_a;
  bool transpose_b;
  /// K.
  std::int64_t depth;
  ir::Expr accum;

  static Result<Product> of(Tile& tile, const ir::AsyncGemmOperands& gemm, ir::MmaFamily family);
  [[nodiscard]] const ir::MmaType& type_of(const Slice& input) const {
    return *atom.input(input.dtype());
  }
  /// Checks the shapes of A and B against C's. `blocks` thread blocks each hold a part of B.
  [[nodiscard]] Result<> check_fits(std::int64_t rows, std::int64_t columns,
                                    std::int64_t blocks) const;
  /// Whether the instruction for this part of K adds to C.
  [[nodiscard]] ir::Operand accumulates(std::size_t step) const {
    return step == 0 ? ir::Operand(accum) : true;
  }
};

}  // namespace flatir::passes
