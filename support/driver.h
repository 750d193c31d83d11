#pragma once

#include <cuda.h>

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
};

}  // namespace flatir
