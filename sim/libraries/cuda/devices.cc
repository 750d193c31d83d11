// The one device, and its contexts.

#include <flatir/sim/libraries/cuda/process.h>

#include <cstring>

using namespace flatir::sim;
using namespace flatir::sim::exec;

namespace {

bool is_live(const Process& process, CUcontext context) {
  return context == primary_context() || process.contexts.contains(context);
}

CUresult push_context(const Process& process, CUcontext context) {
  ThreadState& thread = ThreadState::get();
  if (!is_live(process, context)) return CUDA_ERROR_INVALID_CONTEXT;
  if (thread.depth == thread.contexts.size()) return CUDA_ERROR_OUT_OF_MEMORY;
  thread.contexts[thread.depth++] = context;
  return CUDA_SUCCESS;
}

/// For a call that names the device, and needs no context.
template <class Body>
CUresult on_device(CUdevice ordinal, Body body) {
  return serve<Needs::Initialisation>(
      [&](Process& process) { return ordinal == 0 ? body(process) : CUDA_ERROR_INVALID_DEVICE; });
}

template <class T>
CUresult answer_of_device(CUdevice ordinal, T* out, std::type_identity_t<T> value) {
  return on_device(ordinal, [&](Process&) { return answer(out, value); });
}

template <class T>
CUresult answer_of_context(T* out, std::type_identity_t<T> value) {
  return serve([&](Process&) { return answer(out, value); });
}

}  // namespace

CUresult cuDriverGetVersion(int* out) { return answer(out, CUDA_VERSION); }

CUresult cuDeviceGetCount(int* out) { return answer_of_device(0, out, 1); }

CUresult cuDeviceGet(CUdevice* out, int ordinal) { return answer_of_device(ordinal, out, 0); }

CUresult cuDeviceGetName(char* out, int size, CUdevice ordinal) {
  return forward<device_get_name, Needs::Initialisation>(out, size, ordinal);
}

CUresult cuDeviceGetAttribute(int* out, CUdevice_attribute attribute, CUdevice ordinal) {
  return forward<device_get_attribute, Needs::Initialisation>(out, attribute, ordinal);
}

CUresult cuDeviceComputeCapability(int* major, int* minor, CUdevice ordinal) {
  TRY_CALL(cuDeviceGetAttribute(major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, ordinal));
  return cuDeviceGetAttribute(minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, ordinal);
}

CUresult cuDeviceTotalMem(std::size_t* out, CUdevice ordinal) {
  return answer_of_device(ordinal, out, GlobalMemory::total_bytes());
}

CUresult cuDeviceGetUuid(CUuuid* out, CUdevice ordinal) {
  return answer_of_device(ordinal, out, {"flatir's device"});
}

CUresult cuDeviceGetPCIBusId(char* out, int size, CUdevice ordinal) {
  return on_device(ordinal, [&](Process&) {
    return std::snprintf(out, std::max(size, 0), "0000:00:00.0") < size ? CUDA_SUCCESS
                                                                        : CUDA_ERROR_INVALID_VALUE;
  });
}

CUresult cuDeviceCanAccessPeer(int* out, CUdevice ordinal, CUdevice peer) {
  return answer_of_device(ordinal | peer, out, 0);
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* out, CUdevice ordinal) {
  return on_device(ordinal, [&](Process& process) {
    ++process.device.context_references;
    return answer(out, primary_context());
  });
}

CUresult cuDevicePrimaryCtxRelease(CUdevice ordinal) {
  return on_device(ordinal, [](Process& process) {
    if (process.device.context_references == 0) return CUDA_ERROR_INVALID_CONTEXT;
    --process.device.context_references;
    return CUDA_SUCCESS;
  });
}

CUresult cuDevicePrimaryCtxReset(CUdevice ordinal) {
  return on_device(ordinal, [](Process& process) {
    device_synchronize(process.device);
    // The other contexts' memory is not told from the primary one's.
    if (process.contexts.empty()) process.device.reset();
    return CUDA_SUCCESS;
  });
}

CUresult cuDevicePrimaryCtxGetState(CUdevice ordinal, unsigned* flags, int* active) {
  return on_device(ordinal, [&](Process& process) {
    answer(flags, CU_CTX_MAP_HOST);
    return answer(active, process.device.context_references != 0 ? 1 : 0);
  });
}

CUresult cuDevicePrimaryCtxSetFlags(CUdevice ordinal, unsigned) {
  return on_device(ordinal, [](Process&) { return CUDA_SUCCESS; });
}

extern "C" CUresult cuCtxCreate_v2(CUcontext* out, unsigned, CUdevice ordinal) {
  return on_device(ordinal, [&](Process& process) {
    *out = reinterpret_cast<CUcontext>(++process.contexts_made << 8);
    process.contexts.insert(*out);
    return push_context(process, *out);
  });
}

CUresult cuCtxCreate(CUcontext* out, CUctxCreateParams*, unsigned flags, CUdevice ordinal) {
  return cuCtxCreate_v2(out, flags, ordinal);
}

CUresult cuCtxDestroy(CUcontext context) {
  return on_device(0, [&](Process& process) {
    if (process.contexts.erase(context) == 0) return CUDA_ERROR_INVALID_CONTEXT;
    if (ThreadState::get().context() == context) --ThreadState::get().depth;
    device_synchronize(process.device);
    return CUDA_SUCCESS;
  });
}

CUresult cuCtxPushCurrent(CUcontext context) {
  return on_device(0, [&](Process& process) { return push_context(process, context); });
}

CUresult cuCtxPopCurrent(CUcontext* out) {
  return serve([&](Process&) {
    answer(out, ThreadState::get().context());
    --ThreadState::get().depth;
    return CUDA_SUCCESS;
  });
}

CUresult cuCtxSetCurrent(CUcontext context) {
  cuCtxPopCurrent(nullptr);
  return context != nullptr ? cuCtxPushCurrent(context) : CUDA_SUCCESS;
}

CUresult cuCtxGetCurrent(CUcontext* out) {
  return answer_of_device(0, out, ThreadState::get().context());
}

CUresult cuCtxGetDevice(CUdevice* out) { return answer_of_context(out, 0); }

CUresult cuCtxGetDevice_v2(CUdevice* out, CUcontext context) {
  return context != nullptr ? answer_of_device(0, out, 0) : cuCtxGetDevice(out);
}

CUresult cuCtxGetFlags(unsigned* out) { return answer_of_context(out, CU_CTX_MAP_HOST); }

CUresult cuCtxGetApiVersion(CUcontext, unsigned* out) { return answer_of_device(0, out, 3020); }

CUresult cuCtxGetStreamPriorityRange(int* least, int* greatest) {
  answer(least, 0);
  answer(greatest, kGreatestPriority);
  return CUDA_SUCCESS;
}

CUresult cuCtxSynchronize() { return forward<device_synchronize>(); }

CUresult cuCtxSynchronize_v2(CUcontext) {
  return forward<device_synchronize, Needs::Initialisation>();
}

// Limits and caches change nothing that is simulated.

CUresult cuCtxSetLimit(CUlimit limit, std::size_t value) {
  return serve([&](Process& process) { return answer(&process.limits[limit], value); });
}

CUresult cuCtxGetLimit(std::size_t* out, CUlimit limit) {
  return serve([&](Process& process) { return answer(out, process.limits[limit]); });
}

CUresult cuCtxSetCacheConfig(CUfunc_cache) { return CUDA_SUCCESS; }

CUresult cuCtxResetPersistingL2Cache() { return CUDA_SUCCESS; }
