#include <flatir/sim/check/checker.h>
#include <flatir/sim/check/overlap.h>
#include <flatir/sim/machine/cluster.h>

#include <algorithm>
#include <bitset>
#include <cstring>
#include <ranges>

namespace flatir::sim {
namespace {

/// Strips of tensor memory take the place of 16-byte granules.
u64 tensor_granule(u32 rank, u32 lane, u32 column) {
  return tensor_address(rank, 0, 0) / kGranule + u64{lane / kStripRows} * TensorMemory::kColumns +
         column;
}

/// The address of the first of some bytes of a granule, or of some lanes of a strip.
u64 first_of(u64 granule, u32 mask) {
  return granule + (first_lane(mask) << (space_of(granule) == Space::Tensor ? 16 : 0));
}

/// False if no two lanes name one address, as is usual.
bool may_coincide(LaneMask lanes, const PerLane<u64>& addresses, u32 bytes) {
  std::bitset<1024> seen;
  for (const u32 lane : Each(lanes)) {
    const u64 slot = addresses[lane] >> std::countr_zero(bytes) & (seen.size() - 1);
    if (seen[slot]) return true;
    seen[slot] = true;
  }
  return false;
}

bool is_own_weak_write(const Record& write, const Record& mine) {
  return write.use.strong_bytes == 0 && write.cluster == mine.cluster &&
         write.agent == mine.agent && write.lanes == mine.lanes && write.bytes == mine.bytes;
}

}  // namespace

Checker::Checker(Cluster& cluster, Commons* shared)
    : own_commons_(shared != nullptr ? nullptr : std::make_unique<Commons>(cluster.launch)),
      commons(shared != nullptr ? *shared : *own_commons_),
      order(commons.agents, commons.fence_order),
      undefined(cluster),
      bystanders(cluster),
      cluster_(cluster) {}

void Checker::start() {
  order.start(static_cast<u32>(cluster_.index), cluster_.warps);
  undefined.start();
  bystanders.start();
  on_chip_.clear();
  if (own_commons_ != nullptr) {
    commons.memory.clear();
    commons.fence_order.clear();
  }
  exits_.resize(cluster_.blocks.size());
  for (Mailbox& known : exits_) known.sent[Sense::Ordered] = {};
  visitors_.clear();
  if (!cluster_.launch.kernel.has_group_scratch) return;
  for (const Block& block : cluster_.blocks) {
    for (u32 at = 0; at < kGroupScratchBytes; at += kGranule)
      cell_at(shared_address(block.rank, kGroupScratch + at)).written = Cell::kAllBytes;
  }
}

[[gnu::always_inline]] inline bool Checker::is_cleared(Touch& touch, const Record& earlier) const {
  const auto agent = static_cast<std::size_t>(earlier.agent);
  if (agent < touch.settled.size() && earlier.time <= touch.settled[agent] &&
      earlier.cluster == order.cluster() && !earlier.use.non_coherent)
    return true;
  return touch.cleared_like(earlier).covers(earlier);
}

Scope Checker::distance(const Touch& touch, const Record& earlier) const {
  if (earlier.cluster != order.cluster()) return Scope::Device;
  const Block* theirs = cluster_.warps[commons.agents.warp_of(earlier.agent)].block;
  return theirs == touch.warps[0].block ? Scope::Block : Scope::Cluster;
}

/// An update leaves a place as defined as it was.
void Checker::note_definition(Touch& touch, u16 bytes, Cell& cell, u64 address) const {
  const bool whole = touch.use.spared_half == 0;
  u16& written = whole ? cell.written : cell.halves_written[touch.use.spared_half & 1];
  if (!touch.reads()) {
    written |= bytes;
    cell.written |= cell.halves_written[0] & cell.halves_written[1];
    cell.holds_garbage &= cell.written != Cell::kAllBytes;
  } else if (const u32 missing = bytes & ~(written | cell.written); missing != 0) {
    if (!touch.unwritten) touch.unwritten = first_of(address, missing);
    touch.met_garbage |= cell.holds_garbage;
  }
}

[[gnu::always_inline]] inline void Checker::touch_cell(Touch& touch, const Record& mine, Cell& cell,
                                                       u64 address) {
  mine.use.writes ? write_cell(touch, mine, cell, address) : read_cell(touch, mine, cell, address);
}

[[gnu::always_inline]] inline void Checker::read_cell(Touch& touch, const Record& mine, Cell& cell,
                                                      u64 address) {
  for (const Record& earlier : cell.writes()) {
    if (const u32 both = earlier.bytes & mine.bytes; both != 0 && !is_cleared(touch, earlier))
      compare(touch, earlier, cell, first_of(address, both));
  }
  cell.add_read(mine);
}

[[gnu::always_inline]] inline void Checker::write_cell(Touch& touch, Record mine, Cell& cell,
                                                       u64 address) {
  const Record* last = nullptr;
  for (Record& earlier : cell.writes()) {
    const u32 both = earlier.bytes & mine.bytes;
    if (both == 0) continue;
    last = &earlier;
    mine.use.replaced |= !touch.repeats || earlier.use.replaced;
    if (!is_cleared(touch, earlier) && compare(touch, earlier, cell, first_of(address, both)))
      mine.use.has_twin = earlier.use.has_twin = true;
  }
  const bool is_strong = mine.use.strong_bytes != 0;
  if (!is_strong || !cell.reads_tolerate(mine.use)) {
    for (const Record& earlier : cell.reads()) {
      const u32 both = earlier.bytes & mine.bytes;
      if (both == 0) continue;
      mine.use.replaced |= !touch.repeats;
      if (!is_cleared(touch, earlier))
        compare(touch, earlier, cell, first_of(address, both), mine.use.has_twin);
    }
  }
  if (!is_strong && !mine.use.has_twin && mine.use.spared_half == 0) return cell.overwrite(mine);

  // An atomic has observed the write before it, so what follows the atomic follows that too. It
  // takes that write's place, unless a third access could be morally strong with the atomic alone.
  const auto is_observed = [&] {
    const Scope apart = distance(touch, *last);
    return touch.updates && !commons.agents.is_asynchronous(last->agent) &&
           !commons.agents.is_asynchronous(mine.agent) &&
           mine.use.is_strong_with(last->use, apart) && mine.use.scope <= last->use.scope &&
           apart <= cluster_.launch.kernel.synchronisation.narrowest_access;
  };
  if (last != nullptr && is_observed()) {
    cell.drop_write(*last);
  } else if (!is_strong || commons.agents.is_asynchronous(mine.agent)) {
    const auto own = std::ranges::find_if(cell.writes(), [&](const Record& it) {
      return it.agent == mine.agent && it.cluster == mine.cluster && it.lanes == mine.lanes &&
             it.bytes == mine.bytes && it.use.spared_half == mine.use.spared_half &&
             it.use.strong_bytes == mine.use.strong_bytes;
    });
    if (own != cell.writes().end()) cell.drop_write(*own);
  }
  cell.add_write(mine);
}

template <u32 PageSize>
[[gnu::always_inline]] inline void Checker::touch_range(History<PageSize>& memory, Touch& touch,
                                                        u64 address, u64 bytes) {
  const bool is_shared = space_of(address) == Space::Shared;
  Record mine = record_of(touch, 0);
  for (const u64 end = address + bytes; address < end;) {
    const u64 granule = address / kGranule;
    const u64 count = std::min(end, (granule + 1) * kGranule) - address;
    mine.bytes = granule_mask(address, count);
    Cell& cell = memory.cells[granule];
    if (cell.holds_rows && (mine.use.writes || !cell.writes().empty())) cell.split_rows();
    if (touch.value != nullptr) {
      std::byte* const held = &memory.values[granule][address % kGranule];
      touch.repeats = !cell.writes().empty() && std::memcmp(held, touch.value, count) == 0;
      std::memcpy(held, touch.value, count);
      touch.value += count;
    }
    if (is_shared && !contains(cell.written, mine.bytes))
      note_definition(touch, mine.bytes, cell, granule * kGranule);
    if ((cell.barriers & mine.bytes) != 0 && !touch.use.on_barrier) [[unlikely]]
      trample_barrier(touch, mine.bytes, cell, granule * kGranule);
    touch_cell(touch, mine, cell, granule * kGranule);
    if (cell.holds_flag && mine.use.writes && mine.use.strong_bytes == 0) [[unlikely]]
      cell.holds_flag = memory.flags.overwrite(address, count);
    address += count;
  }
}

inline void Checker::enter_block(Touch& touch, u64 address) {
  const u32 rank = rank_of(address);
  if ((touch.visited >> rank & 1) != 0) return;
  touch.visited |= 1U << rank;
  if (touch.use.async_proxy || rank != touch.warps[0].block->rank) visit(touch, address);
}

void Checker::touch(Touch& touch, u64 address, u64 bytes) {
  const Space space = space_of(address);
  if (space == Space::Global) {
    if (!cluster_.launch.earlier.empty()) [[unlikely]]
      check_against_earlier_launches(touch, address, bytes);
    touch_range(commons.memory, touch, address, bytes);
  } else if (space == Space::Shared) {
    enter_block(touch, address);
    touch_range(on_chip_, touch, address, bytes);
  }
}

void Checker::touch_chunks(Touch& touch, u32 rank, std::span<const u32> offsets, u32 bytes) {
  if (offsets.empty()) return;
  enter_block(touch, shared_address(rank, offsets[0]));
  const Record mine = record_of(touch, granule_mask(0, bytes));
  for (const u32 offset : offsets) {
    const u64 address = shared_address(rank, offset);
    Cell& cell = on_chip_.cells[address / kGranule];
    if (contains(cell.written, mine.bytes) && cell.barriers == 0) {
      read_cell(touch, mine, cell, address);
    } else {
      touch_range(on_chip_, touch, address, bytes);
    }
  }
}

void Checker::touch_tensor(Touch& touch, u32 rank, u32 lane, u32 column, u32 columns, u16 lanes) {
  const Record mine = record_of(touch, lanes);
  const u64 first = tensor_granule(rank, lane, 0);
  for (u32 at = column; at < column + columns; ++at) {
    Cell& cell = on_chip_.cells[first + at];
    const u64 address = tensor_address(rank, lane, at);
    if (!contains(cell.written, lanes)) note_definition(touch, lanes, cell, address);
    touch_cell(touch, mine, cell, address);
  }
}

Cell& Checker::cell_at(u64 address) {
  if (space_of(address) == Space::Shared) return on_chip_.cells[address / kGranule];
  return on_chip_.cells[tensor_granule(rank_of(address), offset_of(address) >> 16,
                                       offset_of(address) & 0xFFFF)];
}

void Checker::forget_tensor(u32 rank, u32 column, u32 columns) {
  for (u32 lane = 0; lane < TensorMemory::kRows; lane += kStripRows) {
    for (u32 at = column; at < column + columns; ++at)
      cell_at(tensor_address(rank, lane, at)).clear();
  }
}

/// Neighbouring lanes mostly fill a granule of global memory that holds nothing to compare them
/// with, and then share one record. Returns the lanes that are left.
LaneMask Checker::touch_rows(Touch& touch, const PerLane<u64>& addresses, u32 bytes,
                             const PerLane<std::byte*>* values) {
  LaneMask left = touch.lanes;
  if (!std::has_single_bit(bytes) || bytes >= kGranule || touch.use.collective ||
      touch.use.spared_half != 0 || !cluster_.launch.earlier.empty())
    return left;
  const u32 width = kGranule / bytes;
  Record row = record_of(touch, Cell::kAllBytes);
  row.use.is_row = true;
  for (u32 first = 0; first < kLanes; first += width) {
    row.lanes = (lane_bit(width) - 1) << first;
    if (!contains(left, row.lanes)) continue;
    const u64 start = addresses[first];
    u64 strays = start % kGranule;
    for (u32 at = 1; at < width; ++at) strays |= addresses[first + at] ^ (start + u64{at} * bytes);
    if (strays != 0 || space_of(start) != Space::Global) continue;
    if (!commons.memory.cells[start / kGranule].add_row(row)) continue;
    left &= ~row.lanes;
    if (!row.use.has_value) continue;
    Stored& held = commons.memory.values[start / kGranule];
    for (u32 at = 0; at < width; ++at)
      std::copy_n((*values)[first + at], bytes, &held[std::size_t{at} * bytes]);
  }
  return left;
}

void Checker::touch_lanes(Touch& touch, const PerLane<u64>& addresses, u32 bytes,
                          const PerLane<std::byte*>* values) {
  const Warp& warp = touch.warps[0];
  const bool merges = (touch.use.writes ? values != nullptr : !touch.use.collective) &&
                      may_coincide(touch.lanes, addresses, bytes);
  touch.use.has_value = values != nullptr && touch.use.spared_half == 0;
  const LaneMask all = merges ? touch.lanes : touch_rows(touch, addresses, bytes, values);
  if (all == 0) return;
  const bool can_settle = !touch.use.non_coherent;
  const std::span<const u32> common =
      can_settle ? order.settled(warp, touch.makers()) : std::span<const u32>();

  for (LaneMask left = all; left != 0; left &= ~touch.lanes) {
    const u32 first = first_lane(left);
    touch.lanes = lane_bit(first);
    for (const u32 lane : Each(merges ? left & (left - 1) : 0)) {
      if (addresses[lane] == addresses[first] &&
          (values == nullptr || std::memcmp((*values)[lane], (*values)[first], bytes) == 0))
        touch.lanes |= lane_bit(lane);
    }
    touch.settled = common.empty() && can_settle && touch.lanes != all && order.is_divided(warp)
                        ? order.settled(warp, touch.makers())
                        : common;
    for (Cleared& cleared : touch.cleared) cleared.record.time = 0;
    touch.visited = 0;
    touch.value = touch.use.has_value ? (*values)[first] : nullptr;
    this->touch(touch, addresses[first], bytes);
  }
}

bool Checker::touch_strongly(const Warp& warp, const PerLane<u64>& addresses) {
  const StrongAccess& how = *warp.instruction().strong;
  const Use use{.writes = how.writes,
                .volatile_data = how.is_volatile && !warp.instruction().polls,
                .scope = how.scope,
                .strong_bytes = how.element_bytes};
  const bool listens = warp.kernel->synchronisation.listens;
  bool met_unwritten = false;
  for (LaneMask left = warp.active; left != 0;) {
    const u64 start = addresses[first_lane(left)];
    LaneMask lanes = lane_bit(first_lane(left));
    for (const u32 lane : Each(how.writes ? 0 : left))
      lanes |= addresses[lane] == start ? lane_bit(lane) : 0;
    left &= ~lanes;
    const bool is_global = space_of(start) == Space::Global;
    if (!is_global && space_of(start) != Space::Shared) continue;

    for (u32 element = 0; element < how.elements; ++element) {
      const u64 address = start + u64{element} * how.element_bytes;
      Touch touch = by(warp, lanes, use);
      touch.updates = how.reads && how.writes;
      Cell& cell = is_global ? commons.memory.cells[address / kGranule] : cell_at(address);
      Flags& flags = is_global ? commons.memory.flags : on_chip_.flags;
      const u16 bytes = granule_mask(address, how.element_bytes);
      if (cell.holds_rows) cell.split_rows();
      if (const Record* last = listens && touch.updates ? cell.last_write(bytes) : nullptr;
          last != nullptr && is_own_weak_write(*last, record_of(touch, bytes)))
        flags.adopt(warp, last->moment(), address, how.element_bytes);

      this->touch(touch, address, how.element_bytes);
      met_unwritten |= touch.unwritten.has_value();
      if (!listens) continue;
      flags.access(order, warp, lanes, how, address);
      cell.holds_flag = true;
    }
  }
  if (how.writes) order.tick(warp);
  return met_unwritten;
}

}  // namespace flatir::sim
