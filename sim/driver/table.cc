#include <flatir/sim/driver/device.h>

#include <algorithm>
#include <cstring>
#include <new>

namespace flatir::sim {
namespace {

struct ErrorText {
  CUresult code;
  const char* name;
  const char* text;
};

constexpr ErrorText kErrors[] = {
    {CUDA_SUCCESS, "CUDA_SUCCESS", "no error"},
    {CUDA_ERROR_INVALID_VALUE, "CUDA_ERROR_INVALID_VALUE", "invalid argument"},
    {CUDA_ERROR_OUT_OF_MEMORY, "CUDA_ERROR_OUT_OF_MEMORY", "out of memory"},
    {CUDA_ERROR_NOT_INITIALIZED, "CUDA_ERROR_NOT_INITIALIZED", "initialization error"},
    {CUDA_ERROR_INVALID_DEVICE, "CUDA_ERROR_INVALID_DEVICE", "invalid device ordinal"},
    {CUDA_ERROR_INVALID_CONTEXT, "CUDA_ERROR_INVALID_CONTEXT", "invalid device context"},
    {CUDA_ERROR_NO_BINARY_FOR_GPU, "CUDA_ERROR_NO_BINARY_FOR_GPU",
     "no kernel image is available for the device"},
    {CUDA_ERROR_INVALID_PTX, "CUDA_ERROR_INVALID_PTX", "the PTX could not be compiled"},
    {CUDA_ERROR_INVALID_HANDLE, "CUDA_ERROR_INVALID_HANDLE", "invalid resource handle"},
    {CUDA_ERROR_NOT_FOUND, "CUDA_ERROR_NOT_FOUND", "named symbol not found"},
    {CUDA_ERROR_ILLEGAL_ADDRESS, "CUDA_ERROR_ILLEGAL_ADDRESS",
     "an illegal memory access was encountered"},
    {CUDA_ERROR_LAUNCH_TIMEOUT, "CUDA_ERROR_LAUNCH_TIMEOUT",
     "the launch timed out and was terminated"},
    {CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED, "CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED",
     "part or all of the requested memory range is already mapped"},
    {CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED, "CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED",
     "pointer does not correspond to a registered memory region"},
    {CUDA_ERROR_ILLEGAL_INSTRUCTION, "CUDA_ERROR_ILLEGAL_INSTRUCTION",
     "an illegal instruction was encountered"},
    {CUDA_ERROR_MISALIGNED_ADDRESS, "CUDA_ERROR_MISALIGNED_ADDRESS", "misaligned address"},
    {CUDA_ERROR_LAUNCH_FAILED, "CUDA_ERROR_LAUNCH_FAILED", "unspecified launch failure"},
    {CUDA_ERROR_NOT_SUPPORTED, "CUDA_ERROR_NOT_SUPPORTED", "operation not supported"},
    {CUDA_ERROR_INVALID_CLUSTER_SIZE, "CUDA_ERROR_INVALID_CLUSTER_SIZE",
     "the cluster size is invalid"},
};

template <const char* ErrorText::* Field>
CUresult describe_error(Device&, CUresult code, const char** out) {
  const auto* found = std::ranges::find(kErrors, code, &ErrorText::code);
  *out = found != std::end(kErrors) ? found->*Field : nullptr;
  return *out != nullptr ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult init(Device& device, unsigned flags) {
  if (flags != 0) return device.refuse(CUDA_ERROR_INVALID_VALUE, "the flags of cuInit must be 0");
  device.initialised = true;
  return CUDA_SUCCESS;
}

CUresult driver_get_version(Device&, int* out) {
  *out = CUDA_VERSION;
  return CUDA_SUCCESS;
}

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

std::optional<u32> attribute_of(const DeviceModel& model, CUdevice_attribute attribute) {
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
    case CU_DEVICE_ATTRIBUTE_INTEGRATED: return model.integrated;
    case CU_DEVICE_ATTRIBUTE_MANAGED_MEMORY: return 0;
    case CU_DEVICE_ATTRIBUTE_CLUSTER_LAUNCH: return chip.baseline.has(Feature::Clusters);
    case CU_DEVICE_ATTRIBUTE_CAN_MAP_HOST_MEMORY:
    case CU_DEVICE_ATTRIBUTE_READ_ONLY_HOST_REGISTER_SUPPORTED: return 1;
    default: return std::nullopt;
  }
}

CUresult device_get_attribute(Device& device, int* out, CUdevice_attribute attribute,
                              CUdevice ordinal) {
  const std::optional<u32> value = attribute_of(device.model, attribute);
  if (!value) {
    return device.refuse(
        CUDA_ERROR_INVALID_VALUE, Kind::Unsupported,
        fmt::format("device attribute {} is not modelled", static_cast<int>(attribute)));
  }
  *out = static_cast<int>(*value);
  return check_ordinal(device, ordinal);
}

CUcontext context_of(Device& device) { return reinterpret_cast<CUcontext>(&device); }

CUresult context_retain(Device& device, CUcontext* out, CUdevice ordinal) {
  if (const CUresult status = check_ordinal(device, ordinal)) return status;
  ++device.context_references;
  *out = context_of(device);
  return CUDA_SUCCESS;
}

CUresult context_release(Device& device, CUdevice ordinal) {
  if (const CUresult status = check_ordinal(device, ordinal)) return status;
  if (device.context_references == 0)
    return device.refuse(CUDA_ERROR_INVALID_CONTEXT, "the context is not retained");
  if (--device.context_references == 0) {
    device.modules.clear();
    device.memory = {};
    device.events.clear();
  }
  return CUDA_SUCCESS;
}

CUresult context_push(Device& device, CUcontext context) {
  if (context != context_of(device) || device.context_references == 0) {
    return device.refuse(CUDA_ERROR_INVALID_CONTEXT, "that is not a live context of this device");
  }
  ++device.context_depth;
  return CUDA_SUCCESS;
}

CUresult context_pop(Device& device, CUcontext* out) {
  if (device.context_depth == 0)
    return device.refuse(CUDA_ERROR_INVALID_CONTEXT, "no context is current");
  --device.context_depth;
  if (out != nullptr) *out = context_of(device);
  return CUDA_SUCCESS;
}

void release_globals(Device& device, const LoadedModule& module) {
  for (const auto& [name, address] : module.globals) {
    if (const auto* allocation = device.memory.near(address)) device.memory.release(*allocation);
  }
}

CUresult load_globals(Device& device, LoadedModule& module) {
  for (const auto& [name, variable] : module.syntax.variables) {
    if (variable.storage != ptx::Storage::Global) continue;
    const std::optional<u64> address = device.memory.allocate(variable.bytes());
    if (!address) return device.refuse(CUDA_ERROR_OUT_OF_MEMORY, "there is no room for `{}`", name);
    module.globals[name] = *address;
  }
  for (const auto& [name, address] : module.globals) {
    const ptx::Variable& variable = module.syntax.variables[name];
    std::byte* data = device.memory.near(address)->data;
    std::memset(data, 0, variable.bytes());
    for (const ptx::Term& term : variable.initializer) {
      const auto variable_named = module.globals.find(term.name);
      const std::optional<u64> target = variable_named != module.globals.end()
                                            ? variable_named->second
                                            : function_address(module.syntax, term.name);
      if (!term.name.empty() && !target) {
        return device.refuse(
            CUDA_ERROR_INVALID_PTX, Kind::Unsupported,
            fmt::format("the address of `{}` as an initial value is not modelled", term.name));
      }
      const u64 bits = target ? *target + term.value : term.bits_as(variable.type);
      std::memcpy(data, &bits, std::min(variable.element_bytes, 8U));
      data += variable.element_bytes;
    }
  }
  return CUDA_SUCCESS;
}

CUresult module_load_data(Device& device, CUmodule* out, const void* image) {
  if (image == nullptr)
    return device.refuse(CUDA_ERROR_INVALID_VALUE, "the module's image is null");
  Result<ptx::Module> syntax = ptx::parse(static_cast<const char*>(image));
  if (!syntax)
    return device.refuse(CUDA_ERROR_INVALID_PTX, Kind::Unsupported, syntax.error().message);
  const ptx::Target target = syntax->target;
  if (!runs_on(target, capability_of(device.model))) {
    return device.refuse(CUDA_ERROR_NO_BINARY_FOR_GPU,
                         "PTX for {} does not run on compute capability {}.{}", target.name(),
                         device.model.major, device.model.minor);
  }
  if (!features_of(target))
    return device.refuse(CUDA_ERROR_INVALID_PTX, "there is no target {}", target.name());
  LoadedModule module{std::move(*syntax)};
  if (const CUresult status = load_globals(device, module)) {
    release_globals(device, module);
    return status;
  }
  *out = reinterpret_cast<CUmodule>(&device.modules.emplace_back(std::move(module)));
  return CUDA_SUCCESS;
}

auto find_module(Device& device, CUmodule handle) {
  return std::ranges::find_if(
      device.modules, [&](LoadedModule& it) { return reinterpret_cast<CUmodule>(&it) == handle; });
}

CUresult module_unload(Device& device, CUmodule handle) {
  const auto module = find_module(device, handle);
  if (module == device.modules.end())
    return device.refuse(CUDA_ERROR_INVALID_HANDLE, "the module is not loaded");
  release_globals(device, *module);
  device.running.clear();
  device.modules.erase(module);
  return CUDA_SUCCESS;
}

CUresult module_get_function(Device& device, CUfunction* out, CUmodule handle, const char* name) {
  const auto module = find_module(device, handle);
  if (module == device.modules.end())
    return device.refuse(CUDA_ERROR_INVALID_HANDLE, "the module is not loaded");
  if (!module->functions.contains(name)) {
    const auto entry = module->syntax.functions.find(name);
    if (entry == module->syntax.functions.end() || !entry->second.is_entry ||
        !entry->second.is_defined) {
      return device.refuse(CUDA_ERROR_NOT_FOUND, "the module has no kernel called `{}`", name);
    }
    Result<Kernel> kernel = assemble(module->syntax, module->globals, entry->second);
    if (!kernel)
      return device.refuse(CUDA_ERROR_INVALID_PTX, Kind::Unsupported, kernel.error().message);
    const u32 room =
        kDefaultSharedBytes - std::min(kernel->static_shared_bytes, kDefaultSharedBytes);
    module->functions[name] = {std::move(*kernel), room};
  }
  *out = reinterpret_cast<CUfunction>(&module->functions[name]);
  return CUDA_SUCCESS;
}

CUresult module_get_global(Device& device, CUdeviceptr* address, std::size_t* bytes,
                           CUmodule handle, const char* name) {
  const auto module = find_module(device, handle);
  if (module == device.modules.end())
    return device.refuse(CUDA_ERROR_INVALID_HANDLE, "the module is not loaded");
  const auto found = module->globals.find(name);
  if (found == module->globals.end())
    return device.refuse(CUDA_ERROR_NOT_FOUND, "the module has no variable called `{}`", name);
  if (address != nullptr) *address = found->second;
  if (bytes != nullptr) *bytes = module->syntax.variables[name].bytes();
  return CUDA_SUCCESS;
}

CUresult function_set_attribute(Device& device, CUfunction handle, CUfunction_attribute attribute,
                                int value) {
  LoadedFunction* function = device.function_at(handle);
  if (function == nullptr)
    return device.refuse(CUDA_ERROR_INVALID_HANDLE, "the function is not loaded");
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
    case CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT: return CUDA_SUCCESS;
    default:
      return device.refuse(
          CUDA_ERROR_INVALID_VALUE, Kind::Unsupported,
          fmt::format("function attribute {} is not modelled", static_cast<int>(attribute)));
  }
}

CUresult mem_alloc(Device& device, CUdeviceptr* out, std::size_t bytes) {
  if (bytes == 0) return device.refuse(CUDA_ERROR_INVALID_VALUE, "an allocation cannot be empty");
  const std::optional<u64> address = device.memory.allocate(bytes);
  if (!address)
    return device.refuse(CUDA_ERROR_OUT_OF_MEMORY, "there is no room for {} bytes", bytes);
  *out = *address;
  return CUDA_SUCCESS;
}

CUresult mem_free(Device& device, CUdeviceptr address) {
  if (address == 0) return CUDA_SUCCESS;
  const auto* allocation = device.memory.near(address);
  if (allocation == nullptr || allocation->address != address || !allocation->owned) {
    return device.refuse(CUDA_ERROR_INVALID_VALUE, "no allocation starts at {:#x}", address);
  }
  device.running.clear();
  device.memory.release(*allocation);
  return CUDA_SUCCESS;
}

CUresult stream_synchronize(Device& device, CUstream) {
  device.has_waited = true;
  return std::exchange(device.pending_fault, CUDA_SUCCESS);
}

/// Copies wait for the kernels before them, and so report their faults.
template <class Copy>
CUresult copy_with(Device& device, CUdeviceptr address, std::size_t bytes, bool writes, Copy copy) {
  if (const CUresult fault = stream_synchronize(device, nullptr);
      fault != CUDA_SUCCESS || bytes == 0)
    return fault;
  const auto* allocation = device.memory.near(address);
  if (allocation == nullptr || !allocation->holds(address, bytes) ||
      (writes && !allocation->writable)) {
    return device.refuse(CUDA_ERROR_INVALID_VALUE,
                         "a copy of {} bytes at {:#x} is outside every allocation", bytes, address);
  }
  device.running.clear();
  copy(allocation->at(address));
  return CUDA_SUCCESS;
}

CUresult copy_to_device(Device& device, CUdeviceptr to, const void* from, std::size_t bytes) {
  return copy_with(device, to, bytes, true,
                   [&](std::byte* data) { std::memmove(data, from, bytes); });
}

CUresult copy_to_host(Device& device, void* to, CUdeviceptr from, std::size_t bytes) {
  return copy_with(device, from, bytes, false,
                   [&](std::byte* data) { std::memmove(to, data, bytes); });
}

// Every stream is always idle here, so queued work is done at once.

CUresult queue_copy_to_device(Device& device, CUdeviceptr to, const void* from, std::size_t bytes,
                              CUstream) {
  return copy_to_device(device, to, from, bytes);
}

CUresult queue_copy_to_host(Device& device, void* to, CUdeviceptr from, std::size_t bytes,
                            CUstream) {
  return copy_to_host(device, to, from, bytes);
}

CUresult queue_set_words(Device& device, CUdeviceptr to, unsigned word, std::size_t count,
                         CUstream) {
  if (to % sizeof word != 0)
    return device.refuse(CUDA_ERROR_INVALID_VALUE, "{:#x} is not aligned to a word", to);
  return copy_with(device, to, count * sizeof word, true, [&](std::byte* data) {
    for (std::size_t i = 0; i < count; ++i)
      std::memcpy(data + (i * sizeof word), &word, sizeof word);
  });
}

CUresult host_register(Device& device, void* host, std::size_t bytes, unsigned flags) {
  if (host == nullptr || bytes == 0)
    return device.refuse(CUDA_ERROR_INVALID_VALUE, "an empty range cannot be registered");
  if (device.memory.mapping_of(host, bytes) != nullptr) {
    return device.refuse(CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED,
                         "part of the range is registered already");
  }
  if (device.memory.map(host, bytes, (flags & CU_MEMHOSTREGISTER_READ_ONLY) == 0))
    return CUDA_SUCCESS;
  return device.refuse(CUDA_ERROR_OUT_OF_MEMORY, "{} bytes are too many to register", bytes);
}

CUresult host_unregister(Device& device, void* host) {
  const auto* mapping = device.memory.mapping_of(host, 1);
  if (mapping == nullptr || mapping->data != host) {
    return device.refuse(CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED, "no registered range starts there");
  }
  device.memory.release(*mapping);
  return CUDA_SUCCESS;
}

CUresult host_get_device_pointer(Device& device, CUdeviceptr* out, void* host, unsigned flags) {
  const auto* mapping = device.memory.mapping_of(host, 1);
  if (flags != 0) return device.refuse(CUDA_ERROR_INVALID_VALUE, "the flags must be 0");
  // Programs make this call to ask whether memory is pinned, so the failure is not reported as a
  // finding.
  if (mapping == nullptr) return CUDA_ERROR_INVALID_VALUE;
  *out = mapping->address + static_cast<u64>(static_cast<std::byte*>(host) - mapping->data);
  return CUDA_SUCCESS;
}

/// What a call needs to have happened first.
enum class Needs : u8 { Nothing, Initialisation, Context };

template <auto Function, Needs Need = Needs::Context, class... Args>
CUresult entry(void* context, Args... args) {
  Device& device = *static_cast<Device*>(context);
  try {
    if (Need != Needs::Nothing && !device.initialised) {
      return device.refuse(CUDA_ERROR_NOT_INITIALIZED, "cuInit has not been called");
    }
    if (Need == Needs::Context && (device.context_depth == 0 || device.context_references == 0)) {
      return device.refuse(CUDA_ERROR_INVALID_CONTEXT, "no context is current");
    }
    return Function(device, args...);
  } catch (const std::bad_alloc&) {
    return CUDA_ERROR_OUT_OF_MEMORY;
  }
}

}  // namespace

LoadedFunction* Device::function_at(CUfunction handle) {
  for (LoadedModule& module : modules) {
    for (auto& [name, function] : module.functions) {
      if (reinterpret_cast<CUfunction>(&function) == handle) return &function;
    }
  }
  return nullptr;
}

Driver driver_for(Device& device) {
  return {
      .context = &device,
      .init = entry<init, Needs::Nothing>,
      .get_error_name = entry<describe_error<&ErrorText::name>, Needs::Nothing>,
      .get_error_string = entry<describe_error<&ErrorText::text>, Needs::Nothing>,
      .device_get = entry<device_get, Needs::Initialisation>,
      .device_get_name = entry<device_get_name, Needs::Initialisation>,
      .device_get_attribute = entry<device_get_attribute, Needs::Initialisation>,
      .primary_context_retain = entry<context_retain, Needs::Initialisation>,
      .primary_context_release = entry<context_release, Needs::Initialisation>,
      .context_push = entry<context_push, Needs::Initialisation>,
      .context_pop = entry<context_pop, Needs::Initialisation>,
      .module_load_data = entry<module_load_data>,
      .module_unload = entry<module_unload>,
      .module_get_function = entry<module_get_function>,
      .function_set_attribute = entry<function_set_attribute>,
      .mem_alloc = entry<mem_alloc>,
      .mem_free = entry<mem_free>,
      .copy_to_device = entry<copy_to_device>,
      .copy_to_host = entry<copy_to_host>,
      .host_register = entry<host_register>,
      .host_unregister = entry<host_unregister>,
      .host_get_device_pointer = entry<host_get_device_pointer>,
      .tensor_map_encode_tiled = entry<encode_tensor_map>,
      .launch_kernel = entry<launch_kernel>,
      .stream_synchronize = entry<stream_synchronize>,
      .driver_get_version = entry<driver_get_version, Needs::Nothing>,
      .queue_copy_to_device = entry<queue_copy_to_device>,
      .queue_copy_to_host = entry<queue_copy_to_host>,
      .queue_set_words = entry<queue_set_words>,
      .event_create = entry<event_create>,
      .event_destroy = entry<event_destroy>,
      .event_record = entry<event_record>,
      .event_query = entry<event_reached>,
      .event_synchronize = entry<event_reached>,
      .stream_wait_event = entry<stream_wait_event>,
      .stream_get_capture_info = entry<stream_get_capture_info>,
      .exchange_capture_mode = entry<exchange_capture_mode, Needs::Initialisation>,
      .user_object_create = entry<user_object_create>,
      .graph_retain_user_object = entry<graph_retain_user_object>,
      .module_get_global = entry<module_get_global>,
  };
}

}  // namespace flatir::sim
