// Allocations, what a pointer is, copies and memsets.

#include <flatir/sim/libraries/cuda/process.h>

using namespace flatir::sim;
using namespace flatir::sim::exec;

namespace {

constexpr std::size_t kPitchAlignment = 512;

CUresult pointer_attribute(const Allocation& allocation, CUdeviceptr address,
                           CUpointer_attribute attribute, void* out) {
  const auto give = [out]<class T>(T value) { return answer(static_cast<T*>(out), value); };
  const bool is_managed = allocation.residence == Residence::Managed;
  switch (attribute) {
    case CU_POINTER_ATTRIBUTE_CONTEXT: return give(primary_context());
    case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
      return give(allocation.is_on_device() ? CU_MEMORYTYPE_DEVICE : CU_MEMORYTYPE_HOST);
    case CU_POINTER_ATTRIBUTE_DEVICE_POINTER: return give(address);
    case CU_POINTER_ATTRIBUTE_HOST_POINTER:
      give(allocation.host_address() != 0 ? address : 0);
      return allocation.host_address() != 0 ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
    case CU_POINTER_ATTRIBUTE_IS_MANAGED: return give(is_managed ? 1U : 0U);
    case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL: return give(0);
    case CU_POINTER_ATTRIBUTE_BUFFER_ID:
    case CU_POINTER_ATTRIBUTE_RANGE_START_ADDR: return give(allocation.address);
    case CU_POINTER_ATTRIBUTE_RANGE_SIZE: return give(allocation.bytes);
    default: return CUDA_ERROR_NOT_SUPPORTED;
  }
}

/// What the plural call gives for memory that the driver does not know.
void clear_attribute(CUpointer_attribute attribute, void* out) {
  switch (attribute) {
    case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
    case CU_POINTER_ATTRIBUTE_IS_MANAGED: *static_cast<unsigned*>(out) = 0; break;
    case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL: *static_cast<int*>(out) = CU_DEVICE_INVALID; break;
    case CU_POINTER_ATTRIBUTE_CONTEXT:
    case CU_POINTER_ATTRIBUTE_DEVICE_POINTER:
    case CU_POINTER_ATTRIBUTE_HOST_POINTER: *static_cast<u64*>(out) = 0; break;
    default: break;
  }
}

/// `stream` is absent for a call whose name does not end in Async.
CUresult queue_copy(Rows to, Rows from, Area area, std::optional<CUstream> stream = std::nullopt) {
  return forward<copy_rows, Needs::Initialisation>(to, from, area, stream.value_or(nullptr),
                                                   Asynchronous{stream.has_value()});
}

CUresult queue_copy(const CUDA_MEMCPY2D& copy, std::optional<CUstream> stream) {
  if (copy.srcMemoryType == CU_MEMORYTYPE_ARRAY || copy.dstMemoryType == CU_MEMORYTYPE_ARRAY)
    return serve([](Process& process) { return process.not_served("CUDA arrays"); });
  const auto rows = [](CUmemorytype type, const void* host, u64 device, u64 x, u64 y, u64 pitch) {
    const u64 start = type == CU_MEMORYTYPE_HOST ? Rows::on_host(host).address : device;
    return Rows{type, start + y * pitch + x, pitch};
  };
  return queue_copy(rows(copy.dstMemoryType, copy.dstHost, copy.dstDevice, copy.dstXInBytes,
                         copy.dstY, copy.dstPitch),
                    rows(copy.srcMemoryType, copy.srcHost, copy.srcDevice, copy.srcXInBytes,
                         copy.srcY, copy.srcPitch),
                    {copy.WidthInBytes, copy.Height}, stream);
}

template <class T>
CUresult queue_fill(CUdeviceptr to, u64 pitch, T value, u64 count, u64 rows,
                    std::optional<CUstream> stream = std::nullopt) {
  return forward<fill_rows>(Rows{CU_MEMORYTYPE_DEVICE, to, pitch}, u32{value}, u32{sizeof value},
                            Area{count * sizeof value, rows}, stream.value_or(nullptr),
                            Asynchronous{stream.has_value()});
}

}  // namespace

CUresult cuMemAlloc(CUdeviceptr* out, std::size_t bytes) {
  return forward<mem_alloc>(out, bytes, Residence::Device);
}

CUresult cuMemAllocPitch(CUdeviceptr* out, std::size_t* pitch, std::size_t row_bytes,
                         std::size_t rows, unsigned) {
  *pitch = round_up(row_bytes, kPitchAlignment);
  return cuMemAlloc(out, *pitch * rows);
}

CUresult cuMemAllocManaged(CUdeviceptr* out, std::size_t bytes, unsigned) {
  return forward<mem_alloc>(out, bytes, Residence::Managed);
}

CUresult cuMemHostAlloc(void** out, std::size_t bytes, unsigned) {
  *out = nullptr;
  if (bytes == 0) return CUDA_SUCCESS;
  return forward<mem_alloc>(reinterpret_cast<CUdeviceptr*>(out), bytes, Residence::Pinned);
}

CUresult cuMemAllocHost(void** out, std::size_t bytes) { return cuMemHostAlloc(out, bytes, 0); }

CUresult cuMemFree(CUdeviceptr address) {
  return serve([&](Process& process) {
    const Allocation* allocation = process.device.memory.near(address);
    if (process.frees_wait || allocation == nullptr || allocation->address != address)
      return mem_free(process.device, address, std::nullopt);
    process.device.release(*allocation);
    return CUDA_SUCCESS;
  });
}

CUresult cuMemFreeHost(void* host) { return forward<mem_free_host>(host); }

CUresult cuMemHostRegister(void* host, std::size_t bytes, unsigned flags) {
  return forward<host_register>(host, bytes, flags);
}

CUresult cuMemHostUnregister(void* host) { return forward<host_unregister>(host); }

CUresult cuMemHostGetDevicePointer(CUdeviceptr* out, void* host, unsigned flags) {
  return forward<host_get_device_pointer>(out, host, flags);
}

CUresult cuMemGetInfo(std::size_t* free, std::size_t* total) {
  return serve([&](Process& process) {
    u64 left = GlobalMemory::total_bytes();
    answer(total, left);
    for (const Allocation& allocation : process.device.memory.allocations())
      left -= std::min(left, allocation.bytes);
    answer(free, left);
    return CUDA_SUCCESS;
  });
}

CUresult cuMemGetAddressRange(CUdeviceptr* start, std::size_t* bytes, CUdeviceptr address) {
  return serve([&](Process& process) {
    const Allocation* allocation = process.device.memory.holding(address);
    if (allocation == nullptr) return CUDA_ERROR_NOT_FOUND;
    answer(start, allocation->address);
    answer(bytes, allocation->bytes);
    return CUDA_SUCCESS;
  });
}

CUresult cuPointerGetAttribute(void* out, CUpointer_attribute attribute, CUdeviceptr address) {
  return serve<Needs::Initialisation>([&](Process& process) {
    const Allocation* allocation = process.device.memory.holding(address);
    if (allocation == nullptr) return CUDA_ERROR_INVALID_VALUE;
    const CUresult status = pointer_attribute(*allocation, address, attribute, out);
    if (status != CUDA_ERROR_NOT_SUPPORTED) return status;
    return process.not_served(fmt::format("pointer attribute {}", static_cast<int>(attribute)));
  });
}

CUresult cuPointerGetAttributes(unsigned count, CUpointer_attribute* attributes, void** out,
                                CUdeviceptr address) {
  for (unsigned at = 0; at < count; ++at) {
    clear_attribute(attributes[at], out[at]);
    const CUresult status = cuPointerGetAttribute(out[at], attributes[at], address);
    if (status != CUDA_ERROR_INVALID_VALUE) TRY_CALL(status);
  }
  return CUDA_SUCCESS;
}

// There is one pool, and it keeps nothing.

CUresult cuDeviceGetDefaultMemPool(CUmemoryPool* out, CUdevice) {
  return answer(out, reinterpret_cast<CUmemoryPool>(primary_context()));
}

CUresult cuDeviceGetMemPool(CUmemoryPool* out, CUdevice ordinal) {
  return cuDeviceGetDefaultMemPool(out, ordinal);
}

CUresult cuMemPoolGetAttribute(CUmemoryPool, CUmemPool_attribute attribute, void* out) {
  const bool is_flag = attribute == CU_MEMPOOL_ATTR_REUSE_FOLLOW_EVENT_DEPENDENCIES ||
                       attribute == CU_MEMPOOL_ATTR_REUSE_ALLOW_OPPORTUNISTIC ||
                       attribute == CU_MEMPOOL_ATTR_REUSE_ALLOW_INTERNAL_DEPENDENCIES;
  return is_flag ? answer(static_cast<int*>(out), 0) : answer(static_cast<u64*>(out), 0);
}

CUresult cuMemPoolSetAttribute(CUmemoryPool, CUmemPool_attribute, void*) { return CUDA_SUCCESS; }

CUresult cuMemPoolTrimTo(CUmemoryPool, std::size_t) { return CUDA_SUCCESS; }

CUresult cuMemAllocAsync(CUdeviceptr* out, std::size_t bytes, CUstream stream) {
  *out = 0;
  return bytes != 0 ? forward<mem_alloc_async>(out, bytes, stream) : CUDA_SUCCESS;
}

CUresult cuMemAllocFromPoolAsync(CUdeviceptr* out, std::size_t bytes, CUmemoryPool,
                                 CUstream stream) {
  return cuMemAllocAsync(out, bytes, stream);
}

CUresult cuMemFreeAsync(CUdeviceptr address, CUstream stream) {
  return forward<mem_free>(address, stream);
}

// Managed memory is always where it is needed.

CUresult cuMemAdvise(CUdeviceptr, std::size_t, CUmem_advise, CUmemLocation) { return CUDA_SUCCESS; }

CUresult cuMemPrefetchAsync(CUdeviceptr, std::size_t, CUmemLocation, unsigned, CUstream) {
  return CUDA_SUCCESS;
}

CUresult cuStreamAttachMemAsync(CUstream, CUdeviceptr, std::size_t, unsigned) {
  return CUDA_SUCCESS;
}

CUresult cuMemcpy(CUdeviceptr to, CUdeviceptr from, std::size_t bytes) {
  return queue_copy({.address = to}, {.address = from}, {bytes});
}

CUresult cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, std::size_t bytes, CUstream stream) {
  return queue_copy({.address = to}, {.address = from}, {bytes}, stream);
}

CUresult cuMemcpyHtoD(CUdeviceptr to, const void* from, std::size_t bytes) {
  return queue_copy(Rows::on_device(to), Rows::on_host(from), {bytes});
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void* from, std::size_t bytes, CUstream stream) {
  return queue_copy(Rows::on_device(to), Rows::on_host(from), {bytes}, stream);
}

CUresult cuMemcpyDtoH(void* to, CUdeviceptr from, std::size_t bytes) {
  return queue_copy(Rows::on_host(to), Rows::on_device(from), {bytes});
}

CUresult cuMemcpyDtoHAsync(void* to, CUdeviceptr from, std::size_t bytes, CUstream stream) {
  return queue_copy(Rows::on_host(to), Rows::on_device(from), {bytes}, stream);
}

CUresult cuMemcpyDtoD(CUdeviceptr to, CUdeviceptr from, std::size_t bytes) {
  return queue_copy(Rows::on_device(to), Rows::on_device(from), {bytes});
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, std::size_t bytes, CUstream stream) {
  return queue_copy(Rows::on_device(to), Rows::on_device(from), {bytes}, stream);
}

CUresult cuMemcpy2D(const CUDA_MEMCPY2D* copy) { return queue_copy(*copy, std::nullopt); }

CUresult cuMemcpy2DUnaligned(const CUDA_MEMCPY2D* copy) { return cuMemcpy2D(copy); }

CUresult cuMemcpy2DAsync(const CUDA_MEMCPY2D* copy, CUstream stream) {
  return queue_copy(*copy, stream);
}

CUresult cuMemsetD8(CUdeviceptr to, u8 value, std::size_t count) {
  return queue_fill(to, 0, value, count, 1);
}

CUresult cuMemsetD8Async(CUdeviceptr to, u8 value, std::size_t count, CUstream stream) {
  return queue_fill(to, 0, value, count, 1, stream);
}

CUresult cuMemsetD16(CUdeviceptr to, u16 value, std::size_t count) {
  return queue_fill(to, 0, value, count, 1);
}

CUresult cuMemsetD16Async(CUdeviceptr to, u16 value, std::size_t count, CUstream stream) {
  return queue_fill(to, 0, value, count, 1, stream);
}

CUresult cuMemsetD32(CUdeviceptr to, u32 value, std::size_t count) {
  return queue_fill(to, 0, value, count, 1);
}

CUresult cuMemsetD32Async(CUdeviceptr to, u32 value, std::size_t count, CUstream stream) {
  return queue_fill(to, 0, value, count, 1, stream);
}

CUresult cuMemsetD2D8(CUdeviceptr to, std::size_t pitch, u8 value, std::size_t count,
                      std::size_t rows) {
  return queue_fill(to, pitch, value, count, rows);
}

CUresult cuMemsetD2D8Async(CUdeviceptr to, std::size_t pitch, u8 value, std::size_t count,
                           std::size_t rows, CUstream stream) {
  return queue_fill(to, pitch, value, count, rows, stream);
}
