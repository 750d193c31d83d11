#include <flatir/sim/driver/calls.h>

#include <algorithm>
#include <cstring>
#include <span>

namespace flatir::sim {
namespace {

constexpr std::size_t kGridWorkspaceBytes = 8;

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
  TRY_CALL(check_extents(device, "block", launch.block, kMaxBlock));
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

CUresult set_cluster(Device& device, std::optional<Dim3> size, const LoadedFunction& function,
                     Launch& launch) {
  const std::optional<Dim3>& required = launch.kernel.required_cluster;
  if (size && required && size != required) {
    return device.refuse(CUDA_ERROR_INVALID_CLUSTER_SIZE,
                         "the cluster is {}, and the kernel requires {}", text_of(*size),
                         text_of(*required));
  }
  if (!size) size = required;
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
  if (const auto own = launch.kernel.max_cluster_blocks; own && size->volume() > *own) {
    return device.refuse(CUDA_ERROR_INVALID_CLUSTER_SIZE,
                         "a cluster has {} blocks, and the kernel's own limit is {}",
                         size->volume(), *own);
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

CUresult apply_attributes(Device& device, const CUlaunchConfig& config, AcceptedLaunch& accepted) {
  std::optional<Dim3> cluster;
  for (const auto& [id, padding, value] : std::span(config.attrs, config.numAttrs)) {
    switch (id) {
      case CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION:
        cluster = {value.clusterDim.x, value.clusterDim.y, value.clusterDim.z};
        break;
      case CU_LAUNCH_ATTRIBUTE_COOPERATIVE: accepted.is_cooperative = value.cooperative != 0; break;
      case CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION:
        // CUB asks for it on any card, and those before Hopper start nothing early.
        if (value.programmaticStreamSerializationAllowed != 0 && !accepted.stream.has_waited &&
            accepted.launch.chip.baseline.has(Feature::DependentLaunch))
          accepted.launch.earlier = accepted.stream.running;
        break;
      // These only steer where and when a card runs the blocks.
      case CU_LAUNCH_ATTRIBUTE_IGNORE:
      case CU_LAUNCH_ATTRIBUTE_ACCESS_POLICY_WINDOW:
      case CU_LAUNCH_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE:
      case CU_LAUNCH_ATTRIBUTE_PREFERRED_CLUSTER_DIMENSION:
      case CU_LAUNCH_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT:
      case CU_LAUNCH_ATTRIBUTE_PRIORITY: break;
      default:
        return device.refuse(
            CUDA_ERROR_NOT_SUPPORTED, Kind::Unsupported,
            fmt::format("launch attribute {} is not modelled", static_cast<int>(id)));
    }
  }
  return set_cluster(device, cluster, accepted.function, accepted.launch);
}

/// The arguments come one by one, or in `extra` as one block.
CUresult pack_arguments(Device& device, void** parameters, void** extra, Launch& launch) {
  const Kernel& kernel = launch.kernel;
  if (parameters != nullptr) {
    for (const auto& [offset, bytes] : kernel.parameters)
      std::memcpy(&launch.parameters[offset], *parameters++, bytes);
    return CUDA_SUCCESS;
  }
  const void* block = nullptr;
  std::size_t bytes = 0;
  for (; extra != nullptr && extra[0] != CU_LAUNCH_PARAM_END; extra += 2) {
    if (extra[0] == CU_LAUNCH_PARAM_BUFFER_POINTER) block = extra[1];
    if (extra[0] == CU_LAUNCH_PARAM_BUFFER_SIZE) bytes = *static_cast<std::size_t*>(extra[1]);
  }
  if (kernel.parameter_bytes == 0) return CUDA_SUCCESS;
  if (block == nullptr || bytes < kernel.parameter_bytes) {
    return device.refuse(CUDA_ERROR_INVALID_VALUE,
                         "the launch has {} bytes of arguments, and the kernel takes {}",
                         block != nullptr ? bytes : 0, kernel.parameter_bytes);
  }
  std::memcpy(launch.parameters.data(), block, kernel.parameter_bytes);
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

std::string text_of(Dim3 size) { return fmt::format("({}, {}, {})", size.x, size.y, size.z); }

CUresult accept_launch(Device& device, std::optional<AcceptedLaunch>& out,
                       const CUlaunchConfig& config, CUfunction handle, void** parameters,
                       void** extra) {
  TRY_CALL(device.pending_fault);
  const LoadedFunction* function = device.function_at(handle);
  Stream* stream = device.stream_at(config.hStream);
  if (function == nullptr || stream == nullptr) return CUDA_ERROR_INVALID_HANDLE;

  AcceptedLaunch& accepted = out.emplace(
      AcceptedLaunch{{.model = device.model,
                      .chip = chip_of(device.model),
                      .options = device.options,
                      .memory = device.memory,
                      .kernel = function->kernel,
                      .grid{config.gridDimX, config.gridDimY, config.gridDimZ},
                      .block{config.blockDimX, config.blockDimY, config.blockDimZ},
                      .dynamic_shared_bytes = config.sharedMemBytes,
                      .parameters = std::vector<std::byte>(function->kernel.parameter_bytes)},
                     *function,
                     *stream});
  Launch& launch = accepted.launch;
  TRY_CALL(pack_arguments(device, parameters, extra, launch));
  count_in_blocks(launch);
  TRY_CALL(check_extents(device, "grid", launch.grid, kMaxGrid));
  TRY_CALL(check_block(device, launch, *function));
  TRY_CALL(apply_attributes(device, config, accepted));
  if (accepted.is_cooperative && launch.clusters().volume() > launch.capacity()) {
    return device.refuse(CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE,
                         "a cooperative launch has {} blocks, and the card holds {} at once",
                         launch.grid.volume(), launch.capacity() * launch.cluster.volume());
  }
  return CUDA_SUCCESS;
}

CUresult perform_launch(Device& device, AcceptedLaunch& accepted) {
  auto& [launch, function, stream, is_cooperative] = accepted;
  stream.running.clear();
  launch.number = ++device.launches;
  if (device.checks_streams) launch.fresh = &device.fresh;
  if (is_cooperative) {
    CUdeviceptr workspace = 0;
    TRY_CALL(mem_alloc(device, &workspace, kGridWorkspaceBytes, Residence::Device));
    std::memset(device.memory.near(workspace)->data, 0, kGridWorkspaceBytes);
    launch.grid_workspace = workspace;
  }
  const LaunchResult result = run(launch);

  std::vector<Visit> visits;
  if (device.checks_streams && !result.running.empty()) visits = visits_of(*result.running.back());
  device.enqueue(stream,
                 device.checks_streams ? fmt::format("`{}`", source_name(launch.kernel.name)) : "",
                 std::move(visits));
  if (is_cooperative) device.release(*device.memory.near(launch.grid_workspace));
  stream.running = result.running;
  stream.has_waited = false;
  for (const Finding& finding : result.findings) device.record(finding);
  for (std::size_t line = 0; line < result.counts.size(); ++line) {
    if (result.counts[line] != Counts{})
      device.counters[launch.kernel.lines[line]] += result.counts[line];
  }
  device.pending_output += result.printed;
  if (result.fault)
    device.pending_fault = result.failed_assertion ? CUDA_ERROR_ASSERT : error_for(*result.fault);
  return CUDA_SUCCESS;
}

}  // namespace flatir::sim
