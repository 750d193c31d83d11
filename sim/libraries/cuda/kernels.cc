// Modules, their functions, and launches. A library is a module, and a kernel a function.

#include <flatir/sim/libraries/cuda/launch_watch.h>
#include <flatir/sim/libraries/cuda/process.h>
#include <flatir/sim/libraries/cuda/recorder.h>
#include <flatir/sim/libraries/image.h>
#include <flatir/support/file.h>

#include <algorithm>

using namespace flatir::sim;
using namespace flatir::sim::exec;

namespace {

CUresult load_image(Process& process, CUmodule* out, std::string_view image) {
  const flatir::Result<ChosenPtx> ptx = ptx_in(image, capability_of(process.device.model));
  if (!ptx) {
    process.reporter.add(ptx.error());
    return ptx.error().code == flatir::Code::DamagedFile ? CUDA_ERROR_INVALID_IMAGE
                                                         : CUDA_ERROR_NO_BINARY_FOR_GPU;
  }
  TRY_CALL(module_load_data(process.device, out, ptx->text.c_str()));
  if (ptx->passed_over != 0) {
    flatir::Diagnostic warning =
        flatir::error(flatir::Code::Simulation,
                      "a card would run this image's machine code for sm_{}, but the simulator "
                      "runs its PTX for {}",
                      ptx->passed_over, process.device.module_at(*out)->syntax.target.name())
            .help("compile with -lineinfo, which keeps the PTX of every target");
    warning.severity = flatir::Severity::Warning;
    process.reporter.add(std::move(warning));
  }
  return CUDA_SUCCESS;
}

/// Makes a case of the launch that has just run, unless one like it has a case.
void record(Process& process, Recorder& recorder) {
  // A race between streams takes more than one launch.
  const bool has_failed = std::ranges::any_of(process.device.findings, [](const auto& it) {
    return it.first.severity == flatir::Severity::Error &&
           it.first.name != lint_of(Rule::StreamRace).name;
  });
  const std::string path = recorder.path(has_failed);
  if (process.recorded.contains(path)) return;
  process.reporter.news.recording = recorder.finish(has_failed);
  if (process.reporter.news.recording) {
    process.recorded.insert(path);
  } else {
    process.reporter.note(fmt::format(
        "a launch of `{}` makes no case, because it changes no numbers that its arguments point to",
        recorder.kernel()));
  }
}

CUresult launch(Process& process, CUlaunchConfig config, CUfunction function, void** parameters,
                void** extra) {
  Device& device = process.device;
  config.hStream = process.stream_for(config.hStream);
  std::optional<AcceptedLaunch> out;
  if (const CUresult refusal = accept_launch(device, out, config, function, parameters, extra)) {
    process.finish_call(refusal, out ? &*out : nullptr);
    return refusal;
  }
  AcceptedLaunch& accepted = out.value();

  std::optional<Recorder> recorder;
  if (process.settings.record_bytes != 0) {
    // Even a repeat may turn out to fail, and is then worth a case.
    recorder.emplace(accepted, process.settings.record_bytes);
  }
  LaunchWatch watch(process.reporter, process.settings.shows_progress);
  device.options.watcher = std::ref(watch);
  const CUresult status = perform_launch(device, accepted);
  device.options.watcher = nullptr;
  if (recorder && !watch.has_stopped()) record(process, *recorder);
  process.reporter.news.has_launched = !std::exchange(process.has_launched, true);
  process.finish_call(status, &accepted);
  return status;
}

template <class Body>
CUresult on_function(CUfunction handle, Body body) {
  return serve<Needs::Initialisation>([&](Process& process) {
    const LoadedFunction* function = process.device.function_at(handle);
    return function != nullptr ? body(*function) : CUDA_ERROR_INVALID_HANDLE;
  });
}

CUmodule as_module(CUlibrary library) { return reinterpret_cast<CUmodule>(library); }
CUfunction as_function(CUkernel kernel) { return reinterpret_cast<CUfunction>(kernel); }

CUresult mark_as_library(CUlibrary library) {
  return serve<Needs::Initialisation>([&](Process& process) {
    LoadedModule* const module = process.device.module_at(as_module(library));
    if (module == nullptr) return CUDA_ERROR_INVALID_HANDLE;
    module->is_library = true;
    return CUDA_SUCCESS;
  });
}

}  // namespace

CUresult cuModuleLoadData(CUmodule* out, const void* image) {
  if (image == nullptr) return CUDA_ERROR_INVALID_VALUE;
  return serve<Needs::Initialisation>(
      [&](Process& process) { return load_image(process, out, image_at(image)); });
}

CUresult cuModuleLoadDataEx(CUmodule* out, const void* image, unsigned count, CUjit_option* options,
                            void** values) {
  for (unsigned at = 0; at < count; ++at) {
    const bool is_log =
        options[at] == CU_JIT_INFO_LOG_BUFFER || options[at] == CU_JIT_ERROR_LOG_BUFFER;
    if (is_log) answer(static_cast<char*>(values[at]), '\0');
  }
  return cuModuleLoadData(out, image);
}

CUresult cuModuleLoadFatBinary(CUmodule* out, const void* image) {
  return cuModuleLoadData(out, image);
}

CUresult cuModuleLoad(CUmodule* out, const char* path) {
  return serve<Needs::Initialisation>([&](Process& process) {
    const flatir::Result<flatir::Bytes> file = flatir::read_file(path);
    return file ? load_image(process, out, file->view()) : CUDA_ERROR_FILE_NOT_FOUND;
  });
}

CUresult cuModuleUnload(CUmodule module) {
  return forward<module_unload, Needs::Initialisation>(module);
}

CUresult cuModuleGetFunction(CUfunction* out, CUmodule module, const char* name) {
  return forward<module_get_function, Needs::Initialisation>(out, module, name);
}

CUresult cuModuleGetGlobal(CUdeviceptr* address, std::size_t* bytes, CUmodule module,
                           const char* name) {
  return forward<module_get_global, Needs::Initialisation>(address, bytes, module, name);
}

CUresult cuModuleGetLoadingMode(CUmoduleLoadingMode* out) {
  return answer(out, CU_MODULE_LAZY_LOADING);
}

CUresult cuLibraryLoadData(CUlibrary* out, const void* image, CUjit_option* options, void** values,
                           unsigned count, CUlibraryOption*, void**, unsigned) {
  TRY_CALL(cuModuleLoadDataEx(reinterpret_cast<CUmodule*>(out), image, count, options, values));
  return mark_as_library(*out);
}

CUresult cuLibraryLoadFromFile(CUlibrary* out, const char* path, CUjit_option*, void**, unsigned,
                               CUlibraryOption*, void**, unsigned) {
  TRY_CALL(cuModuleLoad(reinterpret_cast<CUmodule*>(out), path));
  return mark_as_library(*out);
}

CUresult cuLibraryUnload(CUlibrary library) { return cuModuleUnload(as_module(library)); }

CUresult cuLibraryGetModule(CUmodule* out, CUlibrary library) {
  return answer(out, as_module(library));
}

CUresult cuLibraryGetKernel(CUkernel* out, CUlibrary library, const char* name) {
  return cuModuleGetFunction(reinterpret_cast<CUfunction*>(out), as_module(library), name);
}

CUresult cuLibraryGetGlobal(CUdeviceptr* address, std::size_t* bytes, CUlibrary library,
                            const char* name) {
  return cuModuleGetGlobal(address, bytes, as_module(library), name);
}

CUresult cuLibraryGetManaged(CUdeviceptr* address, std::size_t* bytes, CUlibrary library,
                             const char* name) {
  return cuLibraryGetGlobal(address, bytes, library, name);
}

CUresult cuFuncGetAttribute(int* out, CUfunction_attribute attribute, CUfunction function) {
  return forward<function_get_attribute, Needs::Initialisation>(out, attribute, function);
}

CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute attribute, int value) {
  return forward<function_set_attribute, Needs::Initialisation>(function, attribute, value);
}

CUresult cuFuncSetCacheConfig(CUfunction function, CUfunc_cache) {
  return on_function(function, [](const LoadedFunction&) { return CUDA_SUCCESS; });
}

CUresult cuFuncGetName(const char** out, CUfunction function) {
  return on_function(function,
                     [&](const LoadedFunction& it) { return answer(out, it.kernel.name.c_str()); });
}

CUresult cuFuncGetParamInfo(CUfunction function, std::size_t index, std::size_t* offset,
                            std::size_t* bytes) {
  return on_function(function, [&](const LoadedFunction& it) {
    if (index >= it.kernel.parameters.size()) return CUDA_ERROR_INVALID_VALUE;
    answer(bytes, it.kernel.parameters[index].bytes);
    return answer(offset, it.kernel.parameters[index].offset);
  });
}

CUresult cuKernelGetFunction(CUfunction* out, CUkernel kernel) {
  return answer(out, as_function(kernel));
}

CUresult cuKernelGetLibrary(CUlibrary* out, CUkernel kernel) {
  return on_function(as_function(kernel), [&](const LoadedFunction& it) {
    return answer(out, reinterpret_cast<CUlibrary>(it.module));
  });
}

CUresult cuKernelGetAttribute(int* out, CUfunction_attribute attribute, CUkernel kernel, CUdevice) {
  return cuFuncGetAttribute(out, attribute, as_function(kernel));
}

CUresult cuKernelSetAttribute(CUfunction_attribute attribute, int value, CUkernel kernel,
                              CUdevice) {
  return cuFuncSetAttribute(as_function(kernel), attribute, value);
}

CUresult cuKernelSetCacheConfig(CUkernel kernel, CUfunc_cache cache, CUdevice) {
  return cuFuncSetCacheConfig(as_function(kernel), cache);
}

CUresult cuKernelGetName(const char** out, CUkernel kernel) {
  return cuFuncGetName(out, as_function(kernel));
}

CUresult cuKernelGetParamInfo(CUkernel kernel, std::size_t index, std::size_t* offset,
                              std::size_t* bytes) {
  return cuFuncGetParamInfo(as_function(kernel), index, offset, bytes);
}

CUresult cuOccupancyMaxActiveBlocksPerMultiprocessor(int* out, CUfunction function, int threads,
                                                     std::size_t shared_bytes) {
  return forward<occupancy>(out, function, threads, shared_bytes);
}

CUresult cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int* out, CUfunction function,
                                                              int threads, std::size_t shared_bytes,
                                                              unsigned) {
  return forward<occupancy>(out, function, threads, shared_bytes);
}

CUresult cuOccupancyMaxPotentialBlockSize(int* grid, int* block, CUfunction function,
                                          CUoccupancyB2DSize shared_bytes_for,
                                          std::size_t shared_bytes, int limit) {
  int largest = 0;
  TRY_CALL(cuFuncGetAttribute(&largest, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, function));
  *grid = *block = 0;
  for (int threads = limit > 0 ? std::min(limit, largest) : largest; threads > 0;
       threads = (threads - 1) / int{kLanes} * int{kLanes}) {
    int blocks = 0;
    TRY_CALL(
        forward<occupancy>(&blocks, function, threads,
                           shared_bytes_for != nullptr ? shared_bytes_for(threads) : shared_bytes));
    blocks *= Process::get().device.model.sm_count;
    if (blocks * threads > *grid * *block) std::tie(*grid, *block) = std::pair(blocks, threads);
  }
  return CUDA_SUCCESS;
}

CUresult cuOccupancyMaxActiveClusters(int* out, CUfunction function, const CUlaunchConfig* config) {
  return serve([&](Process& process) {
    const LoadedFunction* loaded = process.device.function_at(function);
    if (loaded == nullptr) return CUDA_ERROR_INVALID_HANDLE;
    Dim3 cluster = loaded->kernel.required_cluster.value_or(Dim3{});
    for (const auto& [id, padding, value] : std::span(config->attrs, config->numAttrs)) {
      if (id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION)
        cluster = {value.clusterDim.x, value.clusterDim.y, value.clusterDim.z};
    }
    if (cluster.volume() == 0) return CUDA_ERROR_INVALID_CLUSTER_SIZE;
    const Dim3 block{config->blockDimX, config->blockDimY, config->blockDimZ};
    TRY_CALL(occupancy(process.device, out, function, static_cast<int>(block.volume()),
                       config->sharedMemBytes));
    return answer(out, *out * process.device.model.sm_count / static_cast<int>(cluster.volume()));
  });
}

CUresult cuLaunchKernelEx(const CUlaunchConfig* config, CUfunction function, void** parameters,
                          void** extra) {
  if (config == nullptr) return CUDA_ERROR_INVALID_VALUE;
  return serve(
      [&](Process& process) { return launch(process, *config, function, parameters, extra); });
}

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                        CUstream stream, void** parameters, void** extra) {
  const CUlaunchConfig config{grid_x,  grid_y,  grid_z,       block_x,
                              block_y, block_z, shared_bytes, stream};
  return cuLaunchKernelEx(&config, function, parameters, extra);
}

CUresult cuLaunchCooperativeKernel(CUfunction function, unsigned grid_x, unsigned grid_y,
                                   unsigned grid_z, unsigned block_x, unsigned block_y,
                                   unsigned block_z, unsigned shared_bytes, CUstream stream,
                                   void** parameters) {
  CUlaunchAttribute cooperative{.id = CU_LAUNCH_ATTRIBUTE_COOPERATIVE, .value{.cooperative = 1}};
  const CUlaunchConfig config{grid_x,  grid_y,       grid_z, block_x,      block_y,
                              block_z, shared_bytes, stream, &cooperative, 1};
  return cuLaunchKernelEx(&config, function, parameters, nullptr);
}

CUresult cuTensorMapEncodeTiled(CUtensorMap* out, CUtensorMapDataType type, cuuint32_t rank,
                                void* address, const cuuint64_t* extents, const cuuint64_t* strides,
                                const cuuint32_t* box, const cuuint32_t* steps,
                                CUtensorMapInterleave interleave, CUtensorMapSwizzle swizzle,
                                CUtensorMapL2promotion promotion, CUtensorMapFloatOOBfill fill) {
  return forward<encode_tensor_map, Needs::Initialisation>(
      out, type, rank, address, extents, strides, box, steps, interleave, swizzle, promotion, fill);
}
