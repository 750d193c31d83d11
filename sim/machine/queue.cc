#include <flatir/sim/machine/queue.h>

#include <algorithm>
#include <ranges>

namespace flatir::sim {

Ticket Queue::push(std::function<void()> work) {
  // Hardware queues are finite too, and a loop that never waits must not exhaust the host.
  constexpr Ticket kDepth = 4096;
  if (work_.size() == kDepth) perform_through(performed_ + kDepth / 2);
  work_.push_back(std::move(work));
  return ++issued_;
}

void Queue::perform_through(Ticket ticket) {
  if (ticket <= performed_) return;
  const auto end = work_.begin() + (ticket - performed_);
  performed_ = ticket;
  std::for_each(work_.begin(), end, [](const auto& work) { work(); });
  work_.erase(work_.begin(), end);
}

std::vector<Queue::Group> Queue::wait(LaneMask lanes, u64 groups_left) {
  PerLane<u64> seen{};
  std::vector<Group> reached;
  LaneMask satisfied = 0;
  for (Group& group : std::views::reverse(groups_)) {
    LaneMask ended = 0;
    for (const u32 lane : Each(group.lanes & lanes))
      ended |= ++seen[lane] > groups_left ? lane_bit(lane) : 0;
    if (!contains(satisfied, ended)) reached.push_back({ended & ~satisfied, group.last});
    satisfied |= ended;
    group.lanes &= ~ended;
  }
  std::erase_if(groups_, [](const Group& group) { return group.lanes == 0; });
  if (!reached.empty()) {
    perform_through(reached.front().last);
    awaited_ = std::max(awaited_, reached.front().last);
  }
  return reached;
}

std::vector<Queue::Group> Queue::wait_for_all() {
  perform_through(issued_);
  return {{kAllLanes, awaited_ = issued_}};
}

}  // namespace flatir::sim
