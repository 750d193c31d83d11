#pragma once

// Internal.

#include <flatir/ir/storage/slots.h>

#include <unordered_map>

namespace flatir::ir {

/// Finds the constant, type or layout that a builder has made already, so that each is one node.
class Interner {
 public:
  static constexpr Kinds kKinds = kShareable - Var::kKinds;

  /// The id of the node with this content. If there is none, it is the next id of `nodes`, and the
  /// caller makes that node.
  std::uint32_t intern(const Nodes& nodes, Kind kind, std::uint32_t type, const Slots& slots);
  void add_all(const Nodes& nodes);

 private:
  std::pmr::monotonic_buffer_resource arena_;
  /// Ids by the hash of their content, which only the nodes themselves hold.
  std::pmr::unordered_multimap<std::uint64_t, std::uint32_t> ids_{&arena_};
};

}  // namespace flatir::ir
