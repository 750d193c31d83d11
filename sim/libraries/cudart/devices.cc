// The device, errors, and versions.

#include <flatir/sim/libraries/cudart/runtime.h>
#include <flatir/sim/libraries/per_thread.h>

#include <utility>

namespace flatir::sim::exec {
namespace {

cudaError_t& last_error() {
  thread_local cudaError_t status = cudaSuccess;
  return status;
}

/// For a call that needs no context.
template <class Body>
cudaError_t initialised(Body body) {
  const CUresult status = cuInit(0);
  return remember(static_cast<cudaError_t>(status != CUDA_SUCCESS ? status : body()));
}

/// What is not named here is 0: the limits of textures, and other things that the device lacks.
void describe_device(cudaDeviceProp& out) {
  const auto get = []<class T>(T& field, CUdevice_attribute attribute) {
    int value = 0;
    cuDeviceGetAttribute(&value, attribute, 0);
    field = static_cast<T>(value);
  };
  cuDeviceGetUuid(&out.uuid, 0);
  cuDeviceTotalMem(&out.totalGlobalMem, 0);
  get(out.sharedMemPerBlock, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK);
  get(out.totalConstMem, CU_DEVICE_ATTRIBUTE_TOTAL_CONSTANT_MEMORY);
  get(out.memPitch, CU_DEVICE_ATTRIBUTE_MAX_PITCH);
  get(out.sharedMemPerMultiprocessor, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR);
  get(out.sharedMemPerBlockOptin, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN);
  get(out.reservedSharedMemPerBlock, CU_DEVICE_ATTRIBUTE_RESERVED_SHARED_MEMORY_PER_BLOCK);
  get(out.regsPerBlock, CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK);
  get(out.regsPerMultiprocessor, CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR);
  get(out.warpSize, CU_DEVICE_ATTRIBUTE_WARP_SIZE);
  get(out.maxThreadsPerBlock, CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK);
  get(out.maxThreadsDim[0], CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X);
  get(out.maxThreadsDim[1], CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y);
  get(out.maxThreadsDim[2], CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z);
  get(out.maxGridSize[0], CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X);
  get(out.maxGridSize[1], CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y);
  get(out.maxGridSize[2], CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z);
  get(out.major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR);
  get(out.minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
  get(out.multiProcessorCount, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
  get(out.maxThreadsPerMultiProcessor, CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR);
  get(out.maxBlocksPerMultiProcessor, CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR);
  get(out.canMapHostMemory, CU_DEVICE_ATTRIBUTE_CAN_MAP_HOST_MEMORY);
  get(out.concurrentKernels, CU_DEVICE_ATTRIBUTE_CONCURRENT_KERNELS);
  get(out.asyncEngineCount, CU_DEVICE_ATTRIBUTE_ASYNC_ENGINE_COUNT);
  get(out.unifiedAddressing, CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING);
  get(out.memoryBusWidth, CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH);
  get(out.l2CacheSize, CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE);
  get(out.streamPrioritiesSupported, CU_DEVICE_ATTRIBUTE_STREAM_PRIORITIES_SUPPORTED);
  get(out.managedMemory, CU_DEVICE_ATTRIBUTE_MANAGED_MEMORY);
  get(out.concurrentManagedAccess, CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS);
  get(out.canUseHostPointerForRegisteredMem,
      CU_DEVICE_ATTRIBUTE_CAN_USE_HOST_POINTER_FOR_REGISTERED_MEM);
  get(out.cooperativeLaunch, CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH);
  get(out.clusterLaunch, CU_DEVICE_ATTRIBUTE_CLUSTER_LAUNCH);
  get(out.hostRegisterSupported, CU_DEVICE_ATTRIBUTE_HOST_REGISTER_SUPPORTED);
  get(out.hostRegisterReadOnlySupported, CU_DEVICE_ATTRIBUTE_READ_ONLY_HOST_REGISTER_SUPPORTED);
  get(out.memoryPoolsSupported, CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED);
}

}  // namespace

cudaError_t remember(cudaError_t status) {
  if (status != cudaSuccess) last_error() = status;
  return status;
}

CUresult enter_context() {
  CUcontext context = nullptr;
  if (cuCtxGetCurrent(&context) == CUDA_SUCCESS && context != nullptr) return CUDA_SUCCESS;
  TRY_CALL(cuInit(0));
  TRY_CALL(cuDevicePrimaryCtxRetain(&context, 0));
  return cuCtxSetCurrent(context);
}

}  // namespace flatir::sim::exec

using namespace flatir::sim::exec;

#include "per_thread.inc"

cudaError_t cudaGetLastError() { return std::exchange(last_error(), cudaSuccess); }

cudaError_t cudaPeekAtLastError() { return last_error(); }

const char* cudaGetErrorName(cudaError_t code) {
  switch (code) {
#define STATUS(name) \
  case name: return #name;
#include "statuses.inc"
  }
  return "unrecognized error code";
}

const char* cudaGetErrorString(cudaError_t code) {
  const char* text = nullptr;
  cuGetErrorString(static_cast<CUresult>(code), &text);
  return text != nullptr ? text : cudaGetErrorName(code);
}

cudaError_t cudaDriverGetVersion(int* out) {
  return remember(static_cast<cudaError_t>(cuDriverGetVersion(out)));
}

cudaError_t cudaRuntimeGetVersion(int* out) { return cudaDriverGetVersion(out); }

cudaError_t cudaGetDriverEntryPointByVersion(const char* function, void** out, unsigned version,
                                             unsigned long long flags,
                                             cudaDriverEntryPointQueryResult* outcome) {
  return initialised([&] {
    return cuGetProcAddress(function, out, static_cast<int>(version), flags,
                            reinterpret_cast<CUdriverProcAddressQueryResult*>(outcome));
  });
}

cudaError_t cudaGetDriverEntryPoint(const char* function, void** out, unsigned long long flags,
                                    cudaDriverEntryPointQueryResult* outcome) {
  return cudaGetDriverEntryPointByVersion(function, out, CUDART_VERSION, flags, outcome);
}

cudaError_t cudaGetDeviceCount(int* out) {
  return initialised([&] { return cuDeviceGetCount(out); });
}

cudaError_t cudaGetDevice(int* out) {
  return initialised([&] { return cuDeviceGet(out, 0); });
}

cudaError_t cudaChooseDevice(int* out, const cudaDeviceProp*) { return cudaGetDevice(out); }

cudaError_t cudaSetDevice(int ordinal) { return as_driver(cuDeviceGet, &ordinal, ordinal); }

cudaError_t cudaInitDevice(int ordinal, unsigned, unsigned) { return cudaSetDevice(ordinal); }

cudaError_t cudaDeviceGetAttribute(int* out, cudaDeviceAttr attribute, int ordinal) {
  return initialised([&] {
    return cuDeviceGetAttribute(out, static_cast<CUdevice_attribute>(attribute), ordinal);
  });
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* out, int ordinal) {
  return initialised([&] {
    *out = {};
    describe_device(*out);
    return cuDeviceGetName(out->name, sizeof out->name, ordinal);
  });
}

cudaError_t cudaDeviceReset() {
  forget_modules();
  return initialised([] { return cuDevicePrimaryCtxReset(0); });
}

cudaError_t cudaDeviceSynchronize() { return as_driver(cuCtxSynchronize); }

cudaError_t cudaSetDeviceFlags(unsigned flags) {
  return as_driver(cuDevicePrimaryCtxSetFlags, 0, flags);
}

cudaError_t cudaGetDeviceFlags(unsigned* out) { return as_driver(cuCtxGetFlags, out); }

cudaError_t cudaDeviceGetPCIBusId(char* out, int size, int ordinal) {
  return as_driver(cuDeviceGetPCIBusId, out, size, ordinal);
}

cudaError_t cudaDeviceCanAccessPeer(int* out, int ordinal, int peer) {
  return as_driver(cuDeviceCanAccessPeer, out, ordinal, peer);
}

cudaError_t cudaDeviceSetLimit(cudaLimit limit, size_t value) {
  return as_driver(cuCtxSetLimit, limit, value);
}

cudaError_t cudaDeviceGetLimit(size_t* out, cudaLimit limit) {
  return as_driver(cuCtxGetLimit, out, limit);
}

cudaError_t cudaDeviceSetCacheConfig(cudaFuncCache cache) {
  return as_driver(cuCtxSetCacheConfig, cache);
}

cudaError_t cudaCtxResetPersistingL2Cache() { return as_driver(cuCtxResetPersistingL2Cache); }

extern "C" cudaError_t cudaProfilerStart() { return cudaSuccess; }
extern "C" cudaError_t cudaProfilerStop() { return cudaSuccess; }
