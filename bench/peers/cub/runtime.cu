// A stand-in for the few calls of the CUDA runtime that CUB makes, over the simulator's driver
// table, and the functions that cub_run.py drives it with. It is host code, but needs the toolkit's
// headers, so that script builds it and CMake does not.

#include <flatir/sim/simulator.h>
#include <flatir/support/driver.h>

#include <cuda_runtime_api.h>

#include <map>
#include <utility>

namespace {

using flatir::Driver;
namespace sim = flatir::sim;

struct Process {
  /// By the address of each kernel's host stub.
  std::map<const void*, std::string> kernel_names;
  sim::DeviceModel model;
  std::optional<sim::Simulator> simulator;
  CUmodule module = nullptr;
  /// What `<<<...>>>` has left for the stub.
  cudaLaunchConfig_t pushed{};
  cudaError_t last_error = cudaSuccess;
  unsigned most_blocks = 0;
};

Process& process() {
  static Process state;
  return state;
}

/// The runtime numbers the errors that can occur here as the driver does.
template <class Entry, class... Args>
cudaError_t call(Entry Driver::* entry, Args... args) {
  const Driver& driver = process().simulator.value().driver();
  const auto status = static_cast<cudaError_t>((driver.*entry)(driver.context, args...));
  if (status != cudaSuccess) process().last_error = status;
  return status;
}

CUdeviceptr address_of(const void* pointer) { return reinterpret_cast<CUdeviceptr>(pointer); }

}  // namespace

extern "C" {

// For cub_run.py.

/// Replaces the simulator, and all its memory, with one that checks under this seed.
int peer_start(const char* ptx, const char* arch, std::uint64_t seed) {
  Process& state = process();
  state.model = sim::model_for(arch).value();
  state.simulator.emplace(state.model, sim::Options{.check = true, .seed = seed});
  state.last_error = cudaSuccess;
  state.most_blocks = 0;
  CUcontext context = nullptr;
  call(&Driver::init, 0U);
  call(&Driver::primary_context_retain, &context, 0);
  call(&Driver::context_push, context);
  call(&Driver::module_load_data, &state.module, ptx);
  return state.last_error;
}

/// The largest grid since the start.
unsigned peer_most_blocks() { return process().most_blocks; }

void peer_findings(void (*take)(bool is_error, const char* name, const char* lines,
                                const char* text)) {
  for (const sim::Finding& finding : process().simulator.value().findings()) {
    std::string lines;
    for (const sim::Access& access : finding.accesses) lines += fmt::format("{} ", access.ptx_line);
    take(finding.severity == flatir::Severity::Error, finding.name.c_str(), lines.c_str(),
         to_string(finding).c_str());
  }
}

// What nvcc's generated code calls. The PTX comes from `peer_start`, and not from the fatbin.

void** __cudaRegisterFatBinary(void*) { return nullptr; }
void __cudaRegisterFatBinaryEnd(void**) {}
void __cudaUnregisterFatBinary(void**) {}
char __cudaInitModule(void**) { return 1; }
void __cudaRegisterVar(void**, char*, char*, const char*, int, size_t, int, int) {}

void __cudaRegisterFunction(void**, const char* stub, char*, const char* name, int, uint3*, uint3*,
                            dim3*, dim3*, int*) {
  process().kernel_names[stub] = name;
}

cudaError_t __cudaGetKernel(const void** kernel, const void* stub) {
  *kernel = stub;
  return cudaSuccess;
}

unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared, cudaStream_t) {
  process().pushed = {.gridDim = grid, .blockDim = block, .dynamicSmemBytes = shared};
  return 0;
}

cudaError_t __cudaPopCallConfiguration(dim3* grid, dim3* block, size_t* shared,
                                       cudaStream_t* stream) {
  const cudaLaunchConfig_t& pushed = process().pushed;
  *grid = pushed.gridDim;
  *block = pushed.blockDim;
  *shared = pushed.dynamicSmemBytes;
  *stream = nullptr;
  return cudaSuccess;
}

cudaError_t __cudaLaunchKernel(const void* stub, dim3 grid, dim3 block, void** arguments,
                               size_t shared, cudaStream_t) {
  const cudaLaunchConfig_t config{.gridDim = grid, .blockDim = block, .dynamicSmemBytes = shared};
  return cudaLaunchKernelExC(&config, stub, arguments);
}

// The documented calls.

cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t* config, const void* stub,
                                void** arguments) {
  Process& state = process();
  CUfunction function = nullptr;
  if (const cudaError_t status = call(&Driver::module_get_function, &function, state.module,
                                      state.kernel_names.at(stub).c_str()))
    return status;
  const auto [grid, block, shared, stream, attributes, attribute_count] = *config;
  state.most_blocks = std::max(state.most_blocks, grid.x * grid.y * grid.z);
  static_assert(sizeof(cudaLaunchAttribute) == sizeof(CUlaunchAttribute));
  const CUlaunchConfig launch{grid.x, grid.y, grid.z, block.x, block.y, block.z,
                              static_cast<unsigned>(shared), nullptr,
                              reinterpret_cast<CUlaunchAttribute*>(attributes), attribute_count};
  return call(&Driver::launch_kernel, &launch, function, arguments, nullptr);
}

cudaError_t cudaMalloc(void** pointer, size_t bytes) {
  CUdeviceptr address = 0;
  const cudaError_t status = call(&Driver::mem_alloc, &address, bytes);
  *pointer = reinterpret_cast<void*>(address);
  return status;
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t) {
  switch (kind) {
    case cudaMemcpyHostToDevice: return call(&Driver::copy_to_device, address_of(to), from, bytes);
    case cudaMemcpyDeviceToHost: return call(&Driver::copy_to_host, to, address_of(from), bytes);
    default: return cudaErrorNotSupported;
  }
}

cudaError_t cudaMemsetAsync(void* to, int value, size_t bytes, cudaStream_t) {
  return call(&Driver::copy_to_device, address_of(to),
              std::string(bytes, static_cast<char>(value)).data(), bytes);
}

cudaError_t cudaGetLastError() { return std::exchange(process().last_error, cudaSuccess); }
cudaError_t cudaPeekAtLastError() { return process().last_error; }
cudaError_t cudaSetDevice(int) { return cudaSuccess; }
cudaError_t cudaGetDevice(int* device) { return call(&Driver::device_get, device, 0); }

cudaError_t cudaGetDeviceCount(int* count) {
  *count = 1;
  return cudaSuccess;
}

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int device) {
  return call(&Driver::device_get_attribute, value, static_cast<CUdevice_attribute>(attribute),
              device);
}

/// CUB reads only the PTX's version, which picks its tuning.
cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* attributes, const void*) {
  *attributes = {};
  attributes->ptxVersion = (10 * process().model.major) + process().model.minor;
  return cudaSuccess;
}

/// One block always fits.
cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int* blocks, const void*, int,
                                                                   size_t, unsigned) {
  *blocks = 1;
  return cudaSuccess;
}

}  // extern "C"
