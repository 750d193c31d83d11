#pragma once

#include <cuda.h>

#include <cstddef>

namespace flatir {

/// The Driver API functions that flatir uses, each with a leading context pointer. libcuda or the
/// simulator fills the table, so the code that drives one drives the other.
struct Driver {
  template <class Function>
  struct WithContext;
  template <class... Args>
  struct WithContext<CUresult(Args...)> {
    using Pointer = CUresult (*)(void* context, Args...);
  };
  /// Signatures come from <cuda.h>, so the table cannot drift from it.
  template <class Function>
  using Entry = typename WithContext<Function>::Pointer;

  void* context;

  Entry<decltype(cuInit)> init;
  Entry<decltype(cuGetErrorName)> get_error_name;
  Entry<decltype(cuGetErrorString)> get_error_string;

  Entry<decltype(cuDeviceGet)> device_get;
  Entry<decltype(cuDeviceGetName)> device_get_name;
  Entry<decltype(cuDeviceGetAttribute)> device_get_attribute;
  Entry<decltype(cuDevicePrimaryCtxRetain)> primary_context_retain;
  Entry<decltype(cuDevicePrimaryCtxRelease)> primary_context_release;
  Entry<decltype(cuCtxPushCurrent)> context_push;
  Entry<decltype(cuCtxPopCurrent)> context_pop;

  Entry<decltype(cuModuleLoadData)> module_load_data;
  Entry<decltype(cuModuleUnload)> module_unload;
  Entry<decltype(cuModuleGetFunction)> module_get_function;
  Entry<decltype(cuFuncSetAttribute)> function_set_attribute;

  Entry<decltype(cuMemAlloc)> mem_alloc;
  Entry<decltype(cuMemFree)> mem_free;
  Entry<decltype(cuMemcpyHtoD)> copy_to_device;
  Entry<decltype(cuMemcpyDtoH)> copy_to_host;
  Entry<decltype(cuMemHostRegister)> host_register;
  Entry<decltype(cuMemHostUnregister)> host_unregister;
  Entry<decltype(cuMemHostGetDevicePointer)> host_get_device_pointer;

  Entry<decltype(cuTensorMapEncodeTiled)> tensor_map_encode_tiled;
  Entry<decltype(cuLaunchKernelEx)> launch_kernel;
  Entry<decltype(cuStreamSynchronize)> stream_synchronize;

  Entry<decltype(cuDriverGetVersion)> driver_get_version;

  Entry<decltype(cuMemcpyHtoDAsync)> queue_copy_to_device;
  Entry<decltype(cuMemcpyDtoHAsync)> queue_copy_to_host;
  Entry<decltype(cuMemsetD32Async)> queue_set_words;

  Entry<decltype(cuEventCreate)> event_create;
  Entry<decltype(cuEventDestroy)> event_destroy;
  Entry<decltype(cuEventRecord)> event_record;
  Entry<decltype(cuEventQuery)> event_query;
  Entry<decltype(cuEventSynchronize)> event_synchronize;
  Entry<decltype(cuStreamWaitEvent)> stream_wait_event;

  /// cuStreamGetCaptureInfo_v2. CUDA 13's header declares only _v3, which early CUDA 12 lacks.
  Entry<CUresult(CUstream, CUstreamCaptureStatus*, cuuint64_t*, CUgraph*, const CUgraphNode**,
                 std::size_t*)>
      stream_get_capture_info;
  Entry<decltype(cuThreadExchangeStreamCaptureMode)> exchange_capture_mode;
  Entry<decltype(cuUserObjectCreate)> user_object_create;
  Entry<decltype(cuGraphRetainUserObject)> graph_retain_user_object;

  Entry<decltype(cuModuleGetGlobal)> module_get_global;
};

}  // namespace flatir
