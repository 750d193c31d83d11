#include <flatir/sim/driver/calls.h>

namespace flatir::sim {
namespace {

/// Nothing is freed that the device may still use.
CUresult release_when_idle(Device& device, const Allocation& allocation) {
  const CUresult fault = std::exchange(device.pending_fault, CUDA_SUCCESS);
  device_synchronize(device);
  // It is kept for a call whose result is looked at.
  device.pending_fault = fault;
  device.release(allocation);
  return CUDA_SUCCESS;
}

/// Memory from a pool has other owners before and after, which may write all of it.
CUresult change_owner(Device& device, const Allocation& allocation, CUstream handle,
                      std::string_view name) {
  Stream* const stream = device.stream_at(handle);
  if (stream == nullptr) return CUDA_ERROR_INVALID_HANDLE;
  const Interval whole{allocation.address, allocation.address + allocation.bytes};
  device.enqueue(*stream, name,
                 {{.allocation = whole.start, .writes = true, .intervals = {whole}}});
  return CUDA_SUCCESS;
}

}  // namespace

CUresult mem_alloc(Device& device, CUdeviceptr* out, std::size_t bytes, Residence residence) {
  if (bytes == 0) return device.refuse(CUDA_ERROR_INVALID_VALUE, "an allocation cannot be empty");
  const std::optional<u64> address = device.memory.allocate(bytes, residence);
  if (!address)
    return device.refuse(CUDA_ERROR_OUT_OF_MEMORY, "there is no room for {} bytes", bytes);
  *out = *address;
  // What the host writes to other memory cannot be seen.
  if (residence == Residence::Device) device.fresh.add({*out, *out + bytes});
  return CUDA_SUCCESS;
}

CUresult mem_alloc_async(Device& device, CUdeviceptr* out, std::size_t bytes, CUstream stream) {
  TRY_CALL(mem_alloc(device, out, bytes, Residence::Device));
  TRY_CALL(change_owner(device, *device.memory.near(*out), stream, "the allocation"));
  // That counts as a write, but only for its order.
  device.fresh.add({*out, *out + bytes});
  return CUDA_SUCCESS;
}

CUresult mem_free(Device& device, CUdeviceptr address, std::optional<CUstream> stream) {
  if (address == 0) return CUDA_SUCCESS;
  const Allocation* allocation = device.memory.near(address);
  if (allocation == nullptr || allocation->address != address || !allocation->is_on_device()) {
    return device.refuse(CUDA_ERROR_INVALID_VALUE, "no allocation starts at {:#x}", address);
  }
  if (!stream) return release_when_idle(device, *allocation);
  TRY_CALL(change_owner(device, *allocation, *stream, "the free"));
  device.release(*allocation);
  return CUDA_SUCCESS;
}

CUresult mem_free_host(Device& device, void* host) {
  if (host == nullptr) return CUDA_SUCCESS;
  const Allocation* allocation = device.memory.mapping_of(host, 1);
  if (allocation == nullptr || allocation->residence != Residence::Pinned ||
      allocation->address != reinterpret_cast<std::uintptr_t>(host))
    return device.refuse(CUDA_ERROR_INVALID_VALUE, "no pinned allocation starts at {}", host);
  return release_when_idle(device, *allocation);
}

CUresult host_register(Device& device, void* host, std::size_t bytes, unsigned flags) {
  if (host == nullptr || bytes == 0)
    return device.refuse(CUDA_ERROR_INVALID_VALUE, "an empty range cannot be registered");
  if (device.memory.mapping_of(host, bytes) != nullptr) {
    return device.refuse(CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED,
                         "part of the range is registered already");
  }
  if (device.memory.map(host, bytes, (flags & CU_MEMHOSTREGISTER_READ_ONLY) == 0,
                        !device.model.integrated))
    return CUDA_SUCCESS;
  return device.refuse(CUDA_ERROR_OUT_OF_MEMORY, "{} bytes are too many to register", bytes);
}

CUresult host_unregister(Device& device, void* host) {
  const auto* mapping = device.memory.mapping_of(host, 1);
  if (mapping == nullptr || mapping->data != host) {
    return device.refuse(CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED, "no registered range starts there");
  }
  device.release(*mapping);
  return CUDA_SUCCESS;
}

CUresult host_get_device_pointer(Device& device, CUdeviceptr* out, void* host, unsigned flags) {
  const auto* mapping = device.memory.mapping_of(host, 1);
  if (flags != 0) return device.refuse(CUDA_ERROR_INVALID_VALUE, "the flags must be 0");
  // Programs make this call to ask whether memory is pinned, so the failure is not reported as a
  // finding.
  if (mapping == nullptr) return CUDA_ERROR_INVALID_VALUE;
  *out = mapping->address + (reinterpret_cast<std::uintptr_t>(host) - mapping->host_address());
  return CUDA_SUCCESS;
}

}  // namespace flatir::sim
