#include <flatir/sim/check/checker.h>
#include <flatir/sim/machine/cluster.h>

#include <algorithm>

namespace flatir::sim {
namespace {

std::string_view name_of(Space space) {
  return space == Space::Shared ? "shared" : space == Space::Tensor ? "tensor" : "global";
}

Record record_of(const Touch& touch, u16 bytes) {
  return {touch.stamp.time,  touch.warps[0].pc & 0xFFFFFF,
          touch.use,         touch.lanes,
          touch.stamp.agent, bytes};
}

/// Strips of tensor memory take the place of 16-byte granules.
u64 tensor_granule(u32 rank, u32 lane, u32 column) {
  return tensor_address(rank, 0, 0) / kGranule + u64{lane / kStripRows} * TensorMemory::kColumns +
         column;
}

/// The address of the first of some bytes of a granule, or of some lanes of a strip.
u64 first_of(u64 granule, u32 mask) {
  return granule + (first_lane(mask) << (space_of(granule) == Space::Tensor ? 16 : 0));
}

/// The bytes for each lane if `next` is the same access by the next lane to the next bytes, or 0.
u32 step_between(const Record* record, const Record& next) {
  if (record == nullptr || next.lanes != record->lanes << 1) return 0;
  if (next.time != record->time || next.agent != record->agent || next.pc != record->pc ||
      next.use != record->use)
    return 0;
  const auto width =
      static_cast<u32>(std::countr_one(u32{record->bytes} >> first_lane(record->bytes)));
  return next.bytes == u32{record->bytes} << width ? width : 0;
}

void reset(Cell& cell) {
  cell.records.clear();
  cell.written = 0;
  cell.halves_written = {};
}

}  // namespace

void Checker::start() {
  order.reset(cluster_.warps.size());
  on_chip_.clear(reset);
  global_.clear(reset);
  exits_.resize(cluster_.blocks.size());
  for (Knowledge& known : exits_) known.clear();
  visitors_.clear();
}

void Checker::touch(Touch& touch, u64 address, u64 bytes) {
  const Space space = space_of(address);
  if (space == Space::Global) {
    order.note_horizon(touch.warps[0], touch.stamp);
  } else if (space != Space::Shared) {
    return;
  } else if (const u32 rank = rank_of(address); (touch.visited >> rank & 1) == 0) {
    touch.visited |= 1U << rank;
    if (touch.use.async_proxy || rank != touch.warps[0].block->rank) {
      visitors_[{rank, touch.stamp.agent}] = {record_of(touch, 0), address};
    }
  }
  for (const u64 end = address + bytes; address < end;) {
    const u64 granule = address / kGranule;
    const u64 count = std::min(end, (granule + 1) * kGranule) - address;
    const auto mask = static_cast<u16>(((1U << count) - 1) << address % kGranule);
    touch_cell(touch, record_of(touch, mask),
               space == Space::Global ? global_[granule] : on_chip_[granule], granule * kGranule);
    address += count;
  }
}

void Checker::touch_tensor(Touch& touch, u32 rank, u32 lane, u32 column, u32 columns, u16 lanes) {
  const Record mine = record_of(touch, lanes);
  const u64 first = tensor_granule(rank, lane, 0);
  for (u32 at = column; at < column + columns; ++at) {
    touch_cell(touch, mine, on_chip_[first + at], tensor_address(rank, lane, at));
  }
}

void Checker::forget_tensor(u32 rank, u32 column, u32 columns) {
  for (u32 lane = 0; lane < TensorMemory::kRows; lane += kStripRows) {
    for (u32 at = column; at < column + columns; ++at)
      reset(on_chip_[tensor_granule(rank, lane, at)]);
  }
}

void Checker::touch_lanes(Touch touch, const PerLane<u64>& addresses, u32 bytes, LaneMask agreed) {
  touch.settled = &order.visible_to(touch.warps[0]);
  const LaneMask all = touch.lanes;
  const LaneMask mergeable = touch.use.writes && !touch.use.strong ? agreed : all;
  u64 previous = 0;
  bool ascending = true;
  for (const u32 lane : Each(all))
    ascending &= std::exchange(previous, addresses[lane]) < addresses[lane];

  for (LaneMask left = all; left != 0; left &= ~touch.lanes) {
    const u32 first = first_lane(left);
    touch.lanes = lane_bit(first);
    if (!ascending && contains(mergeable, touch.lanes)) {
      for (const u32 lane : Each(left & mergeable)) {
        if (addresses[lane] == addresses[first]) touch.lanes |= lane_bit(lane);
      }
    }
    touch.cleared = {};
    this->touch(touch, addresses[first], bytes);
  }
}

void Checker::report_unwritten(const Touch& touch, u64 address) {
  Record read = record_of(touch, 0);
  read.use.writes = false;
  if (const std::optional<Site>& wait = touch.warps[0].hollow_wait) {
    return cluster_.report.add(Rule::EarlyUse, read.pc, wait->pc, [&] {
      return Report::Account{
          "read of data that has not arrived: the wait before it passed at "
          "once, on the parity of a phase that never was",
          {party(read, address), {*wait}}};
    });
  }
  cluster_.report.add(Rule::UnwrittenValue, read.pc, read.pc, [&] {
    return Report::Account{
        fmt::format("read of {} memory that nothing has written", name_of(space_of(address))),
        {party(read, address)}};
  });
}

[[gnu::always_inline]] inline void Checker::touch_cell(Touch& touch, Record mine, Cell& cell,
                                                       u64 address) {
  const u16 bytes = mine.bytes;
  const bool whole = mine.use.spared_half == 0;
  const bool overwrites = mine.use.writes && !mine.use.strong && whole;
  u16& written = whole ? cell.written : cell.halves_written[mine.use.spared_half & 1];
  if (!contains(written | cell.written, bytes) && touch.reads() &&
      space_of(address) != Space::Global) {
    report_unwritten(touch, first_of(address, bytes & ~(written | cell.written)));
  }
  if (mine.use.writes) written |= bytes;
  if (!whole) cell.written |= cell.halves_written[0] & cell.halves_written[1];

  Record* same = nullptr;
  for (Record& earlier : cell.records) {
    if ((earlier.bytes & bytes) == 0) continue;
    if (earlier.use.conflicts_with(mine.use) && !touch.has_cleared(earlier)) {
      compare(touch, earlier, first_of(address, earlier.bytes & bytes));
    }
    if (earlier.agent == mine.agent && earlier.use == mine.use && earlier.bytes == bytes)
      same = &earlier;
  }
  if (overwrites) {
    // Whatever would conflict with an earlier access now conflicts with this write.
    auto kept = cell.records.begin();
    for (Record earlier : cell.records) {
      if ((earlier.bytes &= ~bytes) != 0) *kept++ = earlier;
    }
    cell.records.erase(kept, cell.records.end());
  } else if (same != nullptr) {
    if (!contains(mine.lanes, same->lanes) && !knows(touch, &Knowledge::ordered, *same))
      mine.lanes |= same->lanes;
    *same = mine;
    return;
  }
  // Neighbouring lanes are likely to access the rest of the granule next, so reserve room for them.
  if (cell.records.capacity() == 0 && bytes != 0xFFFF) cell.records.reserve(4);
  cell.records.push_back(mine);
}

LaneMask Checker::unknown(const Touch& touch, Clock Knowledge::* sense,
                          const Record& earlier) const {
  const bool is_proxy = sense != &Knowledge::ordered && sense != &Knowledge::visible;
  LaneMask missed = 0;
  for (const Warp& warp : touch.warps) {
    LaneMask others = earlier.lanes;
    if (earlier.agent == order.now(warp).agent && !is_proxy) {
      // Program order. Lanes that wrote one value together may each read it back.
      if (earlier.use.writes && contains(earlier.lanes, touch.lanes)) continue;
      if (std::has_single_bit(touch.lanes)) others &= ~touch.lanes;
    }
    missed |= order.unknown(warp, touch.lanes, sense, {earlier.agent, earlier.time}, others);
  }
  return missed;
}

const char* Checker::missing_fence(const Touch& touch, const Record& earlier, Space space) const {
  if (space == Space::Tensor) {
    const bool frees = !touch.use.async_proxy;
    return frees ? nullptr
                 : order.missing_tensor_fence(touch.warps[0], {earlier.agent, earlier.time});
  }
  // A read, or a copy whose end has been seen, cannot be overtaken by a later write.
  if (!earlier.use.writes || (earlier.use.async_proxy && touch.use.writes)) return nullptr;
  if (!knows(touch, &Knowledge::visible, earlier)) return "release and acquire";
  const auto sense =
      space == Space::Shared ? &Knowledge::shared_proxied : &Knowledge::global_proxied;
  const bool crosses_proxies = touch.use.async_proxy && !earlier.use.async_proxy;
  return crosses_proxies && !knows(touch, sense, earlier) ? "fence.proxy.async" : nullptr;
}

void Checker::compare(Touch& touch, const Record& earlier, u64 address) {
  touch.cleared[earlier.use.writes] = earlier;
  if (order.follows_in_pipeline(touch.stamp, {earlier.agent, earlier.time})) return;

  const Space space = space_of(address);
  const LaneMask unordered = unknown(touch, &Knowledge::ordered, earlier);
  const auto report = [&](Rule rule, const auto& message) {
    Record mine = record_of(touch, 0);
    // Each record may cover many lanes, so pick two lanes that really conflict.
    Record theirs = earlier;
    if (unordered != 0) theirs.lanes = lane_bit(first_lane(unordered));
    if (mine.agent == theirs.agent && mine.lanes != theirs.lanes && unordered != 0)
      mine.lanes &= ~theirs.lanes;
    Report::Party later = party(mine, address);
    later.site.warp = touch.warps[0].index_in_cluster;
    cluster_.report.add(rule, mine.pc, earlier.pc, [&] {
      return Report::Account{message(), {later, party(theirs, address)}};
    });
  };

  if (unordered == 0) {
    if (const char* fence = missing_fence(touch, earlier, space)) {
      report(space == Space::Tensor ? Rule::TensorFence
             : fence[0] == 'r'      ? Rule::ReleaseAcquire
                                    : Rule::ProxyFence,
             [&] {
               return fmt::format("no {} lies between two accesses to {} memory", fence,
                                  name_of(space));
             });
    }
  } else if (touch.use.on_barrier && rank_of(address) != touch.warps[0].block->rank) {
    report(Rule::BarrierInit, [] {
      return "no cluster barrier lies between an mbarrier's initialisation and its use by another "
             "block";
    });
  } else if (order.is_asynchronous(earlier.agent) && earlier.use.writes && touch.reads()) {
    report(Rule::EarlyUse, [&] {
      return fmt::format(
          "read of data that has not arrived: nothing has waited for the write to {} memory",
          name_of(space));
    });
  } else {
    report(Rule::DataRace, [&] {
      return fmt::format("nothing orders this {} {} memory after an earlier {}",
                         touch.use.writes ? "write to" : "read of", name_of(space),
                         earlier.use.writes ? "write" : "read");
    });
  }
}

Report::Party Checker::party(const Record& record, u64 address) const {
  return {
      {cluster_.index, order.warp_of(record.agent), first_lane(record.lanes), record.pc, address},
      fmt::format("{} by {}",
                  record.use.writes       ? "write"
                  : record.use.on_barrier ? "use"
                                          : "read",
                  cluster_.launch.kernel.code[record.pc].opcode)};
}

void Checker::used_early(const Warp& warp, Work work, u32 producer) {
  Site issue = warp.site();
  issue.pc = producer;
  cluster_.report.add(Rule::EarlyUse, warp.pc, producer, [&] {
    return Report::Account{
        fmt::format("a register is read before the {} that completes it",
                    work == Work::Wgmma ? "wgmma.wait_group" : "tcgen05.wait::ld"),
        {{warp.site()}, {issue}}};
  });
}

void Checker::complete_phase(MBarrier& barrier) {
  for (const MBarrier::Waiter& waiter : barrier.waiters) {
    const Warp& warp = cluster_.warps[waiter.site.warp];
    if (barrier.gathered.ordered[order.now(warp).agent].latest() < waiter.time) {
      warp.report(Rule::MissedPhase, waiter.site,
                  "nothing keeps the mbarrier's next phase from completing before this wait, which "
                  "would then miss its own");
    }
  }
  barrier.waiters.clear();
  barrier.completed = barrier.gathered;
}

void Checker::exit(const Warp& warp) {
  order.release(warp, warp.active, exits_[warp.block->rank], Strength::Relaxed);
}

void Checker::finish() {
  for (const auto& [where, visit] : visitors_) {
    const auto& [record, address] = visit;
    if (exits_[where.first].ordered[record.agent].latest() >= record.time) continue;
    // Kernels that work on real cards leave signals and stores in flight.
    const bool is_common = record.use.on_barrier || order.work_of(record.agent) == Work::BulkRead;
    cluster_.report.add(
        is_common ? Rule::ExitInFlight : Rule::EarlyExit, record.pc, record.pc, [&] {
          return Report::Account{record.use.on_barrier
                                     ? "the block may exit while another still signals its mbarrier"
                                     : "the block may exit while its shared memory is still in use",
                                 {party(record, address)}};
        });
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
}

Footprint Checker::footprint() {
  Footprint footprint;
  // Neighbouring granules mostly have the same few witnesses.
  std::array<std::pair<Record, u32>, 256> recent{};
  global_.for_each([&](u64 granule, const Cell& cell) {
    const Record* previous = nullptr;
    for (const Record& record : cell.records) {
      if (const u32 width = step_between(std::exchange(previous, &record), record)) {
        Stretch& stretch = footprint.marks.back().stretch;
        stretch.bytes |= record.bytes;
        stretch.bytes_per_lane = static_cast<u8>(width);
        continue;
      }
      auto& [known, witness] =
          recent[(record.pc * 37 + record.time * 11 + static_cast<u32>(record.agent)) %
                 recent.size()];
      if (known.agent != record.agent || known.time != record.time || known.pc != record.pc ||
          known.use != record.use) {
        const Order::Stamp stamp{record.agent, record.time};
        known = record;
        witness = static_cast<u32>(footprint.witnesses.size());
        footprint.witnesses.push_back({cluster_.index, record.pc,
                                       static_cast<u16>(order.warp_of(record.agent)), record.use,
                                       order.horizon_at(stamp), order.published_at(stamp)});
      }
      footprint.marks.push_back(
          {granule, witness, {record.bytes, static_cast<u8>(first_lane(record.lanes))}});
    }
  });
  return footprint;
}

}  // namespace flatir::sim
