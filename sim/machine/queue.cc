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

Ticket Queue::wait(LaneMask lanes, u64 groups_left) {
  PerLane<u64> seen{};
  Ticket last = 0;
  for (Group& group : std::views::reverse(groups_)) {
    for (const u32 lane : Each(group.lanes & lanes)) {
      if (++seen[lane] <= groups_left) continue;
      group.lanes &= ~lane_bit(lane);
      last = std::max(last, group.last);
    }
  }
  std::erase_if(groups_, [](const Group& group) { return group.lanes == 0; });
  perform_through(last);
  awaited_ = std::max(awaited_, last);
  return last;
}

Ticket Queue::wait_for_all() {
  perform_through(issued_);
  return awaited_ = issued_;
}

}  // namespace flatir::sim
