// Rules for barriers, and for when blocks start and end.

#include <flatir/sim/check/checker.h>
#include <flatir/sim/machine/cluster.h>

#include <algorithm>

namespace flatir::sim {

void Checker::initialise(const Warp& warp, LaneMask lanes, u64 address, bool valid) {
  MBarrier& barrier = cluster_.mbarrier_at(address);
  if (valid && barrier.valid && !barrier.overwritten_at) {
    warp.report(Rule::MbarrierReused, warp.site(first_lane(lanes), address),
                "an mbarrier is initialised again without being invalidated");
  }
  retire(barrier);
  const u16 bytes = granule_mask(address, MBarrier::kBytes);
  cell_at(address).barriers &= ~bytes;
  Touch write = by(warp, lanes, {.writes = true, .inits_barrier = true});
  touch(write, address, MBarrier::kBytes);
  if (valid) cell_at(address).barriers |= bytes;
}

/// Kernels reuse an mbarrier's memory once they are done with it, so only its next use tells
/// whether a write was harmful.
void Checker::trample_barrier(const Touch& touch, u16 bytes, Cell& cell, u64 granule) {
  for (const u32 offset : {0U, MBarrier::kBytes}) {
    const u16 own = granule_mask(offset, MBarrier::kBytes);
    if ((cell.barriers & bytes & own) == 0) continue;
    const Site site = touch.warps[0].site(first_lane(touch.lanes), granule + offset);
    if (touch.use.writes) {
      cluster_.mbarrier_at(granule + offset).overwritten_at = site;
      cell.barriers &= ~own;
    } else {
      touch.warps[0].report(Rule::MbarrierReused, site, "this reads a valid mbarrier as data");
    }
  }
}

void Checker::retire(MBarrier& barrier) {
  if (const std::optional<Site> site = std::exchange(barrier.overwritten_at, std::nullopt)) {
    cluster_.warps[site->warp].report(Rule::MbarrierReused, *site,
                                      "this overwrites an mbarrier that has not been invalidated");
  }
}

void Checker::use(const Warp& warp, LaneMask lanes, MBarrier& barrier) {
  if (const std::optional<Site> site = std::exchange(barrier.overwritten_at, std::nullopt)) {
    cluster_.report.add(Rule::MbarrierOverwritten, site->pc, site->pc, [&] {
      return Report::Account{
          "this overwrites a live mbarrier",
          {{*site}, {warp.site(first_lane(lanes), barrier.address), "the mbarrier's next use"}}};
    });
  }
  Touch read = by(warp, lanes, {.on_barrier = true});
  touch(read, barrier.address, MBarrier::kBytes);
}

void Checker::join_round(const Warp& warp, const NamedBarrier& barrier, u32 number) {
  for (const Attendance& earlier : barrier.last_round) {
    if (order.unknown(warp, warp.live, senses(Sense::Ordered), earlier.moment).to_all !=
        earlier.moment.lanes)
      continue;
    return cluster_.report.add(Rule::SharedBarrier, warp.pc, earlier.site.pc, [&] {
      return Report::Account{
          fmt::format("nothing orders this arrival at barrier {} after the round before, so it "
                      "could take another warp's place there",
                      number),
          {{warp.site()}, {earlier.site, "arrival in the round before"}}};
    });
  }
}

void Checker::need_started(const Warp& warp, LaneMask lanes, u32 rank, Rule rule,
                           const Site& site) {
  if (order.knows_of_block(warp, lanes, rank)) return;
  warp.report(rule, site, fmt::format("nothing says that the block of rank {} has started", rank));
}

void Checker::visit(const Touch& touch, u64 address) {
  const Warp& warp = touch.warps[0];
  const u32 rank = rank_of(address);
  visitors_[{rank, touch.stamp.agent, touch.lanes}] = {record_of(touch, 0), address};
  // Signals and copies come with an mbarrier, whose initialisation says more.
  if (rank == warp.block->rank || touch.use.on_barrier ||
      commons.agents.is_asynchronous(touch.stamp.agent))
    return;
  need_started(warp, touch.lanes, rank, Rule::PeerNotStarted,
               warp.site(first_lane(touch.lanes), address));
}

void Checker::used_early(const Warp& warp, const Producer& producer) {
  // The manual lets a register dependency stand for the wait of a `tcgen05.ld`.
  if (producer.work == Work::TensorLoad)
    return order.complete(warp, warp.live, producer.work, producer.ticket);
  Site issue = warp.site();
  issue.pc = producer.pc;
  cluster_.report.add(Rule::EarlyUse, warp.pc, issue.pc, [&] {
    return Report::Account{"a register is read before the wgmma.wait_group that completes it",
                           {{warp.site()}, {issue}}};
  });
}

void Checker::exit(const Warp& warp) { order.exit(warp, exits_[warp.block->rank]); }

/// The manual orders memory only for those that arrive, so an exit counts as a relaxed signal.
void Checker::count_exits(u32 rank, NamedBarrier& barrier) {
  barrier.gathered.sent[Sense::Ordered].join(exits_[rank].sent[Sense::Ordered]);
}

void Checker::finish_register_changes() {
  const std::vector<Instruction>& code = cluster_.launch.kernel.code;
  for (const Warp& warp : cluster_.warps) {
    const Warp& first = (&warp)[-static_cast<int>(warp.index_in_block % 4)];
    const auto& [mine, theirs] = std::tie(warp.register_changes, first.register_changes);
    const auto differ = [&](Rule rule, std::string_view message, auto property) {
      const auto [a, b] = std::ranges::mismatch(mine, theirs, {}, property, property);
      if (a == mine.end() && b == theirs.end()) return false;
      const Warp& doer = a != mine.end() ? warp : first;
      doer.report(rule, {cluster_.index, doer.index_in_cluster, 0, a != mine.end() ? a->pc : b->pc},
                  fmt::format("warp {} of the same warpgroup {}",
                              (a != mine.end() ? first : warp).index_in_block, message));
      return true;
    };
    if (differ(Rule::PartialWarpgroup, "does not execute this setmaxnreg", &RegisterChange::count))
      continue;
    differ(Rule::DivergentWarps, "executes another setmaxnreg in place of this one",
           [&](const RegisterChange& change) { return code[change.pc].opcode.data(); });
  }
}

void Checker::finish() {
  bystanders.acquit();
  for (const auto& [where, visit] : visitors_) {
    const auto& [record, address] = visit;
    if (exits_[std::get<0>(where)].sent[Sense::Ordered].knows(record.moment())) continue;
    // Kernels that work on real cards leave signals and stores in flight.
    const bool is_common =
        record.use.on_barrier || commons.agents.work_of(record.agent) == Work::BulkRead;
    const Report::Party visitor = party(record, address);
    const std::string_view message =
        record.use.on_barrier ? "the block may exit while another still signals its mbarrier"
                              : "the block may exit while its shared memory is still in use";
    cluster_.report.add(is_common ? Rule::ExitInFlight : Rule::EarlyExit, record.pc, record.pc,
                        [&] { return Report::Account{std::string(message), {visitor}}; });
  }
  for (Warp& warp : cluster_.warps) {
    const Ticket issued = warp.queue(Work::BulkWrite).issued();
    if (warp.queue(Work::BulkRead).awaited() == issued &&
        warp.queue(Work::BulkWrite).awaited() < issued) {
      warp.report(
          Rule::StoreInFlight, {cluster_.index, warp.index_in_cluster, 0, warp.bulk_store_pc},
          "the kernel exits with this store's writes in flight: only its reads were awaited");
    }
  }
  for (Block& block : cluster_.blocks) {
    for (auto& [offset, barrier] : block.mbarriers) retire(barrier);
  }
  finish_register_changes();
}

}  // namespace flatir::sim
