#pragma once

// Internal: which loads a statement can change.

#include <flatir/passes/facts.h>

#include <set>

namespace flatir::passes {

/// Names a part of memory that no other part overlaps: one allocation, or all the parameters
/// together. `std::nullopt` means that the tensor may alias any memory.
using MemoryPart = std::optional<std::uint32_t>;

[[nodiscard]] MemoryPart part_of(Facts& facts, ir::Var tensor);

/// What some statements may write. A barrier, like any opaque call, may write everything.
struct Writes {
  bool everything = false;
  std::set<std::uint32_t> parts;

  /// Tells `facts` of the tensors that are defined within `node`.
  static Writes within(ir::Node node, Facts& facts, const ir::Registry& operators);

  [[nodiscard]] bool may_change(MemoryPart part) const {
    return everything || (part ? parts.contains(*part) : !parts.empty());
  }
};

/// Whether the operand in this position is evaluated only under some condition, or where a variable
/// of the expression itself is in scope.
[[nodiscard]] bool is_guarded(ir::Node parent, std::size_t position);

}  // namespace flatir::passes
