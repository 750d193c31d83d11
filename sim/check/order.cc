#include <flatir/sim/check/order.h>
#include <flatir/sim/machine/cluster.h>

#include <algorithm>

namespace flatir::sim {
namespace {

/// The queues that each thread waits for by itself, in their order in `View::own` after the warp.
constexpr std::array kOwnWork{Work::Copy, Work::BulkRead, Work::BulkWrite};
constexpr u32 kProgramOrder = UINT32_MAX;

std::optional<u32> position_of(std::optional<Work> work) {
  const auto* found = std::ranges::find(kOwnWork, work);
  if (found == kOwnWork.end()) return std::nullopt;
  return static_cast<u32>(found - kOwnWork.begin()) + 1;
}

std::span<const Scope> scopes_within(Scope scope) {
  return std::span(kScopes).first(static_cast<u32>(scope) + 1);
}

/// The sense that a restricted fence gives to what it passes on, or none if it passes nothing.
std::optional<Sense> restricted(Sense sense, Fence::Restriction restriction) {
  if (restriction == Fence::Restriction::None) return sense;
  if (restriction == Fence::Restriction::Inits) return std::nullopt;
  if (contains(kCausal, senses(sense))) return Sense::SharedOnly;
  const Senses kept = senses(Sense::SharedOnly, Sense::InitsOnly, Sense::SharedProxied);
  return contains(kept, senses(sense)) ? std::optional(sense) : std::nullopt;
}

template <class T>
std::shared_ptr<T> copy_of(const std::shared_ptr<const T>& shared) {
  return shared != nullptr ? std::make_shared<T>(*shared) : std::make_shared<T>();
}

}  // namespace

void Order::View::join(const View& other, u32 now) {
  clock.join(other.clock);
  for (u32 at = 0; at < kOwnAgents; ++at)
    own[at] = std::max(own[at], other.own[at] == kProgramOrder ? now : other.own[at]);
}

void Order::start(u32 cluster, std::span<const Warp> warps) {
  cluster_ = cluster;
  warps_.resize(warps.size());
  for (const Warp& warp : warps) {
    WarpState& state = warps_[warp.index_in_cluster];
    state.cohorts.clear();
    state = {.lanes = warp.live, .cohorts = std::move(state.cohorts)};
    Cohort& all = state.cohorts.emplace_back(Cohort{warp.live});
    all.known[Sense::Ordered].own[0] = all.known[Sense::Visible].own[0] = kProgramOrder;
  }
}

Domain Order::domain(const Warp& warp, Scope scope) const {
  return domain_of(scope, cluster_, warp.block->rank);
}

Stamp Order::now(const Warp& warp) const {
  return {Agents::of_warp(warp.index_in_cluster), warps_[warp.index_in_cluster].now};
}

Moment Order::now(const Warp& warp, LaneMask lanes) const {
  return {cluster_, now(warp).agent, now(warp).time, lanes};
}

void Order::tick(const Warp& warp) { ++warps_[warp.index_in_cluster].now; }

Stamp Order::queued(const Warp& warp, Work work, Ticket ticket) {
  // A wgmma group belongs to the warpgroup, so one warp's wait covers the other three.
  const u32 owner = warp.index_in_cluster - (work == Work::Wgmma ? warp.index_in_block % 4 : 0);
  return {agents_.of_queue(owner, work), ticket};
}

std::optional<u32> Order::own_position(const Warp& warp, const Moment& moment) const {
  if (moment.cluster != cluster_ || agents_.warp_of(moment.agent) != warp.index_in_cluster)
    return std::nullopt;
  return agents_.is_asynchronous(moment.agent) ? position_of(agents_.work_of(moment.agent)) : 0;
}

Order::Unknown Order::unknown(const Warp& warp, LaneMask lanes, Senses senses,
                              const Moment& moment) const {
  const std::optional<u32> own = own_position(warp, moment);
  Unknown unknown{0, moment.lanes};
  for (const Cohort& cohort : warps_[warp.index_in_cluster].cohorts) {
    const LaneMask asking = cohort.lanes & lanes;
    if (asking == 0) continue;
    Moment left = moment;
    LaneMask themselves = 0;
    for (const u32 sense : Each(senses)) {
      const View& view = cohort.known[sense];
      if (own && moment.time <= view.own[*own]) themselves = asking;
      if ((left.lanes = view.clock.misses(left)) == 0) break;
    }
    unknown.to_some |= std::has_single_bit(asking) ? left.lanes & ~themselves : left.lanes;
    unknown.to_all &= left.lanes & ~themselves;
  }
  return unknown;
}

std::span<const u32> Order::settled(const Warp& warp, LaneMask lanes) const {
  const Clock* common = nullptr;
  for (const Cohort& cohort : warps_[warp.index_in_cluster].cohorts) {
    if ((cohort.lanes & lanes) == 0) continue;
    const Clock& visible = cohort.known[Sense::Visible].clock;
    if (common != nullptr && *common != visible) return {};
    common = &visible;
  }
  return common != nullptr ? common->whole_times(cluster_) : std::span<const u32>();
}

bool Order::is_divided(const Warp& warp) const {
  return warps_[warp.index_in_cluster].cohorts.size() > 1;
}

bool Order::knows_of_block(const Warp& warp, LaneMask lanes, u32 rank) const {
  return std::ranges::any_of(warp.cluster->blocks[rank].warps, [&](const Warp& other) {
    const Moment start{cluster_, Agents::of_warp(other.index_in_cluster), 1};
    return unknown(warp, lanes, senses(Sense::Ordered), start).to_some != kAllLanes;
  });
}

bool Order::follows_earlier_grids(const Warp& warp, LaneMask lanes) const {
  return std::ranges::none_of(warps_[warp.index_in_cluster].cohorts, [&](const Cohort& cohort) {
    return (cohort.lanes & lanes) != 0 && cohort.known[Sense::AfterEarlierGrids].clock.empty();
  });
}

template <class Change>
void Order::update(const Warp& warp, LaneMask lanes, Change change) {
  std::vector<Cohort>& cohorts = warps_[warp.index_in_cluster].cohorts;
  for (std::size_t at = 0, count = cohorts.size(); at < count; ++at) {
    if ((cohorts[at].lanes & lanes) == 0) continue;
    if (!contains(lanes, cohorts[at].lanes)) {
      cohorts.push_back(cohorts[at]);
      cohorts.back().lanes &= ~lanes;
      cohorts[at].lanes &= lanes;
    }
    change(cohorts[at]);
  }
  if (cohorts.size() == 1) return;
  for (Cohort& changed : cohorts) {
    if ((changed.lanes & lanes) == 0) continue;
    const auto twin = std::ranges::find_if(cohorts, [&](const Cohort& other) {
      return &other != &changed && other.lanes != 0 && other.fenced == changed.fenced &&
             other.unfenced == changed.unfenced && other.known == changed.known;
    });
    if (twin != cohorts.end()) twin->lanes |= std::exchange(changed.lanes, 0);
  }
  std::erase_if(cohorts, [](const Cohort& cohort) { return cohort.lanes == 0; });
}

void Order::publish(const Warp& warp, LaneMask lanes, const View& view, Clock& to) {
  const WarpState& state = warps_[warp.index_in_cluster];
  to.join(view.clock);
  // Lanes that do not exist have done nothing, and with them a short warp is known as a whole.
  lanes |= ~state.lanes;
  if (view.own[0] != 0)
    to.raise({cluster_, now(warp).agent, std::min(view.own[0], state.now), lanes});
  for (u32 at = 1; at < kOwnAgents; ++at) {
    if (const Ticket ticket = view.own[at]; ticket != 0)
      to.raise({cluster_, queued(warp, kOwnWork[at - 1], ticket).agent, ticket, lanes});
  }
}

void Order::post(const Warp& warp, LaneMask lanes, Mailbox& to, Semantics semantics,
                 Scope narrowest) {
  for (const Cohort& cohort : warps_[warp.index_in_cluster].cohorts) {
    const LaneMask senders = cohort.lanes & lanes;
    if (senders == 0) continue;
    for (const u32 sense : Each(kAlwaysSent))
      publish(warp, senders, cohort.known[sense], to.sent[sense]);
    for (const Scope scope : std::span(kScopes).subspan(static_cast<u32>(narrowest))) {
      const bool releases = semantics.orders && scope <= semantics.scope;
      if (!releases && cohort.fenced == nullptr) continue;
      const Views& views = releases ? cohort.known : (*cohort.fenced)[static_cast<u32>(scope)];
      Knowledge& released = to.released[domain(warp, scope)];
      for (const u32 sense : Each(kReleased)) publish(warp, senders, views[sense], released[sense]);
    }
  }
  // Lanes that have exited came first, though nothing has released what they did.
  if (contains(lanes, warp.live)) to.sent[Sense::Ordered].raise(now(warp, kAllLanes));
}

void Order::receive(const Warp& warp, LaneMask lanes, const Mailbox& from, Semantics semantics) {
  update(warp, lanes, [&](Cohort& cohort) {
    for (const u32 sense : Each(kAlwaysSent)) cohort.known[sense].clock.join(from.sent[sense]);
    for (const Scope scope : kScopes) {
      const auto found = from.released.find(domain(warp, scope));
      if (found == from.released.end()) continue;
      if (semantics.orders && scope <= semantics.scope) {
        for (const u32 sense : Each(kReleased))
          cohort.known[sense].clock.join(found->second[sense]);
        continue;
      }
      const auto unfenced = copy_of(cohort.unfenced);
      (*unfenced)[static_cast<u32>(scope)].join(found->second);
      if (cohort.unfenced == nullptr || *unfenced != *cohort.unfenced) cohort.unfenced = unfenced;
    }
  });
}

void Order::overhear(const Warp& warp, LaneMask lanes, const Mailbox& from) {
  receive(warp, lanes, {from.sent});
}

void Order::synchronise(const Warp& warp, LaneMask lanes) {
  Mailbox common;
  send(warp, lanes, common);
  receive(warp, lanes, common);
}

void Order::exit(const Warp& warp, Mailbox& to) {
  WarpState& state = warps_[warp.index_in_cluster];
  for (Cohort& cohort : state.cohorts) {
    if (const LaneMask leaving = cohort.lanes & warp.active)
      publish(warp, leaving, cohort.known[Sense::Ordered], to.sent[Sense::Ordered]);
    cohort.lanes &= ~warp.active;
  }
  std::erase_if(state.cohorts, [](const Cohort& cohort) { return cohort.lanes == 0; });
}

void Order::await_earlier_grids(const Warp& warp) {
  update(warp, warp.active, [&](Cohort& cohort) {
    cohort.known[Sense::AfterEarlierGrids].clock.raise({cluster_, Agents::of_warp(0), 1});
  });
}

void Order::acquire_fence(Cohort& cohort, const Fence& fence) const {
  if (cohort.unfenced == nullptr) return;
  for (const Scope scope : scopes_within(fence.scope)) {
    for (const u32 sense : Each(kReleased)) {
      if (const auto to = restricted(static_cast<Sense>(sense), fence.restriction))
        cohort.known[*to].clock.join((*cohort.unfenced)[static_cast<u32>(scope)][sense]);
    }
  }
  if (fence.scope == Scope::Device && fence.restriction == Fence::Restriction::None)
    cohort.unfenced = nullptr;
}

void Order::release_fence(Cohort& cohort, const Fence& fence, u32 now) const {
  const auto fenced = copy_of(cohort.fenced);
  for (const Scope scope : scopes_within(fence.scope)) {
    Views& views = (*fenced)[static_cast<u32>(scope)];
    for (const u32 sense : Each(kReleased)) {
      if (const auto to = restricted(static_cast<Sense>(sense), fence.restriction))
        views[*to].join(cohort.known[sense], now);
    }
    if (fence.restriction == Fence::Restriction::Inits) views[Sense::InitsOnly].own[0] = now;
  }
  cohort.fenced = fenced;
}

/// Lanes that fence together could have done so in any order, so none learns from another.
void Order::join_fence_order(const Warp& warp, Scope scope) {
  update(warp, warp.active, [&](Cohort& cohort) {
    for (const Scope within : scopes_within(scope))
      cohort.known[Sense::ByFenceOrder].clock.join(fence_order_[domain(warp, within)]);
    // At a narrower scope, the two fences might not hold each other's thread.
    if (scope != Scope::Device) return;
    View& released = cohort.known[Sense::SequenceReleased];
    cohort.known[Sense::SequenceAcquired].clock.join(released.clock);
    released.join(cohort.known[Sense::Visible], now(warp).time);
  });
  Clock before;
  for (const Cohort& cohort : warps_[warp.index_in_cluster].cohorts) {
    for (const u32 sense : Each((cohort.lanes & warp.active) != 0 ? kCausal : 0))
      publish(warp, cohort.lanes & warp.active, cohort.known[sense], before);
  }
  for (const Scope within : scopes_within(scope)) fence_order_[domain(warp, within)].join(before);
}

void Order::fence(const Warp& warp, const Fence& fence) {
  if (fence.acquires)
    update(warp, warp.active, [&](Cohort& cohort) { acquire_fence(cohort, fence); });
  if (fence.is_sequential) join_fence_order(warp, fence.scope);
  if (fence.releases)
    update(warp, warp.active,
           [&](Cohort& cohort) { release_fence(cohort, fence, now(warp).time); });
  tick(warp);
}

void Order::promote(const Warp& warp, Senses from, Sense to) {
  update(warp, warp.active, [&](Cohort& cohort) {
    for (const u32 sense : Each(from)) cohort.known[to].join(cohort.known[sense], now(warp).time);
  });
  tick(warp);
}

/// The end of a copy shows the copy itself, and not what its thread did before.
Stamp Order::deliver(const Warp& warp, u64 barrier, Mailbox& gathered) {
  const Stamp stamp{agents_.of_deliveries(warp.index_in_cluster, barrier),
                    ++warps_[warp.index_in_cluster].deliveries};
  const Moment copy{cluster_, stamp.agent, stamp.time};
  gathered.sent[Sense::Ordered].raise(copy);
  gathered.released[domain_of(Scope::Block, cluster_, rank_of(barrier))][Sense::Visible].raise(
      copy);
  send(warp, warp.active, gathered, {.orders = false});
  return stamp;
}

Mailbox Order::after_work(const Warp& warp, Work work, Ticket ticket, u64 barrier) {
  const bool is_commit = work == Work::TensorMma;
  Mailbox told;
  send(warp, warp.active, told, {.orders = is_commit});
  Clock done;
  done.raise({cluster_, queued(warp, work, ticket).agent, ticket, warp.active});
  if (is_commit) {
    // A commit also stands for `tcgen05.fence::before_thread_sync`.
    done.join(warps_[warp.index_in_cluster].before_last_product);
    told.sent[Sense::TensorReleased].join(told.sent[Sense::Ordered]);
    told.sent[Sense::TensorReleased].join(done);
  }
  told.sent[Sense::Ordered].join(done);
  Knowledge released = told.released[domain(warp, Scope::Block)];
  released[Sense::Visible].join(done);
  told.released = {{domain_of(Scope::Block, cluster_, rank_of(barrier)), std::move(released)}};
  return told;
}

Stamp Order::issue_together(std::span<const Warp> group, Ticket ticket) {
  std::array<u32, 4>& times = warps_[group[0].index_in_cluster].issue_times.emplace_back();
  for (u32 at = 0; at < times.size(); ++at) times[at] = warps_[group[at].index_in_cluster].now++;
  return queued(group[0], Work::Wgmma, ticket);
}

void Order::complete(const Warp& warp, LaneMask lanes, Work work, Ticket ticket) {
  if (ticket == 0) return;
  const Moment done{cluster_, queued(warp, work, ticket).agent, ticket};
  const std::optional<u32> own = position_of(work);
  update(warp, lanes, [&](Cohort& cohort) {
    for (const Sense sense : {Sense::Ordered, Sense::Visible}) {
      View& view = cohort.known[sense];
      own ? void(view.own[*own] = std::max(view.own[*own], ticket)) : view.clock.raise(done);
    }
    if (work != Work::Wgmma) return;
    u32 member = agents_.warp_of(done.agent);
    for (const u32 time : warps_[member].issue_times[ticket - 1])
      cohort.known[Sense::Ordered].clock.raise({cluster_, Agents::of_warp(member++), time});
  });
}

Stamp Order::enter_pipeline(const Warp& warp, Ticket ticket, std::optional<u64> accumulator) {
  WarpState& state = warps_[warp.index_in_cluster];
  state.accumulators.resize(ticket);
  state.accumulators.back() = accumulator;
  for (const Cohort& cohort : state.cohorts) {
    if ((cohort.lanes & warp.active) != 0)
      state.before_last_product.join(cohort.known[Sense::TensorAcquired].clock);
  }
  return queued(warp, Work::TensorMma, ticket);
}

bool Order::follows_in_pipeline(Stamp later, const Moment& earlier) const {
  if (agents_.work_of(later.agent) != Work::TensorMma ||
      agents_.work_of(earlier.agent) != Work::TensorMma || earlier.cluster != cluster_)
    return false;
  return earlier.agent == later.agent ||
         warps_[agents_.warp_of(later.agent)].before_last_product.knows(earlier);
}

void Order::fence_before_thread_sync(const Warp& warp, Ticket last_product) {
  update(warp, warp.active, [&](Cohort& cohort) {
    Clock& released = cohort.known[Sense::TensorReleased].clock;
    released.join(cohort.known[Sense::Ordered].clock);
    if (last_product != 0) {
      released.raise({cluster_, queued(warp, Work::TensorMma, last_product).agent, last_product,
                      cohort.lanes});
    }
  });
}

}  // namespace flatir::sim
