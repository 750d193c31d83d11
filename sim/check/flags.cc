#include <flatir/sim/check/flags.h>
#include <flatir/sim/check/shadow.h>
#include <flatir/sim/machine/cluster.h>

#include <algorithm>
#include <ranges>

namespace flatir::sim {
namespace {

std::array<u64, 4> visit_key(const Order& order, const Warp& warp, u32 lane,
                             const StrongAccess& how, u64 address) {
  return {address, how.element_bytes, order.cluster(), warp.index_in_cluster * kLanes + lane};
}

}  // namespace

void Flags::access(Order& order, const Warp& warp, LaneMask lanes, const StrongAccess& how,
                   u64 address) {
  const auto found = flags_.find({address, how.element_bytes});
  Flag* observed = nullptr;
  if (how.reads && found != flags_.end() && found->second.is_current) {
    Flag& flag = found->second;
    const Scope common = std::min(flag.scope, how.scope);
    if (order.domain(warp, common) == domain_of(common, flag.cluster, flag.rank)) observed = &flag;
  }
  if (how.reads) read(order, warp, lanes, how, address, observed);
  if (how.writes) return write(order, warp, lanes, how, address, observed != nullptr);
  if (observed == nullptr) return;

  // A thread that polls has shown all it can with its first read of each write.
  const Moment now = order.now(warp, lanes);
  constexpr int kPollers = 64;
  for (const Event& event : observed->history | std::views::reverse | std::views::take(kPollers)) {
    if (event.writes) break;
    if (event.moment.cluster == now.cluster && event.moment.agent == now.agent &&
        contains(event.moment.lanes, lanes))
      return;
  }
  observed->history.push_back({now, /*writes=*/false, /*observes=*/true});
}

void Flags::read(Order& order, const Warp& warp, LaneMask lanes, const StrongAccess& how,
                 u64 address, const Flag* observed) {
  if (!how.returns) {
    if (observed != nullptr) order.overhear(warp, lanes, observed->mailbox);
    return;
  }
  const Semantics semantics{how.acquires, how.scope};
  if (observed != nullptr) order.receive(warp, lanes, observed->mailbox, semantics);
  if (!warp.kernel->synchronisation.has_acquiring_read) return;

  const bool leaves_some = observed != nullptr && !(how.acquires && how.scope == Scope::Device);
  for (const u32 lane : Each(lanes)) {
    const auto key = visit_key(order, warp, lane, how, address);
    if (const auto earlier = visits_.find(key); how.acquires && earlier != visits_.end())
      order.receive(warp, lane_bit(lane), earlier->second.heard, semantics);
    if (!leaves_some) continue;
    for (const Scope scope : kScopes) {
      const auto found = observed->mailbox.released.find(order.domain(warp, scope));
      if (found != observed->mailbox.released.end())
        visits_[key].heard.released[found->first].join(found->second);
    }
  }
}

void Flags::write(Order& order, const Warp& warp, LaneMask lane, const StrongAccess& how,
                  u64 address, bool continues) {
  const Synchronisation& kernel = warp.kernel->synchronisation;
  Flag& flag = flags_[{address, how.element_bytes}];
  if (!flag.is_current) supersede(address, how.element_bytes, /*forgets=*/false);
  flag.is_current = true;
  if (!continues) flag.mailbox = {};
  flag.cluster = order.cluster();
  flag.rank = warp.block->rank;
  flag.scope = how.scope;

  const Semantics semantics{how.releases, how.scope};
  order.post(warp, lane, flag.mailbox, semantics, kernel.narrowest);
  if (kernel.has_lesser_write) {
    const auto key = visit_key(order, warp, first_lane(lane), how, address);
    if (const auto earlier = visits_.find(key); earlier != visits_.end())
      flag.mailbox.join(earlier->second.released);
    if (how.releases) order.post(warp, lane, visits_[key].released, semantics, kernel.narrowest);
  }

  if (continues && kernel.narrowest_access == Scope::Device) {
    // The checker has dropped a strong write that this one read, so nothing will ask about it.
    const auto read = std::ranges::find(flag.history | std::views::reverse, true, &Event::writes);
    if (!read->is_weak && !read->observes) {
      flag.history.erase(std::prev(read.base()), flag.history.end());
      continues = false;
    }
  }
  flag.history.push_back({order.now(warp, lane), /*writes=*/true, /*observes=*/continues});
}

void Flags::adopt(const Warp& warp, const Moment& weak_write, u64 address, u32 bytes) {
  flags_[{address, bytes}] = {.is_current = true,
                              .cluster = weak_write.cluster,
                              .rank = warp.block->rank,
                              .history = {{.moment = weak_write, .writes = true, .is_weak = true}}};
}

bool Flags::supersede(u64 address, u64 bytes, bool forgets) {
  const u64 granule = address / kGranule * kGranule;
  bool any_left = false;
  for (auto at = flags_.lower_bound({granule, 0});
       at != flags_.end() && at->first.first < granule + kGranule;) {
    const auto [start, size] = at->first;
    if (start < address + bytes && address < start + size) at->second.is_current = false;
    const bool goes = forgets && address <= start && start + size <= address + bytes;
    any_left |= !goes;
    at = goes ? flags_.erase(at) : std::next(at);
  }
  return any_left;
}

bool Flags::was_observed(u64 address, u32 bytes, const Moment& write, bool is_weak,
                         const std::function<bool(const Moment&)>& is_known) const {
  const auto found = flags_.find({address - address % bytes, bytes});
  if (found == flags_.end()) return false;
  const std::vector<Event>& history = found->second.history;
  const auto written = std::find_if(history.rbegin(), history.rend(), [&](const Event& event) {
    return event.writes && event.is_weak == is_weak && event.moment == write;
  });
  if (written == history.rend()) return false;
  for (auto event = written.base(); event != history.end() && event->observes; ++event) {
    if (is_known(event->moment)) return true;
  }
  return false;
}

void Flags::clear() {
  flags_.clear();
  visits_.clear();
}

}  // namespace flatir::sim
