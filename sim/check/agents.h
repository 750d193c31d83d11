#pragma once

#include <flatir/sim/check/clock.h>
#include <flatir/sim/machine/queue.h>

#include <array>
#include <map>
#include <optional>
#include <utility>
#include <vector>

namespace flatir::sim {

/// Numbers the agents of a cluster: its warps, and then each stream of work when it is first used.
/// All clusters use the same numbers, so an access can be described after its cluster has ended.
class Agents {
 public:
  explicit Agents(u32 warps) : queues_(warps) {
    for (u32 warp = 0; warp < warps; ++warp) about_.push_back({warp});
  }

  static Agent of_warp(u32 warp) { return static_cast<Agent>(warp); }
  Agent of_queue(u32 warp, Work work) {
    return named(queues_[warp][static_cast<u32>(work)], {warp, work});
  }
  /// The copies by one warp that report to one mbarrier.
  Agent of_deliveries(u32 warp, u64 barrier) { return named(deliveries_[{barrier, warp}], {warp}); }

  [[nodiscard]] u32 warp_of(Agent agent) const { return about(agent).warp; }
  [[nodiscard]] std::optional<Work> work_of(Agent agent) const { return about(agent).work; }
  [[nodiscard]] bool is_asynchronous(Agent agent) const {
    return static_cast<std::size_t>(agent) >= queues_.size();
  }

 private:
  struct About {
    u32 warp = 0;
    std::optional<Work> work;
  };

  [[nodiscard]] const About& about(Agent agent) const {
    return about_[static_cast<std::size_t>(agent)];
  }
  Agent named(std::optional<Agent>& agent, const About& about) {
    if (!agent) {
      agent = static_cast<Agent>(about_.size());
      about_.push_back(about);
    }
    return *agent;
  }

  std::vector<About> about_;
  std::vector<std::array<std::optional<Agent>, kKindsOfWork>> queues_;
  std::map<std::pair<u64, u32>, std::optional<Agent>> deliveries_;
};

}  // namespace flatir::sim
