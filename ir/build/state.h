#pragma once

// Internal.

#include <flatir/ir/build/interner.h>
#include <flatir/ir/builder.h>
#include <flatir/ir/storage/writer.h>

#include <map>

namespace flatir::ir {

struct Builder::State {
  std::string name;
  const Registry* operators;

  /// Holds every node ever made, in the order made. `finish` copies out those that are used.
  NodeWriter scratch;
  /// How many of those, from the first on, are copies of nodes that have been verified.
  std::size_t verified = 0;
  Interner interned;
  /// For the lists of children that `remake` hands to the writer.
  std::pmr::monotonic_buffer_resource lists;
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
