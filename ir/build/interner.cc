#include <flatir/ir/build/interner.h>

#include <algorithm>

namespace flatir::ir {
namespace {

std::uint64_t hash_of(Kind kind, std::uint32_t type, const Slots& slots) {
  constexpr std::uint64_t kOdd = 0x9E3779B97F4A7C15;
  std::uint64_t hash = (std::uint64_t{type} << 8) + static_cast<std::uint64_t>(kind);
  for (const Slot& slot : slots) {
    hash = std::rotl(hash * kOdd, 32) ^
           (slot.is_outside() ? std::hash<std::string_view>()(slot.payload()) : slot.number);
  }
  return hash;
}

}  // namespace

std::uint32_t Interner::intern(const Nodes& nodes, Kind kind, std::uint32_t type,
                               const Slots& slots) {
  const std::uint64_t hash = hash_of(kind, type, slots);
  for (auto at = ids_.find(hash); at != ids_.end() && at->first == hash; ++at) {
    const Node known(&nodes, at->second);
    if (known.kind() == kind && known.entry().type == type &&
        std::ranges::equal(Slots(known), slots)) {
      return known.id();
    }
  }
  return ids_.emplace(hash, nodes.entries.size())->second;
}

void Interner::add_all(const Nodes& nodes) {
  for (std::uint32_t id = 0; id < nodes.entries.size(); ++id) {
    const Node node(&nodes, id);
    if (kKinds.contains(node.kind()))
      ids_.emplace(hash_of(node.kind(), node.entry().type, Slots(node)), id);
  }
}

}  // namespace flatir::ir
