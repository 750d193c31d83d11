// The verdict on two accesses to the same bytes, of which at least one writes.

#include <flatir/sim/check/checker.h>
#include <flatir/sim/machine/cluster.h>

#include <algorithm>

namespace flatir::sim {
namespace {

/// Lanes that store one value to one place with one instruction.
bool is_joint_store(const Record& record) {
  return record.use.writes && !record.use.collective && !std::has_single_bit(record.lanes);
}

/// Whether two accesses of one warp are to the same part of one `wmma` accumulator. Whichever lane
/// holds an element then makes both accesses to it.
bool is_same_fragment(const Touch& touch, const Record& earlier) {
  const Warp& warp = touch.warps[0];
  const std::optional<StoredAccumulator>& mine = warp.instruction().accumulator;
  return mine && mine == warp.kernel->code[earlier.pc].accumulator && touch.lanes == earlier.lanes;
}

bool is_guess_at(const Instruction& load, const Instruction& swap) {
  return load.guesses && swap.strong && swap.strong->compares;
}

std::string message_for(Rule rule, std::string_view missing, Use later, Use earlier, Space space,
                        bool across_clusters) {
  switch (rule) {
    case Rule::BarrierInit:
      return "no cluster barrier lies between an mbarrier's initialisation and its use by another "
             "block";
    case Rule::EarlyUse:
      return fmt::format(
          "read of data that has not arrived: nothing has waited for the write to {} memory",
          name_of(space));
    case Rule::SameValue:
      return fmt::format("nothing orders several stores of the same value to {} memory",
                         name_of(space));
    case Rule::VolatileData:
      return fmt::format("nothing orders two volatile accesses to {} memory", name_of(space));
    case Rule::SwapGuess:
      return "an ordinary load takes the first guess for a compare-and-swap that others may be "
             "making";
    case Rule::StaleLoad:
      return "ld.global.nc reads what the kernel has written, and its cache may hold the old value";
    case Rule::ReadOnlyWritten: return "the kernel writes what it has read with ld.global.nc";
    case Rule::PipelineOrder:
      return "these tcgen05 instructions use the same tensor memory, and the manual does not "
             "promise to run them in order";
    case Rule::ReleaseAcquire:
      if (!across_clusters) break;
      return "no release and acquire lie between two blocks' accesses to global memory";
    default: break;
  }
  if (!missing.empty())
    return fmt::format("no {} lies between two accesses to {} memory", missing, name_of(space));
  if (across_clusters) return "nothing orders two blocks' accesses to global memory";
  return fmt::format("nothing orders this {} {} memory after an earlier {}",
                     later.writes ? "write to" : "read of", name_of(space),
                     earlier.writes ? "write" : "read");
}

}  // namespace

Order::Unknown Checker::unknown(const Touch& touch, Senses senses, const Record& earlier) const {
  const Moment moment = earlier.moment();
  Order::Unknown missed;
  for (const Warp& warp : touch.warps) {
    const bool is_own = earlier.agent == order.now(warp).agent && moment.cluster == order.cluster();
    const bool in_program_order = (senses & sim::senses(Sense::Ordered, Sense::Visible)) != 0;
    // Whichever lane's store a maker meets, it is as good as its own, until the value changes.
    if (is_own && in_program_order && is_joint_store(earlier) &&
        contains(earlier.lanes, touch.makers()) && (!touch.use.writes || touch.repeats))
      continue;
    if (is_own && in_program_order && is_same_fragment(touch, earlier)) continue;
    const Order::Unknown here = order.unknown(warp, touch.makers(), senses, moment);
    if (earlier.use.by_each_lane && here.to_all != moment.lanes) continue;
    missed = {missed.to_some | here.to_some, missed.to_all | here.to_all};
  }
  return missed;
}

LaneMask Checker::uncaused(const Touch& touch, const Record& earlier, u64 address,
                           Senses causal) const {
  const bool is_shared = space_of(address) == Space::Shared;
  if (earlier.use.inits_barrier) causal |= senses(Sense::InitsOnly);
  // A restricted fence releases what a thread did to its own block's shared memory.
  if (is_shared &&
      cluster_.warps[commons.agents.warp_of(earlier.agent)].block->rank == rank_of(address))
    causal |= senses(Sense::SharedOnly);
  const LaneMask missed = unknown(touch, causal, earlier).to_some;
  if (missed == 0 || !earlier.use.writes) return missed;

  // A write also precedes whatever follows a read that has observed it.
  const Flags& flags = is_shared ? on_chip_.flags : commons.memory.flags;
  const bool is_weak = earlier.use.strong_bytes == 0;
  const u32 bytes = is_weak ? std::popcount(earlier.bytes) : earlier.use.strong_bytes;
  for (const Warp& warp : touch.warps) {
    for (const u32 lane : Each(touch.makers())) {
      const auto misses = [&](const Moment& moment) {
        return order.unknown(warp, lane_bit(lane), causal, moment).to_some;
      };
      const auto is_known = [&](const Moment& read) { return misses(read) != read.lanes; };
      if (misses(earlier.moment()) != 0 &&
          !flags.was_observed(address, bytes, earlier.moment(), is_weak, is_known))
        return missed;
    }
  }
  return 0;
}

std::optional<Checker::Conflict> Checker::judge(const Touch& touch, const Record& earlier,
                                                u64 address) const {
  const Use mine = touch.use;
  if (!mine.overlaps(earlier.use)) return std::nullopt;
  if (mine.is_strong_with(earlier.use, distance(touch, earlier))) {
    if (!mine.volatile_data || !earlier.use.volatile_data) return std::nullopt;
    const LaneMask missed =
        unknown(touch, senses(Sense::Ordered), earlier).to_some | uncaused(touch, earlier, address);
    return missed != 0 ? std::optional(Conflict{Rule::VolatileData, missed}) : std::nullopt;
  }
  if (const auto missed = unknown(touch, senses(Sense::Ordered), earlier); missed.to_some != 0)
    return judge_unordered(touch, earlier, address, missed);

  const Space space = space_of(address);
  if (space == Space::Tensor) return judge_tensor_fences(touch, earlier);
  if (mine.non_coherent) return Conflict{Rule::StaleLoad};
  if (earlier.use.non_coherent) return Conflict{Rule::ReadOnlyWritten};
  // Work whose end has been seen cannot be overtaken by a later write.
  if (mine.writes && (commons.agents.is_asynchronous(earlier.agent) || earlier.use.on_barrier))
    return std::nullopt;
  // An order of two `fence.sc` counts only if it could not have been the other way round.
  for (const Senses causal : {kCausal, kCertain}) {
    if (const LaneMask missed = uncaused(touch, earlier, address, causal))
      return Conflict{Rule::ReleaseAcquire, missed, "release and acquire"};
  }

  const auto unless = [&](Sense sense, Rule rule, std::string_view fence) {
    const LaneMask missed = unknown(touch, senses(sense), earlier).to_some;
    return missed != 0 ? std::optional(Conflict{rule, missed, fence}) : std::nullopt;
  };
  if (mine.of_map) return unless(Sense::MapAcquired, Rule::TensorMapFence, "fence.proxy.tensormap");
  if (!mine.async_proxy || earlier.use.async_proxy || !earlier.use.writes) return std::nullopt;
  return unless(space == Space::Shared ? Sense::SharedProxied : Sense::GlobalProxied,
                Rule::ProxyFence, "fence.proxy.async");
}

std::optional<Checker::Conflict> Checker::judge_unordered(const Touch& touch, const Record& earlier,
                                                          u64 address,
                                                          Order::Unknown unknown) const {
  const LaneMask lanes = unknown.to_some;
  if (order.follows_in_pipeline(touch.stamp, earlier.moment())) {
    // The manual promises it of a product after a copy, and after one into the same accumulator.
    const std::optional<u64> mine = order.accumulator_of(touch.stamp);
    const std::optional<u64> theirs = order.accumulator_of({earlier.agent, earlier.time});
    const bool is_promised =
        mine && (!theirs || (mine == theirs && earlier.use.writes && touch.use.writes));
    const bool other_lane = earlier.agent == touch.stamp.agent && earlier.lanes != touch.lanes;
    if (is_promised && !other_lane) return std::nullopt;
    return Conflict{Rule::PipelineOrder, lanes};
  }
  const bool some_lane_is_known = unknown.to_all != earlier.moment().lanes;
  if ((touch.use.collective && unknown.to_all == 0) ||
      (earlier.use.collective && some_lane_is_known))
    return Conflict{Rule::WarpSync, lanes, "bar.warp.sync"};
  // Each lane replaces its own store, and only a read in between could meet another's.
  if (is_joint_store(earlier) && touch.use.has_value && some_lane_is_known &&
      touch.stamp.agent == earlier.agent && touch.lanes == earlier.lanes)
    return Conflict{Rule::WarpSync, lanes, "bar.warp.sync"};
  // libcu++'s pipeline lets one lane leave an mbarrier for its whole warp.
  if (Record of_warp = earlier; touch.use.inits_barrier && earlier.use.on_barrier) {
    of_warp.lanes = kAllLanes;
    if (this->unknown(touch, senses(Sense::Ordered), of_warp).to_all != kAllLanes)
      return Conflict{Rule::WarpSync, lanes, "bar.warp.sync"};
  }
  // Only NVIDIA's own code uses reserved shared memory. It lets one lane acquire for its warp, and
  // relies on the lanes running together.
  if (space_of(address) == Space::Shared && offset_of(address) < kReservedSharedBytes &&
      order.unknown(touch.warps[0], touch.warps[0].live, senses(Sense::Ordered), earlier.moment())
              .to_all == 0)
    return Conflict{Rule::WarpSync, lanes, "bar.warp.sync"};
  if (is_joint_store(earlier) && some_lane_is_known && !touch.use.writes)
    return Conflict{Rule::SameValue, lanes};
  if (touch.use.on_barrier && rank_of(address) != touch.warps[0].block->rank)
    return Conflict{Rule::BarrierInit, lanes};
  if (commons.agents.is_asynchronous(earlier.agent) && earlier.use.writes && touch.reads() &&
      earlier.cluster == order.cluster())
    return Conflict{Rule::EarlyUse, lanes};
  const bool by_chance =
      space_of(address) != Space::Tensor && uncaused(touch, earlier, address) == 0;
  return Conflict{by_chance ? Rule::FenceOrder : Rule::DataRace, lanes};
}

std::optional<Checker::Conflict> Checker::judge_tensor_fences(const Touch& touch,
                                                              const Record& earlier) const {
  const std::optional<Work> work = commons.agents.work_of(earlier.agent);
  Warp& issuer = cluster_.warps[commons.agents.warp_of(earlier.agent)];
  if (work == Work::TensorLoad && earlier.time > issuer.queue(*work).awaited())
    return Conflict{Rule::TensorWait, 0, "tcgen05.wait::ld"};

  const bool frees = !touch.use.async_proxy;
  const bool is_own_transfer = work != Work::TensorMma && &issuer == touch.warps.data();
  const auto is_behind = [&](Sense sense) {
    return unknown(touch, senses(sense), earlier).to_some == 0;
  };
  if (frees || is_own_transfer || order.follows_in_pipeline(touch.stamp, earlier.moment()) ||
      is_behind(Sense::TensorAcquired))
    return std::nullopt;
  return Conflict{Rule::TensorFence, 0,
                  is_behind(Sense::TensorReleased) ? "tcgen05.fence::after_thread_sync"
                                                   : "tcgen05.fence::before_thread_sync"};
}

bool Checker::compare(Touch& touch, const Record& earlier, Cell& cell, u64 address, bool has_twin) {
  std::optional<Conflict> conflict = judge(touch, earlier, address);
  // Most verdicts hold at any address, but values and observations belong to one.
  if (!cell.holds_flag && !(conflict && earlier.use.has_value))
    touch.cleared_like(earlier) = {earlier, !conflict && space_of(address) != Space::Tensor};
  if (!conflict) return false;

  const Instruction& first = cluster_.launch.kernel.code[earlier.pc];
  const Instruction& second = touch.warps[0].instruction();
  if (is_guess_at(first, second) || is_guess_at(second, first)) conflict->rule = Rule::SwapGuess;

  // Whichever of two stores of one value a read sees, it gets the same.
  const auto is_known_twin = [&](const Record& other) {
    return other.use.has_twin && (other.bytes >> address % kGranule & 1) != 0 &&
           !judge(touch, other, address);
  };
  const bool is_race = lint_of(conflict->rule).severity == Severity::Error &&
                       lint_of(conflict->rule).kind == Kind::Race;
  const bool are_twins = is_race && touch.repeats && earlier.use.has_value;
  if (are_twins || (is_race && has_twin) ||
      (is_race && !touch.use.writes && earlier.use.has_twin &&
       std::ranges::any_of(cell.writes(), is_known_twin)))
    conflict->rule = Rule::SameValue;
  report(touch, earlier, address, *conflict);
  if (conflict->rule == Rule::DataRace) note_bystanders(touch, earlier, conflict->lanes);
  return are_twins;
}

/// `unordered` has the lanes of the earlier access that race.
void Checker::note_bystanders(const Touch& touch, const Record& earlier, LaneMask unordered) {
  const Record mine = record_of(touch, 0);
  const auto& [read, write] = mine.use.writes ? std::tie(earlier, mine) : std::tie(mine, earlier);
  if (earlier.cluster != mine.cluster || !cluster_.launch.kernel.code[read.pc].is_conditional)
    return;
  LaneMask lanes = mine.use.writes ? unordered : mine.lanes;
  // A lane that reads its own store takes no part.
  if (read.agent == write.agent && !write.use.collective && std::has_single_bit(write.lanes))
    lanes &= ~write.lanes;
  bystanders.note({commons.agents.warp_of(read.agent), lanes, read.pc, write.pc});
}

void Checker::report(const Touch& touch, const Record& earlier, u64 address,
                     const Conflict& conflict) {
  Record mine = record_of(touch, 0);
  cluster_.report.add(conflict.rule, mine.pc, earlier.pc, [&] {
    // Each record may cover many lanes, so pick two lanes that really conflict.
    Record theirs = earlier;
    if ((conflict.lanes & theirs.lanes) != 0)
      theirs.lanes = lane_bit(first_lane(conflict.lanes & theirs.lanes));
    const bool across_clusters = mine.cluster != theirs.cluster;
    if (!across_clusters && mine.agent == theirs.agent && mine.lanes != theirs.lanes &&
        conflict.lanes != 0)
      mine.lanes &= ~theirs.lanes;
    Report::Account account{message_for(conflict.rule, conflict.missing, mine.use, theirs.use,
                                        space_of(address), across_clusters),
                            {party(mine, address), party(theirs, address)}};
    account.parties[0].site.warp = touch.warps[0].index_in_cluster;
    return account;
  });
}

Report::Party Checker::party(const Record& record, u64 address) const {
  const std::string_view verb = record.use.writes       ? "write"
                                : record.use.on_barrier ? "use"
                                                        : "read";
  return {{record.cluster, commons.agents.warp_of(record.agent), first_lane(record.lanes),
           record.pc, address},
          fmt::format("{} by {}", verb, cluster_.launch.kernel.code[record.pc].opcode)};
}

}  // namespace flatir::sim
