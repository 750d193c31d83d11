#pragma once

// Internal: what the passes behind `--check` share.

#include <flatir/ir/operators/checks.h>
#include <flatir/passes/optimize/simplifier.h>
#include <flatir/passes/rewriter.h>

namespace flatir::passes {

/// One of our own, or of those that have CUDA's names and take a mask of lanes.
[[nodiscard]] inline bool is_warp_shuffle(ir::Call call) {
  return call.op_name().starts_with("tirx.cuda.shfl") ||
         call.op_name().starts_with("tirx.cuda.__shfl");
}

/// Builds run-time checks, leaving out those that the facts already prove.
class Checks {
 public:
  Checks(ir::Builder& out, Facts& facts) : out_(out), facts_(facts), simplify_(out, facts) {}

  /// The value, behind a check that the condition holds.
  ir::Expr that(ir::Expr condition, std::string_view fault, ir::Expr value);
  /// The same check as a statement.
  void require(ir::Expr condition, std::string_view fault);
  /// An operation that reports an overflow, a division by zero or a shift out of range. Any other
  /// expression comes back as it is.
  ir::Expr arithmetic(ir::Expr expr);
  /// An element, behind a check of each index.
  ir::TensorLoad access(ir::Var tensor, ir::List<ir::Expr> indices);

  /// A shuffle delivers the value of one lane, and the others may give anything. So where its
  /// operand is checked, this moves the check to the value that arrives.
  std::optional<ir::Expr> across_shuffle(ir::Call call);

  /// Evaluates `value` once, and gives `use` an expression for it that is safe to repeat.
  ir::Expr once(ir::Expr value, const std::function<ir::Expr(ir::Expr)>& use);
  /// Each lane of a vector, or a scalar alone.
  std::vector<ir::Expr> lanes(ir::Expr value);
  /// Whether the condition holds in every lane.
  ir::Expr all(ir::Expr condition);

 private:
  ir::Expr within(ir::Expr index, ir::Expr extent, std::string_view tensor);

  ir::Builder& out_;
  Facts& facts_;
  Simplifier simplify_;
};

/// Tells whether a rewrite is within a loop whose slices have been checked whole. A check of each
/// element there would find nothing more, and would slow NVRTC down tenfold.
class CheckedLoops {
 public:
  explicit CheckedLoops(Rewriter& rewriter);
  CheckedLoops(const CheckedLoops&) = delete;
  CheckedLoops& operator=(const CheckedLoops&) = delete;
  ~CheckedLoops() = default;

  [[nodiscard]] bool inside() const { return inside_; }

 private:
  bool inside_ = false;
};

}  // namespace flatir::passes
