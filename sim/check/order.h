#pragma once

#include <flatir/sim/check/clock.h>
#include <flatir/sim/machine/queue.h>

#include <array>
#include <map>
#include <optional>
#include <span>
#include <utility>
#include <vector>

namespace flatir::sim {

struct Warp;

/// Whether a synchronising operation also orders memory, or needs a fence to.
enum class Strength : u8 { Relaxed, Ordering };

/// What clusters know of each other through strong accesses to global memory.
///
/// Strong writes are numbered through the launch. Reading one is taken to order everything
/// published before it, at any address. That keeps clocks small, whatever the size of the grid.
struct Exchange {
  u32 writes = 0;
  /// The number of the last write, by a hash of its address.
  std::vector<u32> last_write = std::vector<u32>(std::size_t{1} << 16);
};

/// A position in `Exchange::writes` for each of the two clocks that cross clusters, `ordered` and
/// `visible`.
struct Horizon {
  u32 ordered = 0;
  u32 visible = 0;

  friend bool operator==(Horizon, Horizon) = default;
};

/// The happens-before relation of one cluster, as vector clocks.
class Order {
 public:
  /// When an agent did something.
  struct Stamp {
    Agent agent{};
    u32 time = 0;
  };

  void reset(std::size_t warps);

  /// The stamp of the warp's ordinary accesses.
  [[nodiscard]] Stamp now(const Warp& warp) const;
  Stamp queued(const Warp& warp, Work work, Ticket ticket);
  /// The stamp of a new copy that signals an mbarrier. It is added to the barrier's knowledge.
  Stamp signalling(const Warp& warp, u64 barrier, Knowledge& gathered);
  [[nodiscard]] u32 warp_of(Agent agent) const { return about(agent).warp; }
  [[nodiscard]] std::optional<Work> work_of(Agent agent) const { return about(agent).work; }
  [[nodiscard]] bool is_asynchronous(Agent agent) const {
    return static_cast<std::size_t>(agent) > warps_.size();
  }

  /// Which of an agent's lanes `of` did work at the stamp that does not happen before `lanes`, by
  /// the given clock.
  [[nodiscard]] LaneMask unknown(const Warp& warp, LaneMask lanes, Clock Knowledge::* sense,
                                 Stamp stamp, LaneMask of) const;
  /// What is visible to every lane of the warp.
  [[nodiscard]] const Clock& visible_to(const Warp& warp) const;
  /// The tcgen05 fence that is missing between a stamp and the warp's next instruction, if any.
  [[nodiscard]] const char* missing_tensor_fence(const Warp& warp, Stamp stamp) const;

  void release(const Warp& warp, LaneMask lanes, Knowledge& into,
               Strength strength = Strength::Ordering);
  void acquire(const Warp& warp, LaneMask lanes, const Knowledge& from,
               Strength strength = Strength::Ordering);
  /// The lanes execute one instruction together, and learn what each other knows.
  void converge(const Warp& warp, LaneMask lanes);
  /// A warpgroup issues a wgmma. Whoever sees it complete knows that all four warps got this far.
  Stamp issue_together(std::span<const Warp> group, Ticket ticket);
  /// The active lanes have waited for their work up to a ticket.
  void complete(const Warp& warp, Work work, Ticket ticket);
  /// The knowledge that an arrival by the active lanes will carry, once their work up to the ticket
  /// is done.
  Knowledge after_work(const Warp& warp, Work work, Ticket ticket);

  void memory_fence(const Warp& warp, bool acquires, bool releases);
  void proxy_fence(const Warp& warp, Clock Knowledge::* sense);
  void tensor_fence_before(const Warp& warp);
  void tensor_fence_after(const Warp& warp);
  /// The stamp of a product or copy, which follows in the tensor core's pipeline all those of other
  /// warps that a pair of fences has put before it.
  Stamp enter_pipeline(const Warp& warp, Ticket ticket);
  [[nodiscard]] bool follows_in_pipeline(Stamp later, Stamp earlier) const;

  void strong_read(const Warp& warp, const PerLane<u64>& addresses, Strength strength);
  void strong_write(const Warp& warp, const PerLane<u64>& addresses, Strength strength);

  /// Remembers what the warp knows of other clusters when it makes a global access.
  void note_horizon(const Warp& warp, Stamp stamp);
  [[nodiscard]] Horizon horizon_at(Stamp stamp) const;
  /// The first strong writes that came after a stamp, or the largest number.
  [[nodiscard]] Horizon published_at(Stamp stamp) const;

  /// Null unless the kernel communicates between clusters.
  Exchange* exchange = nullptr;

 private:
  struct WarpState {
    u32 now = 1;
    Knowledge everyone;
    /// What only `few_lanes` know besides.
    Knowledge few;
    LaneMask few_lanes = 0;
    /// What a relaxed write releases, and what relaxed reads leave for a fence to acquire.
    Knowledge fenced;
    Knowledge unfenced;
    /// What `tcgen05.fence::after_thread_sync` has ordered.
    Clock tensor_fenced;
    /// Other warps' products and copies that come before the warp's next, and before its last.
    Clock before_next;
    Clock before_last;
    std::array<Agent, kKindsOfWork> queues{};
  };

  struct Publication {
    u32 time = 0;
    u32 write = 0;
  };

  /// A `tcgen05.fence::before_thread_sync`: its warp's time, and the last product or copy before
  /// it.
  struct PipelineFence {
    u32 time = 0;
    Ticket ticket = 0;
  };

  struct AgentState {
    u32 warp = 0;
    std::optional<Work> work;
    u32 copies = 0;
    /// For a warpgroup's queue, by ticket: the time of each warp when it was issued.
    std::vector<std::array<u32, 4>> issue_times;
    std::vector<PipelineFence> fences;
    std::vector<std::pair<u32, Horizon>> horizons;
    std::vector<Publication> ordered;
    std::vector<Publication> visible;
  };

  [[nodiscard]] const AgentState& about(Agent agent) const {
    return agents_[static_cast<std::size_t>(agent)];
  }
  AgentState& about(Agent agent) { return agents_[static_cast<std::size_t>(agent)]; }
  Agent new_agent(u32 warp, std::optional<Work> work);
  /// The knowledge to update when these lanes synchronise.
  Knowledge& learning(const Warp& warp, LaneMask lanes);

  std::vector<WarpState> warps_;
  std::vector<AgentState> agents_;
  std::map<std::pair<u64, u32>, Agent> barrier_agents_;
  /// What the cluster's strong writes have released, at whatever address.
  Knowledge flags_;
  Knowledge scratch_;
};

}  // namespace flatir::sim
