#include <flatir/sim/check/checker.h>
#include <flatir/sim/check/fresh_memory.h>

#include <algorithm>

namespace flatir::sim {

void FreshMemory::remove(Interval interval) {
  while (meets(interval)) {
    const auto [start, end] = *std::prev(ends_.lower_bound(interval.end));
    ends_.erase(start);
    if (start < interval.start) add({start, interval.start});
    if (interval.end < end) add({interval.end, end});
  }
}

bool FreshMemory::meets(Interval interval) const {
  const auto after = ends_.lower_bound(interval.end);
  return interval.start < interval.end && after != ends_.begin() &&
         std::prev(after)->second > interval.start;
}

std::optional<PerLane<u32>> FreshMemory::met_by(const Warp& warp, const Places& places, u32 bytes,
                                                u32 element_bytes) const {
  const auto is_poison = [](std::byte it) { return it == std::byte{0xFF}; };
  std::optional<PerLane<u32>> met;
  for (const u32 lane : Each(warp.active)) {
    if (space_of(places.address[lane]) != Space::Global) continue;
    for (u32 at = 0; at < bytes; at += element_bytes) {
      const u64 address = places.address[lane] + at;
      if (!std::ranges::all_of(std::span(places.data[lane] + at, element_bytes), is_poison) ||
          !meets({address, address + element_bytes}))
        continue;
      const Cell* cell = warp.checker->commons.memory.cells.find(address / kGranule);
      if (cell != nullptr && cell->last_write(granule_mask(address, element_bytes)) != nullptr)
        continue;
      if (!met) met.emplace();
      (*met)[lane] |= bit_field(~0U, 0, element_bytes) << at;
    }
  }
  return met;
}

}  // namespace flatir::sim
