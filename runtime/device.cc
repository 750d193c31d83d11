#include <flatir/runtime/device_state.h>
#include <flatir/runtime/driver/calls.h>

#include <algorithm>

namespace flatir::runtime {

bool lost_context(const Diagnostic& failure) {
  return std::ranges::count(failure.notes, kLostContext) != 0;
}

std::optional<ir::Arch> DeviceInfo::own_arch() const {
  std::optional<ir::Arch> own;
  for (const ir::Arch arch : ir::kArchs) own = runs(arch) ? arch : own;
  return own;
}

bool DeviceInfo::runs(ir::Arch arch) const {
  switch (arch) {
    case ir::Arch::Sm80: return major >= 8;
    case ir::Arch::Sm90a: return major == 9 && minor == 0;
    case ir::Arch::Sm100a: return major == 10 && minor == 0;
  }
  return false;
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
