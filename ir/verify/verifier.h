#pragma once

// Internal. A verified tree has these properties, on which everything else relies:
//
// - Each child is of a kind that its field allows, and a node that cannot be shared has one user.
// - Each expression has the type that its operands give, and each statement is well typed.
// - A known operator has the operands, attributes and variables that its row asks for.
// - A variable is defined once, and used only where it is in scope, in types too.
// - `break` and `continue` are in a loop, and neither they nor a returned value leave a region.

#include <flatir/ir/module.h>

namespace flatir::ir {

/// For a tree whose ids all point backward.
Result<> verify(const Tree& tree, const Registry& operators);

/// For a tree that has just been compacted, so that each node has the users it should. Its other
/// nodes are copies of verified ones, for which only the scope can have changed.
Result<> verify_new_nodes(const Tree& tree, std::span<const std::uint32_t> ids,
                          const Registry& operators);

/// The typing rule of one node whose children have passed theirs.
Result<> check_types(Node node, const Registry& operators);

/// A Call or a RegionStmt against its operator's row.
Result<> check_operator(Node node, const Operator& row);

/// The variables in the types of `params` that are not themselves among them, as they appear.
[[nodiscard]] std::vector<Var> symbols_in(std::span<const Var> params);

}  // namespace flatir::ir
