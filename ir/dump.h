#pragma once

#include <flatir/ir/module.h>

#include <string>
#include <string_view>
#include <vector>

namespace flatir::ir {

struct DumpOptions {
  /// Fields to leave out, on nodes of any kind.
  std::vector<std::string> hide;
  /// Adds what the plain dump omits: the type of each expression, and a function's attributes and
  /// return type.
  bool types = false;
};

/// The tree that TIRx's `ir.format_tree` prints, one node to a line.
[[nodiscard]] std::string dump(Node node, const DumpOptions& options = {});
/// A module of one function and no attributes dumps as that function.
Result<std::string> dump(const Module& module, const DumpOptions& options = {});

/// Follows a path of the dump's field names, such as "body[0].args[1]" or "attrs['note']".
/// `[i]` on a sequence is short for `.seq[i]`.
Result<Node> node_at(Node root, std::string_view path);

/// Whether a node of some kind has this field.
[[nodiscard]] bool is_field_name(std::string_view name);

}  // namespace flatir::ir
