#pragma once

// A function's parameters, read as those of a GEMM.

#include <flatir/engine/arguments.h>

#include "suite.h"

namespace flatir::bench {

/// D = alpha A B^T + beta C, as one call has it. Parameters are named by their position.
struct Product {
  /// How the factors SFA and SFB are laid out. The scripts that take each form describe it.
  enum class Scaling : std::uint8_t {
    None,
    /// fp8_blocks.py
    Blocks,
    /// block_scaled.py
    Chunks,
    /// int4_weights.py
    Weights,
  };

  std::size_t a = 0;
  std::size_t b = 1;
  std::size_t d = 2;
  std::optional<std::size_t> c{};
  std::optional<std::size_t> sfa{};
  std::optional<std::size_t> sfb{};
  std::optional<std::size_t> sizes{};
  /// Whether A is stored as (K, M), and B as (K, N).
  bool along_m = false;
  bool along_n = false;
  Scaling scaling = Scaling::None;
  /// Of B, and of A too unless the product is mixed.
  ir::DType input{};
  bool is_mixed = false;
  ir::DType output{};
  /// Of B's factors.
  ir::DType factor{};

  // These are known once there are arguments.
  std::int64_t m = 0;
  std::int64_t n = 0;
  std::int64_t k = 0;
  std::int64_t batch = 1;
  double alpha = 1;
  double beta = 0;
  /// How many rows of A each matrix of B multiplies. Without `sizes`, one has them all.
  std::vector<std::int64_t> groups{};

  /// `std::nullopt` unless the function takes three matrices, or only what the suite's GEMMs take
  /// and under their names.
  static std::optional<Product> of(const ir::Function& function);

  /// The inputs that the function needs for `given`, whose M, N and K it may call otherwise.
  [[nodiscard]] Result<Values> inputs_for(const ir::Function& function, Values given) const;
  /// Fills in the numbers.
  Result<> measure(const ir::Function& function, std::span<const runtime::Argument> arguments,
                   std::span<const runtime::Array* const> arrays);
};

}  // namespace flatir::bench
