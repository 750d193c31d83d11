#include <flatir/sim/machine/access.h>
#include <flatir/sim/machine/cluster.h>
#include <flatir/sim/machine/simd.h>

#include <algorithm>

namespace flatir::sim {
namespace {

constexpr u32 kSectorBytes = 32;
constexpr u32 kBanks = 32;

/// Memory that is contiguous for the device and for the host.
struct Region {
  u64 start = 0;
  u64 bytes = 0;
  std::byte* data = nullptr;
  /// Each lane has local memory of its own.
  u64 lane_stride = 0;

  /// Has its top bit set unless the range is inside. Unlike a comparison, that vectorizes.
  [[nodiscard]] u64 excess(u64 address, u64 size) const {
    return (address - start) | (bytes - size - (address - start));
  }
  [[nodiscard]] std::byte* at(u64 address, u32 lane) const {
    return data + (address - start) + lane * lane_stride;
  }
};

[[gnu::always_inline]] inline Region shared_region(Warp& warp, u64 address) {
  const u32 rank = rank_of(address);
  if (rank >= warp.cluster->blocks.size()) return {};
  const auto part = [&](u32 start, u32 end) {
    return Region{shared_address(rank, start), end - start,
                  warp.cluster->blocks[rank].shared.data() + start};
  };
  if (offset_of(address) < kReservedSharedBytes && warp.kernel->has_group_scratch) [[unlikely]]
    return part(kGroupScratch, kGroupScratch + kGroupScratchBytes);
  return part(kReservedSharedBytes, warp.cluster->launch.shared_end());
}

/// The region that an address could be meant for, or an empty one.
[[gnu::always_inline]] inline Region region_near(Warp& warp, Window window, u64 address,
                                                 bool writes) {
  if (!admits(window, warp, address)) return {};
  const Launch& launch = warp.cluster->launch;
  switch (space_of(address)) {
    case Space::Global: {
      const GlobalMemory::Allocation* allocation = launch.memory.near(address);
      if (allocation == nullptr || (writes && !allocation->writable)) return {};
      return {allocation->address, allocation->bytes, allocation->data};
    }
    case Space::Shared: return shared_region(warp, address);
    case Space::Local:
      return {kLocalBase, warp.kernel->local_bytes, warp.local_memory.data(),
              warp.kernel->local_bytes};
    case Space::Parameter:
      if (writes) return {};
      return {kParameterBase, launch.parameters.size(),
              const_cast<std::byte*>(launch.parameters.data())};
    case Space::None:
    case Space::Tensor: break;
  }
  return {};
}

std::string why_not_found(const Warp& warp, Window window, u64 address, u64 bytes) {
  const Launch& launch = warp.cluster->launch;
  const bool is_shared = space_of(address) == Space::Shared;
  if (is_shared && rank_of(address) >= warp.cluster->blocks.size()) {
    return fmt::format("at shared address {:#x}, which no block has", static_cast<u32>(address));
  }
  if (!admits(window, warp, address)) {
    return is_shared && window == Window::Shared
               ? "in another block's shared memory, which needs .shared::cluster"
               : fmt::format("at {:#x}, which is in another state space", address);
  }
  switch (space_of(address)) {
    case Space::Shared:
      return fmt::format("at offset {} of {} bytes of shared memory",
                         s64{offset_of(address)} - kReservedSharedBytes,
                         launch.shared_end() - kReservedSharedBytes);
    case Space::Local:
      return fmt::format("at offset {} of {} bytes of local memory",
                         static_cast<s32>(address - kLocalBase), warp.kernel->local_bytes);
    case Space::Parameter:
      return fmt::format("at offset {} of {} bytes of read-only parameters",
                         address - kParameterBase, launch.parameters.size());
    default: break;
  }
  const GlobalMemory::Allocation* allocation = launch.memory.near(address);
  if (allocation == nullptr) return fmt::format("at {:#x}, where nothing is allocated", address);
  if (allocation->holds(address, bytes)) return "to memory that is registered as read-only";
  return fmt::format("at offset {} of an allocation of {} bytes",
                     static_cast<s64>(address - allocation->address), allocation->bytes);
}

/// Sorts the values, and returns the distinct ones.
std::span<u64> distinct(std::span<u64> values) {
  std::ranges::sort(values);
  return {values.begin(), std::unique(values.begin(), values.end())};
}

/// A bank serves one word a pass. Wide accesses are served half or a quarter of a warp at a time.
u64 bank_conflicts(LaneMask lanes, const PerLane<u64>& addresses, u32 bytes) {
  const u32 width = std::max(bytes, 4U);
  const u32 group = kBanks * 4 / width;
  u64 conflicts = 0;
  for (u32 first = 0; first < kLanes; first += group) {
    PerLane<u64> units{};
    u32 count = 0;
    for (const u32 lane : Each(bit_field(lanes, first, group))) {
      units[count++] = addresses[first + lane] / width;
    }
    PerLane<u32> passes{};
    for (const u64 unit : distinct({units.data(), count})) ++passes[unit % group];
    conflicts += std::max(std::ranges::max(passes), 1U) - 1;
  }
  return conflicts;
}

/// `Address::of` for every lane.
void resolve(const Address& address, const Warp& warp, PerLane<u64>& out) {
  const Row* const rows = warp[address.base];
  const u64 start = base_of(address.window);
  const u64 added = address.offset;
  if (start != 0) {
#pragma omp simd
    for (u32 lane = 0; lane < kLanes; ++lane)
      out[lane] = start + (rows[0][lane] + static_cast<u32>(added));
  } else if (address.base.rows == 2) {
#pragma omp simd
    for (u32 lane = 0; lane < kLanes; ++lane) out[lane] = get_lane<u64>(rows, lane) + added;
  } else {
#pragma omp simd
    for (u32 lane = 0; lane < kLanes; ++lane) out[lane] = rows[0][lane] + added;
  }
}

/// Whether all the lanes are aligned and inside one region, as they nearly always are.
bool place_together(const Region region, LaneMask lanes, u32 bytes, Places& places) {
  u64 excess = 0;
  u64 any_bits = 0;
  for_lanes(lanes, [&](u32 lane) {
    excess |= region.excess(places.address[lane], bytes);
    any_bits |= places.address[lane];
  });
  if (excess >> 63 != 0 || (any_bits & (bytes - 1)) != 0) return false;
  for_lanes(lanes, [&](u32 lane) { places.data[lane] = region.at(places.address[lane], 0); });
  for (const u32 lane : Each(region.lane_stride != 0 ? lanes : 0))
    places.data[lane] += lane * region.lane_stride;
  return true;
}

/// A stray write is a finding at once. A stray read is one only if its value is used.
void find_strays(const Warp& warp, LaneMask lanes, u32 bytes, bool writes, Places& places) {
  for (const u32 lane : Each(lanes)) {
    const u64 address = places.address[lane];
    if (places.array->holds(warp, address, bytes)) continue;
    places.strays |= lane_bit(lane);
    if (writes)
      warp.report(Rule::ArrayBounds, warp.site(lane, address),
                  places.array->complaint(warp, address, true));
  }
}

/// The offset of an address in an array, and the array's size.
std::pair<s64, u32> place_in(const SharedArray& array, const Warp& warp, u64 address) {
  const s64 offset = offset_of(address);
  if (array.bytes != 0) return {offset - kReservedSharedBytes - array.offset, array.bytes};
  return {offset - warp.kernel->dynamic_shared_start, warp.cluster->launch.dynamic_shared_bytes};
}

}  // namespace

bool SharedArray::holds(const Warp& warp, u64 address, u64 size) const {
  const auto [at, extent] = place_in(*this, warp, address);
  return space_of(address) != Space::Shared || (at >= 0 && static_cast<u64>(at) + size <= extent);
}

std::string SharedArray::complaint(const Warp& warp, u64 address, bool writes) const {
  const auto [at, extent] = place_in(*this, warp, address);
  return fmt::format("a {} at offset {} leaves the shared array `{}`, of {} bytes",
                     writes ? "write" : "read", at, name, extent);
}

const SharedArray* array_of(const Warp& warp, const Address& address) {
  if (warp.checker == nullptr) return nullptr;
  const auto found = warp.kernel->array_of_row.find(address.base.row);
  return found != warp.kernel->array_of_row.end() ? &warp.kernel->arrays[found->second] : nullptr;
}

bool admits(Window window, const Warp& warp, u64 address) {
  const Space space = space_of(address);
  switch (window) {
    case Window::Generic: return true;
    // The manual puts the window of kernel parameters inside the global one.
    case Window::Global: return space == Space::Global || space == Space::Parameter;
    case Window::Shared: return space == Space::Shared && rank_of(address) == warp.block->rank;
    case Window::SharedCluster: return space == Space::Shared;
    case Window::Local: return space == Space::Local;
    case Window::Parameter: return space == Space::Parameter;
  }
  return false;
}

std::byte* locate(Warp& warp, u32 lane, Window window, u64 address, Extent extent) {
  const Region region = region_near(warp, window, address, extent.writes);
  if (region.data == nullptr || region.excess(address, extent.bytes) >> 63 != 0) {
    warp.fail(Kind::OutOfRange, warp.site(lane, address),
              fmt::format("a {} of {} bytes {}", extent.writes ? "write" : "read", extent.bytes,
                          why_not_found(warp, window, address, extent.bytes)));
    return nullptr;
  }
  if (address % extent.alignment != 0) {
    warp.fail(Kind::Misaligned, warp.site(lane, address),
              fmt::format("{} needs a multiple of {} bytes, and the address is {} past one",
                          warp.instruction().opcode, extent.alignment, address % extent.alignment));
    return nullptr;
  }
  return region.at(address, lane);
}

bool locate(Warp& warp, LaneMask lanes, const Address& address, u32 bytes, bool writes,
            Places& places) {
  if (lanes == 0) return true;
  // A checked access takes far longer than arithmetic, so it counts as more steps. An endless loop
  // then still ends soon.
  warp.cluster->steps += (lanes == kAllLanes ? kLanes : static_cast<u32>(std::popcount(lanes))) / 2;
  const Region region =
      region_near(warp, address.window, address.of(warp, first_lane(lanes)), writes);
  const bool are_together = vectorized([&] {
    resolve(address, warp, places.address);
    return place_together(region, lanes, bytes, places);
  });
  for (const u32 lane : Each(are_together ? 0 : lanes)) {
    places.data[lane] =
        locate(warp, lane, address.window, places.address[lane], {bytes, bytes, writes});
    if (places.data[lane] == nullptr) return false;
  }
  if ((places.array = array_of(warp, address)) != nullptr)
    find_strays(warp, lanes, bytes, writes, places);
  return true;
}

bool locate(Warp& warp, const Address& address, const PerLane<u64>& offsets, Extent extent,
            Places& places) {
  warp.cluster->steps += kLanes;
  const u64 start = address.of(warp, 0);
  for (u32 lane = 0; lane < kLanes; ++lane) {
    places.address[lane] = start + offsets[lane];
    places.data[lane] = locate(warp, lane, address.window, places.address[lane], extent);
    if (places.data[lane] == nullptr) return false;
  }
  if ((places.array = array_of(warp, address)) != nullptr)
    find_strays(warp, kAllLanes, static_cast<u32>(extent.bytes), extent.writes, places);
  return true;
}

void count_access(const Warp& warp, LaneMask lanes, const PerLane<u64>& addresses, u32 bytes,
                  bool writes) {
  Counts* counts = warp.line_counts();
  if (counts == nullptr) return;
  PerLane<u64> sectors{};
  u32 global = 0;
  LaneMask shared = 0;
  for (const u32 lane : Each(lanes)) {
    const Space space = space_of(addresses[lane]);
    if (space == Space::Global) sectors[global++] = addresses[lane] / kSectorBytes;
    if (space == Space::Shared) shared |= lane_bit(lane);
  }
  (writes ? counts->global_written_bytes : counts->global_read_bytes) += u64{global} * bytes;
  counts->global_sectors += distinct({sectors.data(), global}).size();
  if (shared != 0) counts->bank_conflicts += bank_conflicts(shared, addresses, bytes);
}

void count_range(const Warp& warp, u64 address, u64 bytes, bool writes) {
  Counts* counts = warp.line_counts();
  if (counts == nullptr || bytes == 0 || space_of(address) != Space::Global) return;
  (writes ? counts->global_written_bytes : counts->global_read_bytes) += bytes;
  counts->global_sectors += (address + bytes - 1) / kSectorBytes - address / kSectorBytes + 1;
}

}  // namespace flatir::sim
