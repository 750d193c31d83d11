#include <flatir/sim/libraries/cudart/runtime.h>

#include <array>
#include <optional>

using namespace flatir::sim::exec;

namespace {

/// Absent for a call whose name does not end in Async.
using MaybeStream = std::optional<cudaStream_t>;

cudaError_t copy_rows(void* to, size_t to_pitch, const void* from, size_t from_pitch,
                      size_t row_bytes, size_t rows, cudaMemcpyKind kind, MaybeStream stream) {
  if (kind > cudaMemcpyDefault) return remember(cudaErrorInvalidMemcpyDirection);
  const auto type = [&](cudaMemcpyKind with_host) {
    if (kind == cudaMemcpyDefault) return CU_MEMORYTYPE_UNIFIED;
    return kind == cudaMemcpyDeviceToDevice || kind == with_host ? CU_MEMORYTYPE_DEVICE
                                                                 : CU_MEMORYTYPE_HOST;
  };
  const CUDA_MEMCPY2D copy{.srcMemoryType = type(cudaMemcpyDeviceToHost),
                           .srcHost = from,
                           .srcDevice = reinterpret_cast<CUdeviceptr>(from),
                           .srcPitch = from_pitch,
                           .dstMemoryType = type(cudaMemcpyHostToDevice),
                           .dstHost = to,
                           .dstDevice = reinterpret_cast<CUdeviceptr>(to),
                           .dstPitch = to_pitch,
                           .WidthInBytes = row_bytes,
                           .Height = rows};
  return stream ? as_driver(cuMemcpy2DAsync, &copy, *stream) : as_driver(cuMemcpy2D, &copy);
}

/// `copy` takes the address in the variable.
template <class Copy>
cudaError_t at_symbol(const void* shadow, size_t offset, Copy copy) {
  void* address = nullptr;
  const cudaError_t status = cudaGetSymbolAddress(&address, shadow);
  return status != cudaSuccess ? status : copy(static_cast<char*>(address) + offset);
}

/// Unlike the driver, the runtime gives null for no bytes.
cudaError_t no_memory(void** out) {
  *out = nullptr;
  return in_context([] { return CUDA_SUCCESS; });
}

}  // namespace

cudaError_t cudaMalloc(void** out, size_t bytes) {
  return bytes != 0 ? as_driver(cuMemAlloc, out, bytes) : no_memory(out);
}

cudaError_t cudaMallocManaged(void** out, size_t bytes, unsigned flags) {
  return bytes != 0 ? as_driver(cuMemAllocManaged, out, bytes, flags) : no_memory(out);
}

cudaError_t cudaMallocPitch(void** out, size_t* pitch, size_t row_bytes, size_t rows) {
  return row_bytes * rows != 0 ? as_driver(cuMemAllocPitch, out, pitch, row_bytes, rows, 4)
                               : no_memory(out);
}

cudaError_t cudaMallocHost(void** out, size_t bytes) {
  return as_driver(cuMemAllocHost, out, bytes);
}

cudaError_t cudaHostAlloc(void** out, size_t bytes, unsigned flags) {
  return as_driver(cuMemHostAlloc, out, bytes, flags);
}

cudaError_t cudaMallocAsync(void** out, size_t bytes, cudaStream_t stream) {
  return as_driver(cuMemAllocAsync, out, bytes, stream);
}

cudaError_t cudaMallocFromPoolAsync(void** out, size_t bytes, cudaMemPool_t pool,
                                    cudaStream_t stream) {
  return as_driver(cuMemAllocFromPoolAsync, out, bytes, pool, stream);
}

cudaError_t cudaFree(void* address) { return as_driver(cuMemFree, address); }

cudaError_t cudaFreeHost(void* host) { return as_driver(cuMemFreeHost, host); }

cudaError_t cudaFreeAsync(void* address, cudaStream_t stream) {
  return as_driver(cuMemFreeAsync, address, stream);
}

cudaError_t cudaHostRegister(void* host, size_t bytes, unsigned flags) {
  return as_driver(cuMemHostRegister, host, bytes, flags);
}

cudaError_t cudaHostUnregister(void* host) { return as_driver(cuMemHostUnregister, host); }

cudaError_t cudaHostGetDevicePointer(void** out, void* host, unsigned flags) {
  return as_driver(cuMemHostGetDevicePointer, out, host, flags);
}

cudaError_t cudaMemGetInfo(size_t* free, size_t* total) {
  return as_driver(cuMemGetInfo, free, total);
}

cudaError_t cudaDeviceGetDefaultMemPool(cudaMemPool_t* out, int ordinal) {
  return as_driver(cuDeviceGetDefaultMemPool, out, ordinal);
}

cudaError_t cudaDeviceGetMemPool(cudaMemPool_t* out, int ordinal) {
  return as_driver(cuDeviceGetMemPool, out, ordinal);
}

cudaError_t cudaMemPoolGetAttribute(cudaMemPool_t pool, cudaMemPoolAttr attribute, void* out) {
  return as_driver(cuMemPoolGetAttribute, pool, attribute, out);
}

cudaError_t cudaMemPoolSetAttribute(cudaMemPool_t pool, cudaMemPoolAttr attribute, void* value) {
  return as_driver(cuMemPoolSetAttribute, pool, attribute, value);
}

cudaError_t cudaMemPoolTrimTo(cudaMemPool_t pool, size_t bytes) {
  return as_driver(cuMemPoolTrimTo, pool, bytes);
}

cudaError_t cudaMemAdvise(const void* address, size_t bytes, cudaMemoryAdvise advice,
                          cudaMemLocation) {
  return as_driver(cuMemAdvise, address, bytes, advice, CUmemLocation{});
}

cudaError_t cudaMemPrefetchAsync(const void* address, size_t bytes, cudaMemLocation, unsigned flags,
                                 cudaStream_t stream) {
  return as_driver(cuMemPrefetchAsync, address, bytes, CUmemLocation{}, flags, stream);
}

cudaError_t cudaStreamAttachMemAsync(cudaStream_t stream, void* address, size_t bytes,
                                     unsigned flags) {
  return as_driver(cuStreamAttachMemAsync, stream, address, bytes, flags);
}

cudaError_t cudaGetSymbolAddress(void** out, const void* shadow) {
  return as_driver(find_variable, shadow, out, nullptr);
}

cudaError_t cudaGetSymbolSize(size_t* out, const void* shadow) {
  return as_driver(find_variable, shadow, nullptr, out);
}

cudaError_t cudaMemset(void* to, int value, size_t bytes) {
  return as_driver(cuMemsetD8, to, value, bytes);
}

cudaError_t cudaMemsetAsync(void* to, int value, size_t bytes, cudaStream_t stream) {
  return as_driver(cuMemsetD8Async, to, value, bytes, stream);
}

cudaError_t cudaMemset2D(void* to, size_t pitch, int value, size_t row_bytes, size_t rows) {
  return as_driver(cuMemsetD2D8, to, pitch, value, row_bytes, rows);
}

cudaError_t cudaMemset2DAsync(void* to, size_t pitch, int value, size_t row_bytes, size_t rows,
                              cudaStream_t stream) {
  return as_driver(cuMemsetD2D8Async, to, pitch, value, row_bytes, rows, stream);
}

cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* out, const void* address) {
  *out = {};
  unsigned is_managed = 0;
  std::array attributes{CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
                        CU_POINTER_ATTRIBUTE_DEVICE_POINTER, CU_POINTER_ATTRIBUTE_HOST_POINTER,
                        CU_POINTER_ATTRIBUTE_IS_MANAGED};
  std::array<void*, attributes.size()> fields{&out->type, &out->device, &out->devicePointer,
                                              &out->hostPointer, &is_managed};
  const cudaError_t status = as_driver(cuPointerGetAttributes, attributes.size(), attributes.data(),
                                       fields.data(), address);
  if (is_managed != 0) out->type = cudaMemoryTypeManaged;
  return status;
}

cudaError_t cudaMemcpy(void* to, const void* from, size_t bytes, cudaMemcpyKind kind) {
  return copy_rows(to, 0, from, 0, bytes, 1, kind, std::nullopt);
}

cudaError_t cudaMemcpy2D(void* to, size_t to_pitch, const void* from, size_t from_pitch,
                         size_t row_bytes, size_t rows, cudaMemcpyKind kind) {
  return copy_rows(to, to_pitch, from, from_pitch, row_bytes, rows, kind, std::nullopt);
}

cudaError_t cudaMemcpyToSymbol(const void* shadow, const void* from, size_t bytes, size_t offset,
                               cudaMemcpyKind kind) {
  return at_symbol(shadow, offset, [&](void* to) { return cudaMemcpy(to, from, bytes, kind); });
}

cudaError_t cudaMemcpyFromSymbol(void* to, const void* shadow, size_t bytes, size_t offset,
                                 cudaMemcpyKind kind) {
  return at_symbol(shadow, offset, [&](void* from) { return cudaMemcpy(to, from, bytes, kind); });
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t stream) {
  return copy_rows(to, 0, from, 0, bytes, 1, kind, stream);
}

cudaError_t cudaMemcpy2DAsync(void* to, size_t to_pitch, const void* from, size_t from_pitch,
                              size_t row_bytes, size_t rows, cudaMemcpyKind kind,
                              cudaStream_t stream) {
  return copy_rows(to, to_pitch, from, from_pitch, row_bytes, rows, kind, stream);
}

cudaError_t cudaMemcpyToSymbolAsync(const void* shadow, const void* from, size_t bytes,
                                    size_t offset, cudaMemcpyKind kind, cudaStream_t stream) {
  return at_symbol(shadow, offset,
                   [&](void* to) { return cudaMemcpyAsync(to, from, bytes, kind, stream); });
}

cudaError_t cudaMemcpyFromSymbolAsync(void* to, const void* shadow, size_t bytes, size_t offset,
                                      cudaMemcpyKind kind, cudaStream_t stream) {
  return at_symbol(shadow, offset,
                   [&](void* from) { return cudaMemcpyAsync(to, from, bytes, kind, stream); });
}
