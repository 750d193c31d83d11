#pragma once

// Internal.

#include <flatir/ir/builder.h>
#include <flatir/ir/storage/writer.h>

#include <map>
#include <unordered_map>

namespace flatir::ir {

struct Builder::State {
  std::string name;
  const Registry* operators;

  /// Holds every node ever made, in the order made. `finish` copies out those that are used.
  NodeWriter scratch;
  /// Constants, types and layouts, by their kind and fields.
  std::unordered_map<std::string, std::uint32_t> interned;
  std::map<std::pair<const Nodes*, std::uint32_t>, Node> imported_vars;
  FileSpan place;
  std::optional<Diagnostic> failure;

  std::vector<Var> params;
  std::optional<Type> return_type;
  NamedOperands attrs;
  /// The function's body, and then each open body within it.
  std::vector<std::vector<Stmt>> bodies{1};
};

}  // namespace flatir::ir
