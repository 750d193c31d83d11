#include <flatir/runtime/device_state.h>
#include <flatir/runtime/driver/calls.h>

#include <algorithm>
#include <bit>
#include <tuple>

namespace flatir::runtime {

bool lost_context(const Diagnostic& failure) {
  return std::ranges::count(failure.notes, kLostContext) != 0;
}

std::optional<ir::Arch> DeviceInfo::own_arch() const {
  const auto merit = [&](ir::Arch arch) {
    const ir::Target target = target_of(arch);
    // fp8 alone is not worth giving up shared memory for, so it is counted for every target.
    return std::tuple(std::popcount(static_cast<std::uint32_t>(target.features | ir::Feature::Fp8)),
                      std::min<std::int64_t>(ir::max_shared_bytes(arch), max_shared_bytes),
                      target.capability, target.portability == ir::Portability::Exact);
  };
  std::optional<ir::Arch> best;
  for (const ir::Arch arch : ir::kArchs) {
    if (runs(arch) && (!best || merit(arch) > merit(*best))) best = arch;
  }
  return best;
}

bool DeviceInfo::runs(ir::Arch arch) const { return target_of(arch).runs_on({major, minor}); }

bool DeviceInfo::runs_cubin(ir::Arch arch) const {
  const ir::Version built = target_of(arch).capability;
  // CUDA promises that a cubin runs on later minor versions, but not on Tegra's integrated GPUs.
  return runs(arch) && major == built.major && (minor == built.minor || !integrated);
}

Device::State::~State() {
  if (context != nullptr) driver->primary_context_release(driver->context, device);
}

Result<Device> Device::open(const Driver& driver, int ordinal) {
  auto state = std::make_shared<State>();
  state->driver = &driver;
  TRY(call<&Driver::init>(driver, "start CUDA", 0U));
  TRY(call<&Driver::device_get>(driver, "find a GPU", &state->device, ordinal));

  DeviceInfo& info = state->info;
  std::array<char, 256> name{};
  TRY(call<&Driver::device_get_name>(driver, "name the GPU", name.data(),
                                     static_cast<int>(name.size() - 1), state->device));
  info.name = name.data();
  info.ordinal = ordinal;
  TRY(call<&Driver::driver_get_version>(driver, "query the driver", &info.cuda_version));
  int integrated = 0;
  int managed_memory = 0;
  const auto attributes = std::to_array<std::pair<CUdevice_attribute, int*>>({
      {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, &info.major},
      {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, &info.minor},
      {CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, &info.sm_count},
      {CU_DEVICE_ATTRIBUTE_INTEGRATED, &integrated},
      {CU_DEVICE_ATTRIBUTE_MANAGED_MEMORY, &managed_memory},
      {CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X, &info.max_grid[0]},
      {CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y, &info.max_grid[1]},
      {CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z, &info.max_grid[2]},
      {CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X, &info.max_block[0]},
      {CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y, &info.max_block[1]},
      {CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z, &info.max_block[2]},
      {CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK, &info.max_threads},
      {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, &info.max_shared_bytes},
  });
  for (const auto& [attribute, value] : attributes) {
    TRY(call<&Driver::device_get_attribute>(driver, "query the GPU", value, attribute,
                                            state->device));
  }
  info.integrated = integrated != 0;
  info.managed_memory = managed_memory != 0;
  TRY(call<&Driver::primary_context_retain>(driver, "open the GPU", &state->context,
                                            state->device));
  return Device(std::move(state));
}

const DeviceInfo& Device::info() const { return state_->info; }

}  // namespace flatir::runtime
