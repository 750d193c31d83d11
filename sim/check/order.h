#pragma once

#include <flatir/sim/check/agents.h>
#include <flatir/sim/check/knowledge.h>

#include <span>
#include <vector>

namespace flatir::sim {

struct Warp;

/// When an agent of the cluster did something.
struct Stamp {
  Agent agent{};
  u32 time = 0;
};

/// By domain: what came before the `fence.sc` that have been executed there.
using FenceOrder = std::map<Domain, Clock>;

/// What happens before the next instruction of each thread of a cluster.
class Order {
 public:
  Order(Agents& agents, FenceOrder& fence_order) : agents_(agents), fence_order_(fence_order) {}

  void start(u32 cluster, std::span<const Warp> warps);

  [[nodiscard]] u32 cluster() const { return cluster_; }
  [[nodiscard]] Domain domain(const Warp& warp, Scope scope) const;
  /// The stamp of the warp's ordinary accesses.
  [[nodiscard]] Stamp now(const Warp& warp) const;
  [[nodiscard]] Moment now(const Warp& warp, LaneMask lanes) const;
  Stamp queued(const Warp& warp, Work work, Ticket ticket);

  /// The lanes of a moment that some of the asking lanes do not know, and those that none does.
  struct Unknown {
    LaneMask to_some = 0;
    LaneMask to_all = 0;
  };
  /// A lane knows what it knows in any of the senses.
  [[nodiscard]] Unknown unknown(const Warp& warp, LaneMask lanes, Senses senses,
                                const Moment& moment) const;
  /// By agent, the time up to which all is visible to these lanes. Empty if they differ.
  [[nodiscard]] std::span<const u32> settled(const Warp& warp, LaneMask lanes) const;
  [[nodiscard]] bool is_divided(const Warp& warp) const;
  [[nodiscard]] bool knows_of_block(const Warp& warp, LaneMask lanes, u32 rank) const;
  [[nodiscard]] bool follows_earlier_grids(const Warp& warp, LaneMask lanes) const;

  // Synchronisation between threads.

  void send(const Warp& warp, LaneMask lanes, Mailbox& to, Semantics semantics = {}) {
    post(warp, lanes, to, semantics, Scope::Block);
    tick(warp);
  }
  /// `send`, for an instruction that sends lane by lane and then calls `tick`. Nothing is filed for
  /// scopes below `narrowest`.
  void post(const Warp& warp, LaneMask lanes, Mailbox& to, Semantics semantics, Scope narrowest);
  void tick(const Warp& warp);
  /// What the semantics do not acquire is kept for a later fence.
  void receive(const Warp& warp, LaneMask lanes, const Mailbox& from, Semantics semantics = {});
  /// Receives only what needs no acquire.
  void overhear(const Warp& warp, LaneMask lanes, const Mailbox& from);
  void synchronise(const Warp& warp, LaneMask lanes);
  void exit(const Warp& warp, Mailbox& to);
  void await_earlier_grids(const Warp& warp);

  void fence(const Warp& warp, const Fence& fence);
  /// A fence between proxies: what the active lanes know in some senses, they now know in another.
  void promote(const Warp& warp, Senses from, Sense to);

  // Asynchronous work.

  /// The stamp of a new copy that reports to an mbarrier, which is told of it.
  Stamp deliver(const Warp& warp, u64 barrier, Mailbox& gathered);
  /// What an arrival at an mbarrier will carry, once the active lanes' work up to a ticket is done.
  Mailbox after_work(const Warp& warp, Work work, Ticket ticket, u64 barrier);
  /// A warpgroup issues a wgmma. Whoever sees it complete knows that all four warps got this far.
  Stamp issue_together(std::span<const Warp> group, Ticket ticket);
  /// The lanes have seen their work up to a ticket end.
  void complete(const Warp& warp, LaneMask lanes, Work work, Ticket ticket);
  /// The stamp of a `tcgen05.mma` or `.cp`. It follows in the tensor core's pipeline those of other
  /// warps that a pair of fences has put before it.
  /// A product gives a key for the place and shape of its accumulator.
  Stamp enter_pipeline(const Warp& warp, Ticket ticket, std::optional<u64> accumulator);
  [[nodiscard]] std::optional<u64> accumulator_of(Stamp work) const {
    return warps_[agents_.warp_of(work.agent)].accumulators[work.time - 1];
  }
  [[nodiscard]] bool follows_in_pipeline(Stamp later, const Moment& earlier) const;
  void fence_before_thread_sync(const Warp& warp, Ticket last_product);

 private:
  /// The agents whose lanes are the thread's own: its warp, and three queues of copies.
  static constexpr u32 kOwnAgents = 4;

  /// What each of some lanes knows in one sense: all the clock, and its own lane of its own agents
  /// up to these times. So lanes that differ only in knowing themselves share one view.
  struct View {
    Clock clock;
    std::array<u32, kOwnAgents> own{};

    /// Program order has no end, so a view that is passed on stops it at `now`.
    void join(const View& other, u32 now);
    friend bool operator==(const View&, const View&) = default;
  };
  using Views = BySense<View>;
  template <class T>
  using ByScope = std::array<T, kScopes.size()>;

  /// Lanes of a warp that know the same. A warp that acts as one has a single cohort.
  struct Cohort {
    LaneMask lanes = 0;
    Views known;
    /// What a relaxed write releases thanks to earlier fences, and what relaxed reads have left for
    /// a fence to acquire. Null for nothing.
    std::shared_ptr<const ByScope<Views>> fenced;
    std::shared_ptr<const ByScope<Knowledge>> unfenced;
  };

  struct WarpState {
    u32 now = 1;
    u32 deliveries = 0;
    /// The lanes that exist.
    LaneMask lanes = 0;
    std::vector<Cohort> cohorts;
    /// What a pair of fences had put before the warp's last product or copy.
    Clock before_last_product;
    /// By ticket.
    std::vector<std::optional<u64>> accumulators;
    /// In a warpgroup's first warp, by ticket: the time of each warp when a wgmma was issued.
    std::vector<std::array<u32, 4>> issue_times;
  };

  /// Changes the cohorts of these lanes, splitting and merging them as needed.
  template <class Change>
  void update(const Warp& warp, LaneMask lanes, Change change);
  [[nodiscard]] std::optional<u32> own_position(const Warp& warp, const Moment& moment) const;
  /// Adds what the lanes know by a view, and what each knows of itself.
  void publish(const Warp& warp, LaneMask lanes, const View& view, Clock& to);
  void acquire_fence(Cohort& cohort, const Fence& fence) const;
  void release_fence(Cohort& cohort, const Fence& fence, u32 now) const;
  void join_fence_order(const Warp& warp, Scope scope);

  Agents& agents_;
  FenceOrder& fence_order_;
  u32 cluster_ = 0;
  std::vector<WarpState> warps_;
};

}  // namespace flatir::sim
