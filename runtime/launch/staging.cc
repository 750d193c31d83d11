#include <flatir/runtime/launch/staging.h>

#include <algorithm>

namespace flatir::runtime {

Staging::~Staging() {
  const Driver& driver = stream_.driver();
  for (const Range& range : ranges_) {
    if (range.registered) driver.host_unregister(driver.context, range.start);
    if (range.allocation != 0) driver.mem_free(driver.context, range.allocation);
  }
}

void Staging::add(const TensorRef& tensor, bool written) {
  if (written) written_.push_back(&tensor);
  std::byte* start = tensor.data.address();
  Range added{start, start + tensor.bytes, tensor.data.memory->kind == Memory::Kind::Pinned};
  // Merge every range that overlaps the new one. They are disjoint from each other, so one pass
  // finds them all.
  std::erase_if(ranges_, [&](const Range& range) {
    if (range.end <= added.start || added.end <= range.start) return false;
    added = {std::min(added.start, range.start), std::max(added.end, range.end),
             added.pinned && range.pinned};
    return true;
  });
  ranges_.push_back(added);
}

bool Staging::map(Range& range) const {
  const Driver& driver = stream_.driver();
  const auto find_address = [&] {
    return driver.host_get_device_pointer(driver.context, &range.address, range.start, 0) ==
           CUDA_SUCCESS;
  };
  if (range.pinned && find_address()) return true;
  // The driver refuses pages that are read-only, or that are pinned without our being told.
  range.registered = driver.host_register(driver.context, range.start, range.end - range.start,
                                          CU_MEMHOSTREGISTER_DEVICEMAP) == CUDA_SUCCESS;
  return range.registered && find_address();
}

Result<> Staging::upload() {
  for (Range& range : ranges_) {
    if (integrated_ && map(range)) continue;
    const auto size = static_cast<std::size_t>(range.end - range.start);
    // Allocations are aligned to 256 bytes; the copy keeps the host's alignment within that.
    const std::size_t skew = reinterpret_cast<std::uintptr_t>(range.start) % 256;
    TRY(call<&Driver::mem_alloc>(stream_.driver(), "allocate a tensor", &range.allocation,
                                 skew + size));
    range.address = range.allocation + skew;
    TRY(stream_.upload(range.address, range.start, size));
  }
  return {};
}

const Staging::Range& Staging::range_of(const TensorRef& tensor) const {
  const std::byte* start = tensor.data.address();
  return *std::ranges::find_if(
      ranges_, [&](const Range& range) { return range.start <= start && start < range.end; });
}

CUdeviceptr Staging::address_of(const TensorRef& tensor) const {
  const Range& range = range_of(tensor);
  return range.address + (tensor.data.address() - range.start);
}

Result<> Staging::download() const {
  bool queued = false;
  for (const TensorRef* tensor : written_) {
    if (range_of(*tensor).allocation == 0) continue;
    TRY(stream_.download(tensor->data.address(), address_of(*tensor), tensor->bytes));
    queued = true;
  }
  return queued ? stream_.wait() : Result<>();
}

}  // namespace flatir::runtime
