#include <flatir/sim/check/order.h>
#include <flatir/sim/machine/warp.h>

#include <algorithm>

namespace flatir::sim {
namespace {

Agent agent_of(u32 warp) { return static_cast<Agent>(warp + 1); }

Epoch epoch_of(const Warp& warp, LaneMask lanes, u32 time) {
  return contains(lanes, warp.live) ? Epoch{time} : Epoch{0, time, lanes};
}

bool is_tensor_transfer(std::optional<Work> work) {
  return work == Work::TensorLoad || work == Work::TensorStore;
}

std::size_t hash_of(u64 address) { return address * 0x9E3779B97F4A7C15 >> 48; }

}  // namespace

void Clock::raise(Agent agent, const Epoch& epoch) {
  const auto at = static_cast<std::size_t>(agent);
  if (at >= epochs_.size()) epochs_.resize(at + 1);
  epochs_[at].join(epoch);
}

void Clock::join(const Clock& other) {
  if (other.epochs_.size() > epochs_.size()) epochs_.resize(other.epochs_.size());
  for (std::size_t at = 0; at < other.epochs_.size(); ++at) epochs_[at].join(other.epochs_[at]);
}

void Order::reset(std::size_t warps) {
  warps_.resize(warps);
  agents_.assign(1, {});
  for (WarpState& state : warps_) {
    new_agent(static_cast<u32>(agents_.size() - 1), std::nullopt);
    state.now = 1;
    state.few_lanes = 0;
    state.queues = {};
    for (Clock* clock : {&state.tensor_fenced, &state.before_next, &state.before_last})
      clock->clear();
    for (Knowledge* known : {&state.everyone, &state.few, &state.fenced, &state.unfenced}) {
      known->clear();
    }
  }
  barrier_agents_.clear();
  flags_.clear();
}

Agent Order::new_agent(u32 warp, std::optional<Work> work) {
  agents_.push_back({warp, work});
  return static_cast<Agent>(agents_.size() - 1);
}

Order::Stamp Order::now(const Warp& warp) const {
  return {agent_of(warp.index_in_cluster), warps_[warp.index_in_cluster].now};
}

Order::Stamp Order::queued(const Warp& warp, Work work, Ticket ticket) {
  // A wgmma group belongs to the warpgroup, so one warp's wait covers the other three.
  const u32 owner = warp.index_in_cluster - (work == Work::Wgmma ? warp.index_in_block % 4 : 0);
  Agent& agent = warps_[owner].queues[static_cast<u32>(work)];
  if (agent == Agent{}) agent = new_agent(owner, work);
  return {agent, ticket};
}

Order::Stamp Order::signalling(const Warp& warp, u64 barrier, Knowledge& gathered) {
  Agent& agent = barrier_agents_[{barrier, warp.index_in_cluster}];
  if (agent == Agent{}) agent = new_agent(warp.index_in_cluster, std::nullopt);
  const u32 time = ++about(agent).copies;
  release(warp, warp.active, gathered);
  gathered.raise(agent, {time});
  return {agent, time};
}

LaneMask Order::unknown(const Warp& warp, LaneMask lanes, Clock Knowledge::* sense, Stamp stamp,
                        LaneMask of) const {
  const WarpState& state = warps_[warp.index_in_cluster];
  const LaneMask missed = (state.everyone.*sense)[stamp.agent].misses(stamp.time, of);
  if (missed == 0 || !contains(state.few_lanes, lanes)) return missed;
  return (state.few.*sense)[stamp.agent].misses(stamp.time, missed);
}

const Clock& Order::visible_to(const Warp& warp) const {
  return warps_[warp.index_in_cluster].everyone.visible;
}

const char* Order::missing_tensor_fence(const Warp& warp, Stamp stamp) const {
  const WarpState& state = warps_[warp.index_in_cluster];
  const auto has = [&](const Clock& clock) { return clock[stamp.agent].latest() >= stamp.time; };
  const bool own =
      is_tensor_transfer(work_of(stamp.agent)) && warp_of(stamp.agent) == warp.index_in_cluster;
  if (own || has(state.tensor_fenced)) return nullptr;
  const bool released = !is_tensor_transfer(work_of(stamp.agent)) || has(state.everyone.visible) ||
                        has(state.few.visible) || has(state.unfenced.visible);
  return released ? "tcgen05.fence::after_thread_sync" : "tcgen05.fence::before_thread_sync";
}

Knowledge& Order::learning(const Warp& warp, LaneMask lanes) {
  WarpState& state = warps_[warp.index_in_cluster];
  // Later accesses get a later time, so that each has one horizon.
  ++state.now;
  if (contains(lanes, warp.live)) return state.everyone;
  state.few_lanes |= lanes;
  return state.few;
}

void Order::release(const Warp& warp, LaneMask lanes, Knowledge& into, Strength strength) {
  WarpState& state = warps_[warp.index_in_cluster];
  const Agent self = now(warp).agent;
  const Epoch own = epoch_of(warp, lanes, state.now++);
  const bool with_few = (lanes & state.few_lanes) != 0;
  into.ordered.join(state.everyone.ordered);
  if (with_few) into.ordered.join(state.few.ordered);
  into.ordered.raise(self, own);
  if (strength == Strength::Relaxed) return into.join_fenced(state.fenced);
  into.join_fenced(state.everyone);
  if (with_few) into.join_fenced(state.few);
  into.visible.raise(self, own);
}

void Order::acquire(const Warp& warp, LaneMask lanes, const Knowledge& from, Strength strength) {
  Knowledge& known = learning(warp, lanes);
  known.ordered.join(from.ordered);
  (strength == Strength::Ordering ? known : warps_[warp.index_in_cluster].unfenced)
      .join_fenced(from);
}

void Order::converge(const Warp& warp, LaneMask lanes) {
  WarpState& state = warps_[warp.index_in_cluster];
  const Stamp stamp = now(warp);
  learning(warp, lanes).raise(stamp.agent, epoch_of(warp, lanes, stamp.time));
  if (state.few_lanes == 0 || !contains(lanes, warp.live)) return;
  state.everyone.join(state.few);
  state.few.clear();
  state.few_lanes = 0;
}

Order::Stamp Order::issue_together(std::span<const Warp> group, Ticket ticket) {
  const Stamp stamp = queued(group[0], Work::Wgmma, ticket);
  std::array<u32, 4>& times = about(stamp.agent).issue_times.emplace_back();
  for (u32 at = 0; at < times.size(); ++at) times[at] = warps_[group[at].index_in_cluster].now++;
  return stamp;
}

void Order::complete(const Warp& warp, Work work, Ticket ticket) {
  const Agent agent = queued(warp, work, ticket).agent;
  Knowledge& known = learning(warp, warp.active);
  known.ordered.raise(agent, epoch_of(warp, warp.active, ticket));
  if (!is_tensor_transfer(work)) known.visible.raise(agent, epoch_of(warp, warp.active, ticket));
  if (work != Work::Wgmma || ticket == 0) return;
  u32 member = warp_of(agent);
  for (const u32 time : about(agent).issue_times[ticket - 1])
    known.ordered.raise(agent_of(member++), {time});
}

Knowledge Order::after_work(const Warp& warp, Work work, Ticket ticket) {
  Knowledge known;
  release(warp, warp.active, known);
  known.raise(queued(warp, work, ticket).agent, epoch_of(warp, warp.active, ticket));
  if (work == Work::TensorMma) {
    known.ordered.join(warps_[warp.index_in_cluster].before_last);
    known.visible.join(warps_[warp.index_in_cluster].before_last);
  }
  return known;
}

void Order::memory_fence(const Warp& warp, bool acquires, bool releases) {
  WarpState& state = warps_[warp.index_in_cluster];
  if (acquires) learning(warp, warp.active).join_fenced(state.unfenced);
  if (releases) release(warp, warp.active, state.fenced);
}

void Order::proxy_fence(const Warp& warp, Clock Knowledge::* sense) {
  scratch_.clear();
  release(warp, warp.active, scratch_);
  (learning(warp, warp.active).*sense).join(scratch_.visible);
}

void Order::tensor_fence_before(const Warp& warp) {
  WarpState& state = warps_[warp.index_in_cluster];
  Knowledge& known = learning(warp, warp.active);
  for (std::size_t at = warps_.size(); at < agents_.size(); ++at) {
    if (!is_tensor_transfer(agents_[at].work)) continue;
    const auto agent = static_cast<Agent>(at);
    Epoch epoch = state.everyone.ordered[agent];
    epoch.join(known.ordered[agent]);
    known.visible.raise(agent, epoch);
    state.fenced.visible.raise(agent, epoch);
  }
  if (const Agent agent = state.queues[static_cast<u32>(Work::TensorMma)]; agent != Agent{})
    about(agent).fences.push_back({state.now, warp.fenced_products});
}

void Order::tensor_fence_after(const Warp& warp) {
  WarpState& state = warps_[warp.index_in_cluster];
  for (const Knowledge* known : {&state.everyone, &state.few, &state.unfenced}) {
    state.tensor_fenced.join(known->visible);
  }
  for (std::size_t at = warps_.size(); at < agents_.size(); ++at) {
    const std::vector<PipelineFence>& fences = agents_[at].fences;
    if (fences.empty()) continue;
    const Agent issuer = agent_of(agents_[at].warp);
    const u32 known =
        std::max(state.everyone.ordered[issuer].latest(), state.few.ordered[issuer].latest());
    const auto after = std::ranges::upper_bound(fences, known, {}, &PipelineFence::time);
    if (after != fences.begin())
      state.before_next.raise(static_cast<Agent>(at), {std::prev(after)->ticket});
  }
}

Order::Stamp Order::enter_pipeline(const Warp& warp, Ticket ticket) {
  WarpState& state = warps_[warp.index_in_cluster];
  state.before_last.join(state.before_next);
  return queued(warp, Work::TensorMma, ticket);
}

bool Order::follows_in_pipeline(Stamp later, Stamp earlier) const {
  if (work_of(later.agent) != Work::TensorMma) return false;
  return earlier.agent == later.agent ||
         warps_[warp_of(later.agent)].before_last[earlier.agent].all >= earlier.time;
}

void Order::strong_read(const Warp& warp, const PerLane<u64>& addresses, Strength strength) {
  acquire(warp, warp.active, flags_, strength);
  if (exchange == nullptr) return;
  u32 last = 0;
  for (const u32 lane : Each(warp.active)) {
    last = std::max(last, exchange->last_write[hash_of(addresses[lane])]);
  }
  scratch_.clear();
  scratch_.raise(kOtherClusters, {last});
  acquire(warp, warp.active, scratch_, strength);
}

void Order::strong_write(const Warp& warp, const PerLane<u64>& addresses, Strength strength) {
  release(warp, warp.active, flags_, strength);
  if (exchange == nullptr) return;
  const u32 write = ++exchange->writes;
  for (const u32 lane : Each(warp.active)) exchange->last_write[hash_of(addresses[lane])] = write;
  const auto publish = [&](std::vector<Publication>& log, Epoch epoch) {
    if (epoch.latest() > (log.empty() ? 0 : log.back().time))
      log.push_back({epoch.latest(), write});
  };
  for (std::size_t at = 1; at < agents_.size(); ++at) {
    publish(agents_[at].ordered, flags_.ordered[static_cast<Agent>(at)]);
    publish(agents_[at].visible, flags_.visible[static_cast<Agent>(at)]);
  }
}

void Order::note_horizon(const Warp& warp, Stamp stamp) {
  if (exchange == nullptr) return;
  const WarpState& state = warps_[warp.index_in_cluster];
  const auto reach = [&](Clock Knowledge::* sense) {
    return std::max((state.everyone.*sense)[kOtherClusters].all,
                    (state.few.*sense)[kOtherClusters].all);
  };
  const Horizon horizon{reach(&Knowledge::ordered), reach(&Knowledge::visible)};
  auto& log = about(stamp.agent).horizons;
  if (horizon != (log.empty() ? Horizon{} : log.back().second))
    log.emplace_back(stamp.time, horizon);
}

Horizon Order::horizon_at(Stamp stamp) const {
  const auto& log = about(stamp.agent).horizons;
  const auto after = std::ranges::upper_bound(log, stamp.time, {}, &std::pair<u32, Horizon>::first);
  return after == log.begin() ? Horizon{} : std::prev(after)->second;
}

Horizon Order::published_at(Stamp stamp) const {
  const auto first = [&](const std::vector<Publication>& log) {
    const auto found = std::ranges::lower_bound(log, stamp.time, {}, &Publication::time);
    return found == log.end() ? UINT32_MAX : found->write;
  };
  return {first(about(stamp.agent).ordered), first(about(stamp.agent).visible)};
}

}  // namespace flatir::sim
