// What the device and its functions say of themselves.

#include <flatir/sim/driver/calls.h>

#include <algorithm>

namespace flatir::sim {
namespace {

constexpr u32 kRegistersPerSm = 65536;

u32 attribute_of(const DeviceModel& model, CUdevice_attribute attribute) {
  const Chip& chip = chip_of(model);
  switch (attribute) {
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR: return model.major;
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR: return model.minor;
    case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT: return model.sm_count;
    case CU_DEVICE_ATTRIBUTE_WARP_SIZE: return kLanes;
    case CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK: return model.max_block_threads;
    case CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X: return kMaxBlock.x;
    case CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y: return kMaxBlock.y;
    case CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z: return kMaxBlock.z;
    case CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X: return kMaxGrid.x;
    case CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y: return kMaxGrid.y;
    case CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z: return kMaxGrid.z;
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK: return kDefaultSharedBytes;
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN: return model.max_shared_bytes;
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR:
      return model.max_shared_bytes + kReservedSharedBytes;
    case CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR: return chip.threads_per_sm;
    case CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR: return chip.blocks_per_sm;
    case CU_DEVICE_ATTRIBUTE_RESERVED_SHARED_MEMORY_PER_BLOCK: return kReservedSharedBytes;
    case CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK:
    case CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR: return kRegistersPerSm;
    case CU_DEVICE_ATTRIBUTE_TOTAL_CONSTANT_MEMORY: return 64 * 1024;
    case CU_DEVICE_ATTRIBUTE_MAX_PITCH: return INT32_MAX;
    case CU_DEVICE_ATTRIBUTE_INTEGRATED: return model.integrated;
    case CU_DEVICE_ATTRIBUTE_CLUSTER_LAUNCH: return chip.baseline.has(Feature::Clusters);
    case CU_DEVICE_ATTRIBUTE_TENSOR_MAP_ACCESS_SUPPORTED: return chip.baseline.has(Feature::Tma);
    // An integrated device gives the host's memory addresses of its own.
    case CU_DEVICE_ATTRIBUTE_MANAGED_MEMORY:
    case CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS:
    case CU_DEVICE_ATTRIBUTE_CAN_USE_HOST_POINTER_FOR_REGISTERED_MEM: return !model.integrated;
    case CU_DEVICE_ATTRIBUTE_ASYNC_ENGINE_COUNT:
    case CU_DEVICE_ATTRIBUTE_CAN_MAP_HOST_MEMORY:
    case CU_DEVICE_ATTRIBUTE_CONCURRENT_KERNELS:
    case CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH:
    case CU_DEVICE_ATTRIBUTE_GPU_OVERLAP:
    case CU_DEVICE_ATTRIBUTE_HOST_REGISTER_SUPPORTED:
    case CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED:
    case CU_DEVICE_ATTRIBUTE_READ_ONLY_HOST_REGISTER_SUPPORTED:
    case CU_DEVICE_ATTRIBUTE_STREAM_PRIORITIES_SUPPORTED:
    case CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING: return 1;
    // There is no time here, and no cache. Programs divide by these, so they are not 0.
    case CU_DEVICE_ATTRIBUTE_CLOCK_RATE:
    case CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE:
    case CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH:
    case CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE: return 1;
    // The rest are the limits of textures, and other things that this device does not have.
    default: return 0;
  }
}

std::optional<u32> attribute_of(const DeviceModel& model, const LoadedFunction& function,
                                CUfunction_attribute attribute) {
  const Kernel& kernel = function.kernel;
  const Dim3 cluster = kernel.required_cluster.value_or(Dim3{0, 0, 0});
  switch (attribute) {
    case CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK:
      return std::min<u64>(
          kernel.required_block.value_or(kernel.largest_block.value_or(kMaxBlock)).volume(),
          model.max_block_threads);
    case CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES: return kernel.static_shared_bytes;
    case CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES: return kernel.local_bytes;
    // Only ptxas knows. This many are no limit, which is what `occupancy` assumes.
    case CU_FUNC_ATTRIBUTE_NUM_REGS: return kRegistersPerSm / chip_of(model).threads_per_sm;
    case CU_FUNC_ATTRIBUTE_PTX_VERSION: return function.module->syntax.target.capability;
    case CU_FUNC_ATTRIBUTE_BINARY_VERSION: return capability_of(model);
    case CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES: return function.max_dynamic_shared_bytes;
    case CU_FUNC_ATTRIBUTE_CLUSTER_SIZE_MUST_BE_SET: return kernel.needs_cluster;
    case CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH: return cluster.x;
    case CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_HEIGHT: return cluster.y;
    case CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH: return cluster.z;
    case CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED: return function.allows_large_clusters;
    case CU_FUNC_ATTRIBUTE_CONST_SIZE_BYTES:
    case CU_FUNC_ATTRIBUTE_CACHE_MODE_CA:
    case CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT:
    case CU_FUNC_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE: return 0;
    default: return std::nullopt;
  }
}

}  // namespace

CUresult check_ordinal(Device& device, int ordinal) {
  return ordinal == 0 ? CUDA_SUCCESS
                      : device.refuse(CUDA_ERROR_INVALID_DEVICE, "there is no device {}", ordinal);
}

CUresult device_get(Device& device, CUdevice* out, int ordinal) {
  *out = 0;
  return check_ordinal(device, ordinal);
}

CUresult device_get_name(Device& device, char* out, int size, CUdevice ordinal) {
  if (size <= 0)
    return device.refuse(CUDA_ERROR_INVALID_VALUE, "there is no room for the device's name");
  out[device.model.name.copy(out, static_cast<std::size_t>(size) - 1)] = '\0';
  return check_ordinal(device, ordinal);
}

CUresult device_get_attribute(Device& device, int* out, CUdevice_attribute attribute,
                              CUdevice ordinal) {
  if (attribute <= 0 || attribute >= CU_DEVICE_ATTRIBUTE_MAX) return CUDA_ERROR_INVALID_VALUE;
  *out = static_cast<int>(attribute_of(device.model, attribute));
  return check_ordinal(device, ordinal);
}

CUresult function_get_attribute(Device& device, int* out, CUfunction_attribute attribute,
                                CUfunction handle) {
  const LoadedFunction* function = device.function_at(handle);
  if (function == nullptr) return CUDA_ERROR_INVALID_HANDLE;
  const std::optional<u32> value = attribute_of(device.model, *function, attribute);
  if (value) *out = static_cast<int>(*value);
  return value ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult function_set_attribute(Device& device, CUfunction handle, CUfunction_attribute attribute,
                                int value) {
  LoadedFunction* function = device.function_at(handle);
  if (function == nullptr) return CUDA_ERROR_INVALID_HANDLE;
  switch (attribute) {
    case CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES: {
      const s64 total = s64{value} + function->kernel.static_shared_bytes;
      if (value < 0 || total > device.model.max_shared_bytes) {
        return device.refuse(CUDA_ERROR_INVALID_VALUE,
                             "{} bytes of shared memory exceed the limit of {} for a block", total,
                             device.model.max_shared_bytes);
      }
      function->max_dynamic_shared_bytes = static_cast<u32>(value);
      return CUDA_SUCCESS;
    }
    case CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED:
      function->allows_large_clusters = value != 0;
      return CUDA_SUCCESS;
    case CU_FUNC_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE:
    case CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT: return CUDA_SUCCESS;
    default:
      // Triton tries attributes of newer drivers, and does without them.
      if (attribute >= CU_FUNC_ATTRIBUTE_MAX) return CUDA_ERROR_INVALID_VALUE;
      return device.refuse(
          CUDA_ERROR_INVALID_VALUE, Kind::Unsupported,
          fmt::format("function attribute {} is not modelled", static_cast<int>(attribute)));
  }
}

CUresult occupancy(Device& device, int* out, CUfunction handle, int threads,
                   std::size_t shared_bytes) {
  const LoadedFunction* function = device.function_at(handle);
  if (function == nullptr) return CUDA_ERROR_INVALID_HANDLE;
  if (threads <= 0) return device.refuse(CUDA_ERROR_INVALID_VALUE, "a block needs a thread");
  const Launch launch{.model = device.model,
                      .chip = chip_of(device.model),
                      .options = device.options,
                      .memory = device.memory,
                      .kernel = function->kernel,
                      .block{static_cast<u32>(threads)},
                      .dynamic_shared_bytes = static_cast<u32>(shared_bytes)};
  const bool fits = shared_bytes <= function->max_dynamic_shared_bytes &&
                    launch.block.x <= attribute_of(device.model, *function,
                                                   CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK);
  *out = fits ? static_cast<int>(launch.capacity()) / device.model.sm_count : 0;
  return CUDA_SUCCESS;
}

}  // namespace flatir::sim
