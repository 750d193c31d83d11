// What exported C calls of libcuda, doing nothing, so that a benchmark times the caller alone.

#include <cuda.h>

// NOLINTBEGIN(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
#define IDLE(name, ...) \
  CUresult name(__VA_ARGS__) { return CUDA_SUCCESS; }

IDLE(cuGetErrorName, CUresult, const char**)
IDLE(cuKernelSetAttribute, CUfunction_attribute, int, CUkernel, CUdevice)
IDLE(cuLaunchKernelEx, const CUlaunchConfig*, CUfunction, void**, void**)
IDLE(cuLibraryGetKernel, CUkernel*, CUlibrary, const char*)
IDLE(cuLibraryLoadData, CUlibrary*, const void*, CUjit_option*, void**, unsigned, CUlibraryOption*,
     void**, unsigned)
IDLE(cuLibraryUnload, CUlibrary)
IDLE(cuMemAllocAsync, CUdeviceptr*, size_t, CUstream)
IDLE(cuMemFreeAsync, CUdeviceptr, CUstream)
IDLE(cuMemcpyDtoHAsync, void*, CUdeviceptr, size_t, CUstream)
IDLE(cuMemcpyHtoDAsync, CUdeviceptr, const void*, size_t, CUstream)
IDLE(cuMemsetD32Async, CUdeviceptr, unsigned, size_t, CUstream)
IDLE(cuStreamIsCapturing, CUstream, CUstreamCaptureStatus*)
IDLE(cuStreamSynchronize, CUstream)
IDLE(cuTensorMapEncodeTiled, CUtensorMap*, CUtensorMapDataType, cuuint32_t, void*,
     const cuuint64_t*, const cuuint64_t*, const cuuint32_t*, const cuuint32_t*,
     CUtensorMapInterleave, CUtensorMapSwizzle, CUtensorMapL2promotion, CUtensorMapFloatOOBfill)
IDLE(cuThreadExchangeStreamCaptureMode, CUstreamCaptureMode*)

CUresult cuCtxGetDevice(CUdevice* device) {
  *device = 0;
  return CUDA_SUCCESS;
}

/// An H100.
CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice /*device*/) {
  switch (attribute) {
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR: *value = 9; break;
    case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT: *value = 132; break;
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN: *value = 227 * 1024; break;
    default: *value = 0;
  }
  return CUDA_SUCCESS;
}
// NOLINTEND(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
