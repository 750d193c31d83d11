#pragma once

// Internal: what a lowering of a tile operation is given, and the table of lowerings.

#include <flatir/passes/addressing.h>

#include <unordered_map>

namespace flatir::passes {

/// A box within a tensor, seen without its dimensions of extent 1.
struct Slice {
  ir::Var tensor;
  /// One for each dimension of the tensor.
  std::vector<ir::Expr> begins;
  /// The dimensions that remain, and their extents.
  std::vector<std::size_t> axes;
  std::vector<ir::Expr> extents;

  [[nodiscard]] ir::TensorType type() const { return tensor.tensor_type(); }
  /// The tensor's indices for a point of the slice.
  [[nodiscard]] std::vector<ir::Expr> at(std::span<const ir::Expr> point) const;
};

/// For each dimension of a slice, how its steps move, most significant first.
using SliceLayout = std::vector<std::vector<ir::Layout::Iter>>;

/// One tile operation, already in the builder.
struct Tile {
  ir::Builder& out;
  Facts& facts;
  ir::Call call;
  /// The address of each tensor in tensor memory, by the variable's id.
  const std::unordered_map<std::uint32_t, ir::Expr>& tmem_addresses;
  Addressing addressing{out, facts};
  Simplifier simplify{out, facts};

  /// "thread", "warp", "warpgroup", "cta" or "cluster".
  [[nodiscard]] std::string_view scope() const;
  /// How many threads take part.
  [[nodiscard]] Result<std::int64_t> threads() const;
  /// Which of them this is.
  Result<ir::Expr> thread();

  Result<Slice> slice(std::size_t operand);
  Result<SliceLayout> layout(const Slice& slice);

  /// Emits a loop from 0 that the facts know of, for the compiler to unroll if it is short.
  Result<> loop(std::string_view name, ir::Expr extent,
                const std::function<Result<>(ir::Expr)>& body);
  void emit_call(std::string_view op, const ir::Operands& args) {
    out.evaluate(out.call(op, args));
  }
};

/// Why a lowering does not apply.
template <class... Args>
[[nodiscard]] Diagnostic refuse(fmt::format_string<Args...> format, Args&&... args) {
  return error(Code::NoLowering, format, std::forward<Args>(args)...);
}

// Each either emits the operation or refuses it; what it emitted before refusing is discarded.
Result<> lower_by_threads(Tile& tile);
Result<> lower_by_fragments(Tile& tile);
Result<> lower_tmem_copy(Tile& tile);
Result<> lower_tcgen05_gemm(Tile& tile);

}  // namespace flatir::passes
