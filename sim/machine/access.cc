#include <flatir/sim/machine/access.h>
#include <flatir/sim/machine/cluster.h>

#include <algorithm>

namespace flatir::sim {
namespace {

constexpr u32 kSectorBytes = 32;
constexpr u32 kBanks = 32;

/// For local memory, the place is lane 0's.
std::byte* find(Warp& warp, Window window, u64 address, u64 bytes, bool writes) {
  if (!admits(window, warp, address)) return nullptr;
  const Launch& launch = warp.cluster->launch;
  const auto fits = [&](u64 offset, u64 size) { return offset <= size && bytes <= size - offset; };
  switch (space_of(address)) {
    case Space::Global: {
      const GlobalMemory::Allocation* allocation = launch.memory.near(address);
      const bool allowed = allocation != nullptr && allocation->holds(address, bytes) &&
                           (allocation->writable || !writes);
      return allowed ? allocation->at(address) : nullptr;
    }
    case Space::Shared: {
      const u32 offset = offset_of(address);
      const bool inside = rank_of(address) < warp.cluster->blocks.size() &&
                          offset >= kReservedSharedBytes && fits(offset, launch.shared_end());
      return inside ? warp.cluster->blocks[rank_of(address)].shared.data() + offset : nullptr;
    }
    case Space::Local: {
      const u64 offset = address - kLocalBase;
      return fits(offset, warp.kernel->local_bytes) ? warp.local_memory.data() + offset : nullptr;
    }
    case Space::Parameter: {
      const u64 offset = address - kParameterBase;
      if (writes || !fits(offset, launch.parameters.size())) return nullptr;
      return const_cast<std::byte*>(launch.parameters.data()) + offset;
    }
    case Space::None:
    case Space::Tensor: break;
  }
  return nullptr;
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

u64 lane_stride(const Warp& warp, u64 address) {
  return space_of(address) == Space::Local ? warp.kernel->local_bytes : 0;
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

}  // namespace

bool admits(Window window, const Warp& warp, u64 address) {
  const Space space = space_of(address);
  switch (window) {
    case Window::Generic: return true;
    case Window::Global: return space == Space::Global;
    case Window::Shared: return space == Space::Shared && rank_of(address) == warp.block->rank;
    case Window::SharedCluster: return space == Space::Shared;
    case Window::Local: return space == Space::Local;
    case Window::Parameter: return space == Space::Parameter;
  }
  return false;
}

std::byte* locate(Warp& warp, u32 lane, Window window, u64 address, Extent extent) {
  std::byte* data = find(warp, window, address, extent.bytes, extent.writes);
  if (data == nullptr) {
    warp.fail(Kind::OutOfRange, warp.site(lane, address),
              fmt::format("out-of-range {} of {} bytes {}", extent.writes ? "write" : "read",
                          extent.bytes, why_not_found(warp, window, address, extent.bytes)));
    return nullptr;
  }
  if (address % extent.alignment != 0) {
    warp.fail(Kind::Misaligned, warp.site(lane, address),
              fmt::format("misaligned address: {} needs a multiple of {} bytes, and is {} past one",
                          warp.instruction().opcode, extent.alignment, address % extent.alignment));
    return nullptr;
  }
  return data + lane * lane_stride(warp, address);
}

bool locate(Warp& warp, LaneMask lanes, const Address& address, u32 bytes, bool writes,
            Places& places) {
  if (lanes == 0) return true;
  u64 lowest = UINT64_MAX;
  u64 highest = 0;
  u64 any_bits = 0;
  for (const u32 lane : Each(lanes)) {
    const u64 at = places.address[lane] = address.of(warp, lane);
    lowest = std::min(lowest, at);
    highest = std::max(highest, at);
    any_bits |= at;
  }
  // Nearly always, one check of the whole span does for all lanes.
  if ((any_bits & (bytes - 1)) == 0 && (highest ^ lowest) >> kSlotShift == 0) {
    if (std::byte* data = find(warp, address.window, lowest, highest - lowest + bytes, writes)) {
      const u64 stride = lane_stride(warp, lowest);
      for (const u32 lane : Each(lanes)) {
        places.data[lane] = data + (places.address[lane] - lowest) + lane * stride;
      }
      return true;
    }
  }
  for (const u32 lane : Each(lanes)) {
    places.data[lane] =
        locate(warp, lane, address.window, places.address[lane], {bytes, bytes, writes});
    if (places.data[lane] == nullptr) return false;
  }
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
