#pragma once

// Internal: simplifies expressions of a function that is being built.

#include <flatir/ir/builder.h>
#include <flatir/passes/facts.h>
#include <flatir/passes/optimize/rule.h>
#include <flatir/passes/pass.h>

namespace flatir::passes {

/// The constant that an expression on constants gives, if the GPU would give the same bits and it
/// does not fault; or the operand that a constant condition picks.
std::optional<ir::Expr> fold(ir::Builder& out, Facts& facts, ir::Expr expr);

class Simplifier {
 public:
  Simplifier(ir::Builder& out, Facts& facts, std::span<const Rule> rules = standard_rules())
      : out_(out), facts_(facts), rules_(rules) {}

  /// Simplifies the outermost operation of an expression whose operands are already simple.
  ir::Expr step(ir::Expr expr);
  /// Simplifies an expression's arithmetic from the leaves up.
  ir::Expr operator()(ir::Expr expr);

 private:
  using Matched = std::array<std::optional<ir::Expr>, Pattern::kWildcards.size()>;

  std::optional<ir::Expr> apply_rules(ir::Binary expr);
  std::optional<ir::Expr> simplify_cast(ir::Cast cast);
  ir::Expr instantiate(const Pattern& pattern, const Matched& matched, const Ranges& ranges,
                       ir::DType type);

  ir::Builder& out_;
  Facts& facts_;
  std::span<const Rule> rules_;
  int depth_ = 0;
};

/// The pass `simplify`, with other rules.
Result<ir::Function> simplify_with(std::span<const Rule> rules, const ir::Function& function,
                                   const Context& context);

}  // namespace flatir::passes
