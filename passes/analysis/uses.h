#pragma once

// Internal: how a function uses its variables and calls its callees.

#include <flatir/ir/module.h>

#include <set>

namespace flatir::passes {

struct Uses {
  std::uint32_t loads = 0;
  std::uint32_t stores = 0;
  /// As a value, which for a tensor lets it be reached under another name.
  std::uint32_t other = 0;
};

/// By the variable's id.
[[nodiscard]] std::vector<Uses> count_uses(const ir::Function& function);

/// The names of the functions that are called or launched within a node.
[[nodiscard]] std::set<std::string> callees_of(ir::Node node);

[[nodiscard]] bool uses_operator(const ir::Function& function, std::string_view prefix);

/// Whether a `break` or `continue` within this body belongs to the loop around it.
[[nodiscard]] bool leaves_early(ir::Node body);

/// The call that is the whole value of a statement.
[[nodiscard]] std::optional<ir::Call> whole_value_call(ir::Stmt stmt);

/// How often a loop runs, if its bounds and step are constants and the step is positive.
[[nodiscard]] std::optional<ir::Wide> trip_count(ir::Expr begin, ir::Expr end, ir::Expr step);

/// Whether the expression is a scalar integer or bool that a Range can describe.
[[nodiscard]] inline bool is_integral(ir::Expr expr) {
  const ir::DType type = expr.dtype();
  return type.is_scalar() && !type.is_float() && type.bits() <= 64;
}

}  // namespace flatir::passes
