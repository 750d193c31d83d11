#pragma once

// Internal: the tile operations, as their operators' rows and their lowerings both see them.

#include <flatir/ir/views.h>

namespace flatir::ir {

inline constexpr std::string_view kTileMap = "tirx.tile.map";
inline constexpr std::string_view kTilePermuteLayout = "tirx.tile.permute_layout";
inline constexpr std::string_view kTileScaledGemmAsync = "tirx.tile.scaled_gemm_async";

/// Like `op::kTensorMap`, with the options that few copies ask for.
inline constexpr std::string_view kTensorMapWithOptions = "tirx.cuda.tensor_map_with_options";

/// An operation that computes each element of its destination from one element of each source.
struct ElementwiseOperation {
  /// What follows the destination. Where a slice is not required, a number will do too.
  enum class Sources : std::uint8_t {
    None,
    Number,
    Slice,
    /// A slice that is computed with, whatever its type.
    One,
    Two,
    Three,
    /// A condition, which is not converted, and two more.
    Choice,
    /// A function that takes the place of `formula`, and its operands, which are not converted.
    Function,
  };

  std::string_view name;
  std::string_view summary;
  Sources sources;
  /// The operands have the working dtype. With no sources, there is one operand, which is zero.
  Expr (*formula)(std::span<const Expr> operands);
  bool needs_floats = false;
  /// The PTX instruction that computes it with a chosen rounding, if there is one.
  std::string_view rounded_by{};
  /// False if the source must have the destination's dtype.
  bool converts = true;
  /// Whether the result is added to the destination, atomically, instead of replacing it.
  bool adds = false;

  /// False if it only moves or converts elements.
  [[nodiscard]] bool computes() const {
    return needs_floats || sources == Sources::One || sources == Sources::Two ||
           sources == Sources::Three;
  }
};

/// An operation that folds each row of its source into one element.
struct ReductionOperation {
  std::string_view name;
  /// Add, Max or Min.
  BinaryOp combine;
  /// What it gives for a row, such as "sum".
  std::string_view result;
};

[[nodiscard]] std::span<const ElementwiseOperation> elementwise_operations();
[[nodiscard]] std::span<const ReductionOperation> reduction_operations();

/// Null for an operator that is not in the table.
[[nodiscard]] const ElementwiseOperation* find_elementwise(std::string_view op);
[[nodiscard]] const ReductionOperation* find_reduction(std::string_view op);

/// What an operation converts its operands to, unless `compute=` names another dtype. That is the
/// destination's, but a narrow one widens to 32 bits for a reduction, and a storage type for any
/// arithmetic.
[[nodiscard]] DType usual_working_dtype(std::string_view op, DType destination);

// The operands of each operation by name. Each takes a call that has been verified.

/// Of `copy`, `copy_async` and `permute_layout`.
struct CopyOperands {
  explicit CopyOperands(Call call);

  Expr dst;
  Expr src;
};

struct ReductionOperands {
  explicit ReductionOperands(Call call);

  Expr dst;
  Expr src;
  Expr axes;
  bool accumulates;
};

/// D = alpha A B + beta C. Untransposed, A is (M, K) and B is (K, N).
struct GemmOperands {
  explicit GemmOperands(Call call);

  Expr d;
  Expr a;
  Expr b;
  Expr c;
  bool transpose_a;
  bool transpose_b;
  Expr alpha;
  Expr beta;
};

/// C = A B^T, plus C if `accumulates`. Untransposed, A is (M, K) and B is (N, K).
struct AsyncGemmOperands {
  explicit AsyncGemmOperands(Call call);

  Expr c;
  Expr a;
  Expr b;
  bool transpose_a;
  bool transpose_b;
  Expr accumulates;
  /// Of `scaled_gemm_async`: the factors of A and of B, one for each block of a row.
  std::optional<std::array<Expr, 2>> scales;
};

}  // namespace flatir::ir
