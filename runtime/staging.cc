#include <flatir/runtime/staging.h>

#include <algorithm>

namespace flatir::runtime {

Staging::~Staging() {
  for (const Range& range : ranges_) {
    if (range.registered) driver_.host_unregister(driver_.context, range.start);
    if (range.allocation != 0) driver_.mem_free(driver_.context, range.allocation);
  }
}

void Staging::add(std::byte* start, std::int64_t bytes, bool written) {
  if (bytes == 0) return;
  Range added{start, start + bytes, written};
  // The ranges are disjoint, so growing the new one cannot reach one that was passed over.
  std::erase_if(ranges_, [&](const Range& range) {
    if (range.end <= added.start || added.end <= range.start) return false;
    added = {std::min(added.start, range.start), std::max(added.end, range.end),
             added.written || range.written};
    return true;
  });
  ranges_.push_back(added);
}

Result<> Staging::upload() {
  for (Range& range : ranges_) {
    const auto size = static_cast<std::size_t>(range.end - range.start);
    if (integrated_) {
      TRY(call<&Driver::host_register>(driver_, "map a tensor", range.start, size,
                                       unsigned{CU_MEMHOSTREGISTER_DEVICEMAP}));
      range.registered = true;
      TRY(call<&Driver::host_get_device_pointer>(driver_, "map a tensor", &range.address,
                                                 range.start, 0U));
    } else {
      // Allocations are aligned to 256 bytes; the copy keeps the host's alignment within that.
      const std::size_t skew = reinterpret_cast<std::uintptr_t>(range.start) % 256;
      TRY(call<&Driver::mem_alloc>(driver_, "allocate a tensor", &range.allocation, skew + size));
      range.address = range.allocation + skew;
      TRY(call<&Driver::copy_to_device>(driver_, "copy a tensor in", range.address, range.start,
                                        size));
    }
  }
  return {};
}

CUdeviceptr Staging::address_of(const std::byte* host) const {
  const auto range = std::ranges::find_if(
      ranges_, [&](const Range& range) { return range.start <= host && host < range.end; });
  return range == ranges_.end() ? 0 : range->address + (host - range->start);
}

Result<> Staging::download() const {
  for (const Range& range : ranges_) {
    if (integrated_ || !range.written) continue;
    TRY(call<&Driver::copy_to_host>(driver_, "copy a tensor out", range.start, range.address,
                                    static_cast<std::size_t>(range.end - range.start)));
  }
  return {};
}

}  // namespace flatir::runtime
