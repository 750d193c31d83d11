// The kernels and variables that nvcc's generated code registers, as the toolkit's crt/ headers
// declare it, and their launches.

#include <flatir/sim/libraries/cudart/runtime.h>
#include <flatir/sim/libraries/per_thread.h>

#include <array>
#include <cstdint>
#include <list>
#include <mutex>
#include <unordered_map>
#include <utility>
#include <vector>

namespace flatir::sim::exec {
namespace {

/// It is loaded when it is first used, since a program such as PyTorch registers hundreds.
struct Fatbin {
  const void* image = nullptr;
  CUmodule module = nullptr;
  /// The addresses on the host that stand for its kernels and variables.
  std::vector<const void*> shadows;
  /// The host's pointer to each `__managed__` variable, and its name.
  std::vector<std::pair<void**, const char*>> managed;
};

struct Registry {
  struct Symbol {
    Fatbin* fatbin = nullptr;
    const char* name = nullptr;
  };

  /// It is never destroyed, because the program's destructors unregister.
  static Registry& get() {
    static Registry& registry = *new Registry;
    return registry;
  }

  void add(void** handle, const void* shadow, const char* name) {
    const std::scoped_lock lock(mutex);
    auto* const fatbin = reinterpret_cast<Fatbin*>(handle);
    if (symbols.try_emplace(shadow, Symbol{fatbin, name}).second) fatbin->shadows.push_back(shadow);
  }

  CUresult load(Fatbin& fatbin) {
    if (fatbin.module != nullptr) return CUDA_SUCCESS;
    TRY_CALL(cuModuleLoadData(&fatbin.module, fatbin.image));
    for (const auto& [pointer, name] : fatbin.managed) {
      TRY_CALL(
          cuModuleGetGlobal(reinterpret_cast<CUdeviceptr*>(pointer), nullptr, fatbin.module, name));
      symbols[fatbin.shadows.emplace_back(*pointer)] = {&fatbin, name};
    }
    return CUDA_SUCCESS;
  }

  std::mutex mutex;
  std::list<Fatbin> fatbins;
  std::unordered_map<const void*, Symbol> symbols;
};

/// Calls `body` with the function for a kernel's stub on the host.
template <class Body>
cudaError_t with_function(const void* stub, Body body) {
  return in_context([&] {
    // What is not registered may be a kernel of a library, which is a function already.
    auto* function = static_cast<CUfunction>(const_cast<void*>(stub));
    Registry& registry = Registry::get();
    std::unique_lock lock(registry.mutex);
    if (const auto found = registry.symbols.find(stub); found != registry.symbols.end()) {
      const auto [fatbin, name] = found->second;
      TRY_CALL(registry.load(*fatbin));
      TRY_CALL(cuModuleGetFunction(&function, fatbin->module, name));
    }
    lock.unlock();
    return body(function);
  });
}

CUlaunchConfig to_driver(const cudaLaunchConfig_t& config) {
  static_assert(sizeof(cudaLaunchAttribute) == sizeof(CUlaunchAttribute));
  const auto& [grid, block, shared_bytes, stream, attributes, count] = config;
  return {grid.x,
          grid.y,
          grid.z,
          block.x,
          block.y,
          block.z,
          static_cast<unsigned>(std::min<size_t>(shared_bytes, UINT32_MAX)),
          stream,
          reinterpret_cast<CUlaunchAttribute*>(attributes),
          count};
}

/// What `<<<...>>>` leaves for the stub. The arguments of a launch may themselves launch.
struct PendingLaunches {
  static PendingLaunches& get() {
    thread_local PendingLaunches pending;
    return pending;
  }

  std::array<cudaLaunchConfig_t, 16> configs;
  size_t count = 0;
};

}  // namespace

CUresult find_variable(const void* shadow, CUdeviceptr* address, std::size_t* bytes) {
  Registry& registry = Registry::get();
  const std::scoped_lock lock(registry.mutex);
  const auto found = registry.symbols.find(shadow);
  if (found == registry.symbols.end()) return static_cast<CUresult>(cudaErrorInvalidSymbol);
  const auto [fatbin, name] = found->second;
  TRY_CALL(registry.load(*fatbin));
  return cuModuleGetGlobal(address, bytes, fatbin->module, name);
}

void forget_modules() {
  Registry& registry = Registry::get();
  const std::scoped_lock lock(registry.mutex);
  for (Fatbin& fatbin : registry.fatbins) fatbin.module = nullptr;
}

}  // namespace flatir::sim::exec

using namespace flatir::sim::exec;

// NOLINTBEGIN(bugprone-reserved-identifier): the names are nvcc's.
extern "C" {

void** __cudaRegisterFatBinary(void* image) {
  Registry& registry = Registry::get();
  const std::scoped_lock lock(registry.mutex);
  return reinterpret_cast<void**>(&registry.fatbins.emplace_back(Fatbin{image}));
}

void __cudaRegisterFatBinaryEnd(void**) {}

/// Its module stays loaded, since the process is most likely ending.
void __cudaUnregisterFatBinary(void** handle) {
  Registry& registry = Registry::get();
  const std::scoped_lock lock(registry.mutex);
  auto* const fatbin = reinterpret_cast<Fatbin*>(handle);
  for (const void* shadow : std::exchange(fatbin->shadows, {})) registry.symbols.erase(shadow);
}

void __cudaRegisterFunction(void** handle, const char* stub, char*, const char* name, int, uint3*,
                            uint3*, dim3*, dim3*, int*) {
  Registry::get().add(handle, stub, name);
}

void __cudaRegisterVar(void** handle, char* shadow, char*, const char* name, int, size_t, int,
                       int) {
  Registry::get().add(handle, shadow, name);
}

void __cudaRegisterManagedVar(void** handle, void** pointer, char*, const char* name, int, size_t,
                              int, int) {
  reinterpret_cast<Fatbin*>(handle)->managed.emplace_back(pointer, name);
}

/// The host's code calls it before it first uses a managed variable.
char __cudaInitModule(void** handle) {
  const cudaError_t status = in_context([&] {
    Registry& registry = Registry::get();
    const std::scoped_lock lock(registry.mutex);
    return registry.load(*reinterpret_cast<Fatbin*>(handle));
  });
  return status == cudaSuccess ? 1 : 0;
}

unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared_bytes,
                                     cudaStream_t stream) {
  PendingLaunches& pending = PendingLaunches::get();
  pending.configs.at(pending.count++) = {grid, block, shared_bytes, stream};
  return 0;
}

cudaError_t __cudaPopCallConfiguration(dim3* grid, dim3* block, size_t* shared_bytes,
                                       cudaStream_t* stream) {
  PendingLaunches& pending = PendingLaunches::get();
  if (pending.count == 0) return remember(cudaErrorMissingConfiguration);
  const cudaLaunchConfig_t& config = pending.configs[--pending.count];
  *grid = config.gridDim;
  *block = config.blockDim;
  *shared_bytes = config.dynamicSmemBytes;
  *stream = config.stream;
  return cudaSuccess;
}

/// The stub keeps what it gets across a reset of the device, so it gets itself.
cudaError_t __cudaGetKernel(const void** out, const void* stub) {
  *out = stub;
  return cudaSuccess;
}

cudaError_t __cudaLaunchKernel(const void* stub, dim3 grid, dim3 block, void** arguments,
                               size_t shared_bytes, cudaStream_t stream) {
  return cudaLaunchKernel(stub, grid, block, arguments, shared_bytes, stream);
}

}  // extern "C"

PER_THREAD(__cudaLaunchKernel, __cudaLaunchKernel_ptsz)
// NOLINTEND(bugprone-reserved-identifier)

cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t* config, const void* stub,
                                void** arguments) {
  const CUlaunchConfig launch = to_driver(*config);
  return with_function(
      stub, [&](CUfunction it) { return cuLaunchKernelEx(&launch, it, arguments, nullptr); });
}

cudaError_t cudaLaunchKernel(const void* stub, dim3 grid, dim3 block, void** arguments,
                             size_t shared_bytes, cudaStream_t stream) {
  const cudaLaunchConfig_t config{grid, block, shared_bytes, stream};
  return cudaLaunchKernelExC(&config, stub, arguments);
}

cudaError_t cudaLaunchCooperativeKernel(const void* stub, dim3 grid, dim3 block, void** arguments,
                                        size_t shared_bytes, cudaStream_t stream) {
  cudaLaunchAttribute cooperative{.id = cudaLaunchAttributeCooperative, .val{.cooperative = 1}};
  const cudaLaunchConfig_t config{grid, block, shared_bytes, stream, &cooperative, 1};
  return cudaLaunchKernelExC(&config, stub, arguments);
}

cudaError_t cudaGetFuncBySymbol(cudaFunction_t* out, const void* stub) {
  return with_function(stub, [&](CUfunction function) {
    *out = function;
    return CUDA_SUCCESS;
  });
}

cudaError_t cudaGetKernel(cudaKernel_t* out, const void* stub) {
  return cudaGetFuncBySymbol(reinterpret_cast<cudaFunction_t*>(out), stub);
}

cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* out, const void* stub) {
  return with_function(stub, [&](CUfunction function) {
    const auto get = [&]<class T>(T& field, CUfunction_attribute attribute) {
      int value = 0;
      const CUresult status = cuFuncGetAttribute(&value, attribute, function);
      field = static_cast<T>(value);
      return status;
    };
    *out = {};
    TRY_CALL(get(out->sharedSizeBytes, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES));
    get(out->localSizeBytes, CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES);
    get(out->maxThreadsPerBlock, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK);
    get(out->numRegs, CU_FUNC_ATTRIBUTE_NUM_REGS);
    get(out->ptxVersion, CU_FUNC_ATTRIBUTE_PTX_VERSION);
    get(out->binaryVersion, CU_FUNC_ATTRIBUTE_BINARY_VERSION);
    get(out->maxDynamicSharedSizeBytes, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES);
    get(out->clusterDimMustBeSet, CU_FUNC_ATTRIBUTE_CLUSTER_SIZE_MUST_BE_SET);
    get(out->requiredClusterWidth, CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH);
    get(out->requiredClusterHeight, CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_HEIGHT);
    get(out->requiredClusterDepth, CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH);
    get(out->nonPortableClusterSizeAllowed, CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED);
    return CUDA_SUCCESS;
  });
}

cudaError_t cudaFuncSetAttribute(const void* stub, cudaFuncAttribute attribute, int value) {
  return with_function(stub, [&](CUfunction function) {
    return cuFuncSetAttribute(function, static_cast<CUfunction_attribute>(attribute), value);
  });
}

cudaError_t cudaKernelSetAttributeForDevice(cudaKernel_t kernel, cudaFuncAttribute attribute,
                                            int value, int) {
  return cudaFuncSetAttribute(kernel, attribute, value);
}

cudaError_t cudaFuncSetCacheConfig(const void* stub, cudaFuncCache cache) {
  return with_function(stub, [&](CUfunction function) {
    return cuFuncSetCacheConfig(function, static_cast<CUfunc_cache>(cache));
  });
}

cudaError_t cudaFuncGetName(const char** out, const void* stub) {
  return with_function(stub, [&](CUfunction function) { return cuFuncGetName(out, function); });
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int* out, const void* stub, int threads,
                                                          size_t shared_bytes) {
  return with_function(stub, [&](CUfunction function) {
    return cuOccupancyMaxActiveBlocksPerMultiprocessor(out, function, threads, shared_bytes);
  });
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int* out, const void* stub,
                                                                   int threads, size_t shared_bytes,
                                                                   unsigned) {
  return cudaOccupancyMaxActiveBlocksPerMultiprocessor(out, stub, threads, shared_bytes);
}

cudaError_t cudaOccupancyMaxActiveClusters(int* out, const void* stub,
                                           const cudaLaunchConfig_t* config) {
  const CUlaunchConfig launch = to_driver(*config);
  return with_function(
      stub, [&](CUfunction it) { return cuOccupancyMaxActiveClusters(out, it, &launch); });
}

cudaError_t cudaLibraryLoadData(cudaLibrary_t* out, const void* image, cudaJitOption* options,
                                void** values, unsigned count, cudaLibraryOption*, void**,
                                unsigned) {
  return as_driver(cuLibraryLoadData, out, image, options, values, count, nullptr, nullptr, 0);
}

cudaError_t cudaLibraryUnload(cudaLibrary_t library) { return as_driver(cuLibraryUnload, library); }

cudaError_t cudaLibraryGetKernel(cudaKernel_t* out, cudaLibrary_t library, const char* name) {
  return as_driver(cuLibraryGetKernel, out, library, name);
}

cudaError_t cudaLibraryGetGlobal(void** address, size_t* bytes, cudaLibrary_t library,
                                 const char* name) {
  return as_driver(cuLibraryGetGlobal, address, bytes, library, name);
}
