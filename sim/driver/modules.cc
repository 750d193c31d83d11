#include <flatir/sim/driver/calls.h>
#include <flatir/sim/isa/initial_value.h>

#include <algorithm>

namespace flatir::sim {
namespace {

void release_globals(Device& device, const LoadedModule& module) {
  for (const auto& [name, address] : module.globals) {
    if (const auto* allocation = device.memory.near(address)) device.release(*allocation);
  }
}

CUresult load_globals(Device& device, LoadedModule& module) {
  for (const auto& [name, variable] : module.syntax.variables) {
    if (variable.storage != ptx::Storage::Global) continue;
    const std::optional<u64> address = device.memory.allocate(
        variable.bytes(), variable.is_managed ? Residence::Managed : Residence::Device);
    if (!address) return device.refuse(CUDA_ERROR_OUT_OF_MEMORY, "there is no room for `{}`", name);
    module.globals[name] = *address;
  }
  for (const auto& [name, address] : module.globals) {
    const Result<> done = initialise(module.syntax.variables[name], module.syntax, module.globals,
                                     device.memory.near(address)->data);
    if (!done)
      return device.refuse(CUDA_ERROR_INVALID_PTX, Kind::Unsupported, done.error().message);
  }
  return CUDA_SUCCESS;
}

}  // namespace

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

CUresult module_unload(Device& device, CUmodule handle) {
  LoadedModule* const module = device.module_at(handle);
  if (module == nullptr) return CUDA_ERROR_INVALID_HANDLE;
  release_globals(device, *module);
  for (auto& [stream_handle, stream] : device.streams) stream.running.clear();
  std::erase_if(device.functions, [&](const auto& it) { return it.second->module == module; });
  device.modules.remove_if([&](const LoadedModule& it) { return &it == module; });
  return CUDA_SUCCESS;
}

CUresult module_get_function(Device& device, CUfunction* out, CUmodule handle, const char* name) {
  LoadedModule* const module = device.module_at(handle);
  if (module == nullptr) return CUDA_ERROR_INVALID_HANDLE;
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
    module->functions[name] = {std::move(*kernel), module, room};
  }
  *out = reinterpret_cast<CUfunction>(&module->functions[name]);
  device.functions[*out] = &module->functions[name];
  return CUDA_SUCCESS;
}

CUresult module_get_global(Device& device, CUdeviceptr* address, std::size_t* bytes,
                           CUmodule handle, const char* name) {
  LoadedModule* const module = device.module_at(handle);
  if (module == nullptr) return CUDA_ERROR_INVALID_HANDLE;
  const auto found = module->globals.find(name);
  if (found == module->globals.end())
    return device.refuse(CUDA_ERROR_NOT_FOUND, "the module has no variable called `{}`", name);
  if (address != nullptr) *address = found->second;
  if (bytes != nullptr) *bytes = module->syntax.variables[name].bytes();
  return CUDA_SUCCESS;
}

}  // namespace flatir::sim
