// Copies and memsets. Which of them wait is in the Driver API's reference, under "API
// synchronization behavior".

#include <flatir/sim/driver/calls.h>

#include <cstring>

namespace flatir::sim {
namespace {

/// Rows that have been found.
struct Side {
  std::byte* data = nullptr;
  u64 pitch = 0;
  /// Null for pageable memory of the host.
  const Allocation* allocation = nullptr;

  [[nodiscard]] bool is_on_device() const {
    return allocation != nullptr && allocation->is_on_device();
  }
};

CUresult find_side(Device& device, Rows rows, Area area, bool writes, Side& side,
                   std::vector<Visit>& visits) {
  side.pitch = area.rows == 1 ? area.row_bytes : rows.pitch;
  u64 bytes = 0;
  if (side.pitch < area.row_bytes || __builtin_mul_overflow(side.pitch, area.rows - 1, &bytes) ||
      __builtin_add_overflow(bytes, area.row_bytes, &bytes)) {
    return device.refuse(CUDA_ERROR_INVALID_VALUE, "rows of {} bytes cannot lie {} bytes apart",
                         area.row_bytes, side.pitch);
  }
  const bool is_device_address = GlobalMemory::is_device_address(rows.address);
  if (rows.address == 0 || (rows.type == CU_MEMORYTYPE_HOST && is_device_address)) {
    return device.refuse(CUDA_ERROR_INVALID_VALUE, "the {} of a copy is {}",
                         writes ? "destination" : "source",
                         rows.address == 0 ? "null" : "on the device, but said to be on the host");
  }
  const Allocation* const allocation = side.allocation = device.memory.near(rows.address);
  if (allocation == nullptr && rows.type != CU_MEMORYTYPE_DEVICE && !is_device_address) {
    side.data = reinterpret_cast<std::byte*>(rows.address);
    return CUDA_SUCCESS;
  }
  if (allocation == nullptr || (writes && !allocation->writable)) {
    return device.refuse(CUDA_ERROR_INVALID_VALUE,
                         "a copy of {} bytes at {:#x} is outside every allocation", bytes,
                         rows.address);
  }
  if (!allocation->holds(rows.address, bytes)) {
    return device.refuse(CUDA_ERROR_INVALID_VALUE,
                         "a copy of {} bytes at offset {} leaves an allocation of {} bytes", bytes,
                         static_cast<s64>(rows.address - allocation->address), allocation->bytes);
  }
  side.data = allocation->at(rows.address);

  if (!device.checks_streams) return CUDA_SUCCESS;
  std::vector<Interval>& intervals =
      visits.emplace_back(Visit{allocation->address, writes}).intervals;
  if (side.pitch == area.row_bytes) area = {bytes};
  for (u64 row = 0, start = rows.address; row < area.rows; ++row, start += side.pitch)
    intervals.push_back({start, start + area.row_bytes});
  return CUDA_SUCCESS;
}

}  // namespace

CUresult copy_rows(Device& device, Rows to, Rows from, Area area, CUstream stream,
                   Asynchronous asynchronous) {
  if (device.pending_fault != CUDA_SUCCESS) return device.wait_for({});
  Stream* const queue = device.stream_at(stream);
  if (queue == nullptr) return CUDA_ERROR_INVALID_HANDLE;
  if (area.row_bytes == 0 || area.rows == 0) return CUDA_SUCCESS;
  Side source;
  Side target;
  std::vector<Visit> visits;
  TRY_CALL(find_side(device, from, area, false, source, visits));
  TRY_CALL(find_side(device, to, area, true, target, visits));
  for (u64 row = 0; row < area.rows; ++row)
    std::memmove(target.data + row * target.pitch, source.data + row * source.pitch,
                 area.row_bytes);

  const bool within_device = source.is_on_device() && target.is_on_device();
  device.enqueue(*queue,
                 within_device           ? "the copy within the device"
                 : target.is_on_device() ? "the copy to the device"
                                         : "the copy to the host",
                 std::move(visits));
  // The host may well be where managed memory is.
  const bool reaches_host = !within_device || source.allocation->is_mapped_twice() ||
                            target.allocation->is_mapped_twice();
  const bool waits =
      asynchronous == Asynchronous::Yes
          ? target.allocation == nullptr || (!source.is_on_device() && !target.is_on_device())
          : reaches_host;
  return waits ? device.wait_for(queue->ordered) : CUDA_SUCCESS;
}

CUresult fill_rows(Device& device, Rows to, u32 value, u32 value_bytes, Area area, CUstream stream,
                   Asynchronous asynchronous) {
  if (device.pending_fault != CUDA_SUCCESS) return device.wait_for({});
  Stream* const queue = device.stream_at(stream);
  if (queue == nullptr) return CUDA_ERROR_INVALID_HANDLE;
  if (area.row_bytes == 0 || area.rows == 0) return CUDA_SUCCESS;
  if ((to.address | to.pitch) % value_bytes != 0) {
    return device.refuse(CUDA_ERROR_INVALID_VALUE, "{:#x} is not aligned to {} bytes", to.address,
                         value_bytes);
  }
  Side target;
  std::vector<Visit> visits;
  TRY_CALL(find_side(device, to, area, true, target, visits));
  std::memcpy(target.data, &value, value_bytes);
  for (u64 done = value_bytes; done < area.row_bytes; done *= 2)
    std::memcpy(target.data + done, target.data, std::min(done, area.row_bytes - done));
  for (u64 row = 1; row < area.rows; ++row)
    std::memcpy(target.data + row * target.pitch, target.data, area.row_bytes);

  device.enqueue(*queue, "the memset", std::move(visits));
  const bool waits = asynchronous == Asynchronous::No && target.allocation->host_address() != 0;
  return waits ? device.wait_for(queue->ordered) : CUDA_SUCCESS;
}

}  // namespace flatir::sim
