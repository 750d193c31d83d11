#include <flatir/sim/driver/device.h>
#include <flatir/sim/machine/launch.h>

#include <algorithm>
#include <cstring>
#include <span>

namespace flatir::sim {
namespace {

std::string text_of(Dim3 size) { return fmt::format("({}, {}, {})", size.x, size.y, size.z); }

CUresult check_extents(Device& device, std::string_view what, Dim3 size, Dim3 limit) {
  for (const auto& [name, axis] : {std::pair('x', &Dim3::x), {'y', &Dim3::y}, {'z', &Dim3::z}}) {
    if (size.*axis >= 1 && size.*axis <= limit.*axis) continue;
    return device.refuse(CUDA_ERROR_INVALID_VALUE, "{} {} is {}, and the limit is 1 to {}", what,
                         name, size.*axis, limit.*axis);
  }
  return CUDA_SUCCESS;
}

CUresult check_block(Device& device, const Launch& launch, const LoadedFunction& function) {
  const Kernel& kernel = launch.kernel;
  const u64 threads = launch.block.volume();
  if (threads > device.model.max_block_threads) {
    return device.refuse(CUDA_ERROR_INVALID_VALUE, "a block has {} threads, and the limit is {}",
                         threads, device.model.max_block_threads);
  }
  if (const CUresult status = check_extents(device, "block", launch.block, kMaxBlock))
    return status;
  if (kernel.largest_block && threads > kernel.largest_block->volume()) {
    return device.refuse(CUDA_ERROR_INVALID_VALUE,
                         "a block has {} threads, and the kernel's own limit is {}", threads,
                         kernel.largest_block->volume());
  }
  if (kernel.required_block && launch.block != *kernel.required_block) {
    return device.refuse(CUDA_ERROR_INVALID_VALUE, "the block is {}, and the kernel requires {}",
                         text_of(launch.block), text_of(*kernel.required_block));
  }
  if (launch.dynamic_shared_bytes > function.max_dynamic_shared_bytes) {
    return device.refuse(
        CUDA_ERROR_INVALID_VALUE,
        "{} bytes of dynamic shared memory exceed the function's limit of {}, which "
        "CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES sets",
        launch.dynamic_shared_bytes, function.max_dynamic_shared_bytes);
  }
  return CUDA_SUCCESS;
}

CUresult apply_attributes(Device& device, const CUlaunchConfig& config,
                          const LoadedFunction& function, Launch& launch) {
  std::optional<Dim3> size = launch.kernel.required_cluster;
  for (const CUlaunchAttribute& attribute : std::span(config.attrs, config.numAttrs)) {
    if (attribute.id == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION) {
      // CUB asks for it on any card, and those before Hopper start nothing early.
      if (attribute.value.programmaticStreamSerializationAllowed != 0 && !device.has_waited &&
          device.model.major >= 9)
        launch.earlier = device.running;
      continue;
    }
    // The preferred size of a cluster is allowed but not required, and here it is never used.
    if (attribute.id == CU_LAUNCH_ATTRIBUTE_IGNORE ||
        attribute.id == CU_LAUNCH_ATTRIBUTE_PREFERRED_CLUSTER_DIMENSION) {
      continue;
    }
    if (attribute.id != CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION) {
      return device.refuse(
          CUDA_ERROR_NOT_SUPPORTED, Kind::Unsupported,
          fmt::format("launch attribute {} is not modelled", static_cast<int>(attribute.id)));
    }
    const Dim3 given{attribute.value.clusterDim.x, attribute.value.clusterDim.y,
                     attribute.value.clusterDim.z};
    if (size && given != *size) {
      return device.refuse(CUDA_ERROR_INVALID_CLUSTER_SIZE,
                           "the cluster is {}, and the kernel requires {}", text_of(given),
                           text_of(*size));
    }
    size = given;
  }
  if (!size) {
    if (!launch.kernel.needs_cluster) return CUDA_SUCCESS;
    return device.refuse(CUDA_ERROR_INVALID_CLUSTER_SIZE, "the kernel needs a cluster size");
  }
  const Chip& chip = launch.chip;
  const u32 limit = function.allows_large_clusters || !chip.baseline.has(Feature::Clusters)
                        ? chip.largest_cluster
                        : device.model.max_cluster_blocks;
  if (size->volume() == 0 || size->volume() > limit ||
      std::max({size->x, size->y, size->z}) > limit) {
    return device.refuse(CUDA_ERROR_INVALID_CLUSTER_SIZE,
                         "a cluster is {}, and the limit is 1 to {} blocks", text_of(*size), limit);
  }
  if (launch.grid.x % size->x != 0 || launch.grid.y % size->y != 0 ||
      launch.grid.z % size->z != 0) {
    return device.refuse(CUDA_ERROR_INVALID_CLUSTER_SIZE,
                         "the grid {} is not a multiple of the cluster {}", text_of(launch.grid),
                         text_of(*size));
  }
  launch.cluster = *size;
  launch.explicit_cluster = true;
  return CUDA_SUCCESS;
}

/// Under `.blocksareclusters` the grid is given in clusters, and a block of one thread stands for
/// the block that the kernel requires.
void count_in_blocks(Launch& launch) {
  const Kernel& kernel = launch.kernel;
  if (!kernel.blocks_are_clusters) return;
  if (launch.block == Dim3{}) launch.block = kernel.required_block.value_or(Dim3{});
  for (const auto axis : {&Dim3::x, &Dim3::y, &Dim3::z}) {
    const u64 blocks = u64{launch.grid.*axis} * kernel.required_cluster.value_or(Dim3{}).*axis;
    launch.grid.*axis = static_cast<u32>(std::min<u64>(blocks, UINT32_MAX));
  }
}

CUresult error_for(Kind fault) {
  switch (fault) {
    case Kind::OutOfRange: return CUDA_ERROR_ILLEGAL_ADDRESS;
    case Kind::Misaligned: return CUDA_ERROR_MISALIGNED_ADDRESS;
    case Kind::Misuse:
    case Kind::TensorMemory: return CUDA_ERROR_ILLEGAL_INSTRUCTION;
    case Kind::Deadlock:
    case Kind::StepLimit: return CUDA_ERROR_LAUNCH_TIMEOUT;
    case Kind::Unsupported: return CUDA_ERROR_NOT_SUPPORTED;
    default: return CUDA_ERROR_LAUNCH_FAILED;
  }
}

}  // namespace

CUresult launch_kernel(Device& device, const CUlaunchConfig* config, CUfunction handle,
                       void** parameters, void** extra) {
  if (device.pending_fault != CUDA_SUCCESS) return device.pending_fault;
  const LoadedFunction* function = device.function_at(handle);
  if (function == nullptr)
    return device.refuse(CUDA_ERROR_INVALID_HANDLE, "the function is not loaded");
  const Kernel& kernel = function->kernel;
  if (extra != nullptr)
    return device.refuse(CUDA_ERROR_NOT_SUPPORTED, Kind::Unsupported,
                         "`extra` arguments are not modelled");
  if (config == nullptr || (parameters == nullptr && !kernel.parameters.empty())) {
    return device.refuse(CUDA_ERROR_INVALID_VALUE,
                         "the launch has no configuration or no arguments");
  }

  Launch launch{.model = device.model,
                .chip = chip_of(device.model),
                .options = device.options,
                .memory = device.memory,
                .kernel = kernel,
                .grid{config->gridDimX, config->gridDimY, config->gridDimZ},
                .block{config->blockDimX, config->blockDimY, config->blockDimZ},
                .dynamic_shared_bytes = config->sharedMemBytes,
                .parameters = std::vector<std::byte>(kernel.parameter_bytes)};
  count_in_blocks(launch);
  if (const CUresult status = check_extents(device, "grid", launch.grid, kMaxGrid)) return status;
  if (const CUresult status = check_block(device, launch, *function)) return status;
  if (const CUresult status = apply_attributes(device, *config, *function, launch)) return status;
  for (std::size_t at = 0; at < kernel.parameters.size(); ++at) {
    std::memcpy(launch.parameters.data() + kernel.parameters[at].offset, parameters[at],
                kernel.parameters[at].bytes);
  }

  device.running.clear();
  const LaunchResult result = run(launch);
  device.running = result.running;
  device.has_waited = false;
  for (const Finding& finding : result.findings) device.record(finding);
  for (std::size_t line = 0; line < result.counts.size(); ++line) {
    if (result.counts[line] != Counts{}) device.counters[kernel.lines[line]] += result.counts[line];
  }
  if (result.fault) device.pending_fault = error_for(*result.fault);
  return CUDA_SUCCESS;
}

}  // namespace flatir::sim
