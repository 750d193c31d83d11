// Functions and errors by name.

#include <flatir/sim/libraries/cuda/process.h>
#include <flatir/sim/libraries/per_thread.h>

#include <dlfcn.h>

#include <algorithm>
#include <filesystem>

using namespace flatir::sim;
using namespace flatir::sim::exec;

#include "per_thread.inc"

namespace {

struct Revision {
  std::string_view symbol;
  int since;
};

/// A caller that asks for an older version of CUDA expects an older signature of these.
constexpr Revision kRevisions[] = {
    {"cuCtxCreate_v3", 11040},      {"cuCtxCreate_v4", 12050},
    {"cuCtxGetDevice_v2", 13000},   {"cuCtxSynchronize_v2", 13000},
    {"cuGetProcAddress_v2", 12000}, {"cuStreamGetCaptureInfo_v3", 12030},
    {"cuStreamGetCtx_v2", 12050},
};

void* newest_symbol(const char* function, int version, bool per_thread) {
  static void* const library = ::dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD);
  for (const char* revision : {"_v4", "_v3", "_v2", ""}) {
    const std::string symbol = fmt::format("{}{}", function, revision);
    const auto* row = std::ranges::find(kRevisions, symbol, &Revision::symbol);
    if (row != std::end(kRevisions) && version < row->since) continue;
    for (const char* variant : {"_ptsz", "_ptds", ""}) {
      if (!per_thread && *variant != '\0') continue;
      if (void* found = ::dlsym(library, (symbol + variant).c_str())) return found;
    }
  }
  return nullptr;
}

}  // namespace

CUresult cuGetProcAddress(const char* function, void** out, int version, cuuint64_t flags,
                          CUdriverProcAddressQueryResult* outcome) {
  *out = newest_symbol(function, version,
                       (flags & CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM) != 0);
  answer(outcome,
         *out != nullptr ? CU_GET_PROC_ADDRESS_SUCCESS : CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND);
  return CUDA_SUCCESS;
}

/// The tables are not documented. NVIDIA's compilers ask for them and can do without. Its runtime
/// cannot, whether it is linked into the program or into a library such as cuFFT.
CUresult cuGetExportTable(const void**, const CUuuid*) {
  Dl_info caller{};
  ::dladdr(__builtin_return_address(0), &caller);
  const std::string file =
      std::filesystem::path(caller.dli_fname != nullptr ? caller.dli_fname : "").filename();
  if (file.starts_with("libnvrtc") || file.starts_with("libnvJitLink") ||
      file.starts_with("libnvvm"))
    return CUDA_ERROR_NOT_SUPPORTED;
  return serve<Needs::Nothing>([&](Process& process) {
    return process.not_served(fmt::format("the CUDA runtime that is inside {}", file),
                              file.starts_with("libcu")
                                  ? "NVIDIA's libraries need a card, and programs need CUDA 13; "
                                    "compute a reference on the CPU"
                                  : "link it with `nvcc -cudart shared`, or in CMake set "
                                    "CMAKE_CUDA_RUNTIME_LIBRARY to Shared");
  });
}

CUresult cuGetErrorName(CUresult code, const char** out) {
  switch (code) {
#define STATUS(name) \
  case name: return answer(out, #name);
#include "statuses.inc"
  }
  *out = nullptr;
  return CUDA_ERROR_INVALID_VALUE;
}

/// Only the errors that the simulator returns have a description.
CUresult cuGetErrorString(CUresult code, const char** out) {
  const CUresult status = forward<get_error_string, Needs::Nothing>(code, out);
  return status == CUDA_SUCCESS ? status : cuGetErrorName(code, out);
}

// Nothing is logged or profiled.

CUresult cuLogsRegisterCallback(CUlogsCallback, void*, CUlogsCallbackHandle* out) {
  answer(out, nullptr);
  return CUDA_SUCCESS;
}

CUresult cuLogsUnregisterCallback(CUlogsCallbackHandle) { return CUDA_SUCCESS; }

extern "C" CUresult cuProfilerStart() { return CUDA_SUCCESS; }
extern "C" CUresult cuProfilerStop() { return CUDA_SUCCESS; }
