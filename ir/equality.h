#pragma once

// Structural equality ignores locations and the names of variables. Types count, and floats
// compare by their bits.

#include <flatir/ir/module.h>

namespace flatir::ir {

/// For two nodes of one tree, whose variables must be the very same.
[[nodiscard]] bool same(Node a, Node b);

struct Difference {
  /// From the root, as a tree dump names it: "body[0].value.b".
  std::string path;
  /// The innermost nodes that differ.
  Node a;
  Node b;
};

/// For nodes of any two trees, whose variables are paired as they first appear.
[[nodiscard]] std::optional<Difference> first_difference(Node a, Node b);

/// A function's name within its module does not count, but its `global_symbol` does.
[[nodiscard]] bool structural_equal(const Function& a, const Function& b);
[[nodiscard]] std::uint64_t structural_hash(const Function& function);

/// Functions are paired by name, in any order. Images do not count.
Result<bool> structural_equal(const Module& a, const Module& b);
Result<std::uint64_t> structural_hash(const Module& module);

}  // namespace flatir::ir
