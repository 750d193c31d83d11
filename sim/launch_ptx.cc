#include <flatir/sim/chips.h>
#include <flatir/sim/launch_ptx.h>
#include <flatir/sim/machine/tensor_map.h>
#include <flatir/sim/ptx/syntax.h>
#include <flatir/support/driver.h>
#include <flatir/support/match.h>
#include <flatir/support/strings.h>

#include <algorithm>
#include <functional>

namespace flatir::sim {
namespace {

/// Makes driver calls, and undoes them in reverse at the end of its scope.
class Calls {
 public:
  explicit Calls(const Driver& driver) : driver_(driver) {}
  Calls(const Calls&) = delete;
  Calls& operator=(const Calls&) = delete;
  ~Calls() {
    std::for_each(undo_.rbegin(), undo_.rend(), [](const auto& undo) { undo(); });
  }

  template <class Entry, class... Args>
  Result<> operator()(std::string_view doing, Entry Driver::* entry, Args... args) const {
    const CUresult status = (driver_.*entry)(driver_.context, args...);
    if (status == CUDA_SUCCESS) return {};
    const char* name = nullptr;
    driver_.get_error_name(driver_.context, status, &name);
    return error(Code::Driver, "{} failed with {}", doing,
                 name != nullptr ? name : "an unknown error");
  }

  template <class Entry, class Arg>
  void defer(Entry Driver::* entry, Arg arg) {
    undo_.emplace_back([this, entry, arg] { (driver_.*entry)(driver_.context, arg); });
  }

 private:
  const Driver& driver_;
  std::vector<std::function<void()>> undo_;
};

Result<const ptx::Function*> entry_of(const ptx::Module& module, std::string_view name) {
  std::vector<const ptx::Function*> matches;
  std::vector<std::string_view> names;
  for (const auto& [own_name, function] : module.functions) {
    if (!function.is_entry) continue;
    names.push_back(own_name);
    if (name.empty() || name == own_name) matches.push_back(&function);
  }
  if (matches.size() == 1) return matches[0];
  if (names.empty()) return error(Code::NotFound, "the PTX has no kernel");
  return (name.empty() ? error(Code::NotFound, "the PTX has several kernels, so name one")
                       : error(Code::NotFound, "the PTX has no kernel called `{}`", name))
      .note("it has " + comma_list(names, in_backticks));
}

std::optional<std::size_t> buffer_of(const Argument& argument) {
  return std::visit([](const auto& it) -> std::optional<std::size_t> { return it.buffer; },
                    argument);
}

/// A driver reads as many arguments as the kernel has, so they are checked here.
Result<> check_launch(const PtxInterface& wanted, const PtxLaunch& launch) {
  const auto is_missing = [&](std::optional<std::size_t> buffer) {
    return buffer >= launch.buffers.size();
  };
  if (wanted.parameters.size() != launch.arguments.size()) {
    return error(Code::Argument, "`{}` takes {} arguments, not {}", wanted.kernel,
                 wanted.parameters.size(), launch.arguments.size());
  }
  for (std::size_t at = 0; at < wanted.parameters.size(); ++at) {
    if (is_missing(buffer_of(launch.arguments[at])))
      return error(Code::Argument, "argument {} names no buffer", at + 1);
    const auto& [name, size] = wanted.parameters[at];
    if (const std::size_t bytes = size_of(launch.arguments[at], launch); bytes != size) {
      return error(Code::Argument, "argument {} has {} bytes, and `{}` has {}", at + 1, bytes, name,
                   size);
    }
  }
  for (const auto& [buffer, offset, value] : launch.patches) {
    if (is_missing(buffer) || is_missing(buffer_of(value)))
      return error(Code::Argument, "a patch names no buffer");
    const std::size_t room = launch.buffers[buffer].size();
    if (offset > room || size_of(value, launch) > room - offset)
      return error(Code::Argument, "a patch at byte {} does not fit in {} bytes", offset, room);
  }
  for (const auto& [name, buffer] : launch.variables) {
    const auto variable = wanted.variables.find(name);
    if (is_missing(buffer) || variable == wanted.variables.end() ||
        variable->second != launch.buffers[buffer].size())
      return error(Code::Argument, "the PTX has no variable `{}` of its buffer's size", name);
  }
  return {};
}

/// The address is null if the size is 0.
Result<CUdeviceptr> allocate(Calls& call, std::size_t bytes) {
  CUdeviceptr address = 0;
  if (bytes == 0) return address;
  TRY(call("an allocation", &Driver::mem_alloc, &address, bytes));
  call.defer(&Driver::mem_free, address);
  return address;
}

Result<> upload(const Calls& call, CUdeviceptr address, std::span<const std::byte> bytes) {
  if (bytes.empty()) return {};
  return call("a copy to the device", &Driver::copy_to_device, address, bytes.data(), bytes.size());
}

Result<Value> encode(Calls& call, const TensorMapArgument& map, CUdeviceptr address) {
  const std::optional<u8> type = TensorMap::type_named(map.type);
  if (!type) return error(Code::Argument, "a tensor map cannot have the type `{}`", map.type);
  if (map.swizzle != 0 && map.swizzle != 32 && map.swizzle != 64 && map.swizzle != 128) {
    return error(Code::Argument, "a swizzle is 0, 32, 64 or 128 bytes wide, not {}", map.swizzle);
  }
  const auto* swizzle = std::ranges::find_if(TensorMap::kSwizzles, [&](TensorMap::Swizzle it) {
    return it.span == std::max(map.swizzle, 16U) && it.atom == map.swizzle_atom && it.atom != 0;
  });
  if (swizzle == TensorMap::kSwizzles.end()) {
    return error(Code::Argument, "a swizzle of {} cannot have an atom of {} bytes", map.swizzle,
                 map.swizzle_atom);
  }
  const std::size_t rank = map.extents.size();
  if (map.box.size() != rank || (!map.strides.empty() && map.strides.size() + 1 != rank) ||
      (!map.steps.empty() && map.steps.size() != rank)) {
    return error(Code::Argument, "a tensor map's extents, strides and box disagree on its rank");
  }
  const std::vector<cuuint64_t> extents(map.extents.begin(), map.extents.end());
  std::vector<cuuint64_t> strides(map.strides.begin(), map.strides.end());
  while (strides.size() < rank) {
    strides.push_back(strides.empty() ? extents[0] * TensorMap::kTypes[*type].bits / 8
                                      : extents[strides.size()] * strides.back());
  }
  std::vector<cuuint32_t> steps = map.steps;
  steps.resize(rank, 1);
  CUtensorMap encoded;
  TRY(call("encoding a tensor map", &Driver::tensor_map_encode_tiled, &encoded,
           static_cast<CUtensorMapDataType>(*type), static_cast<cuuint32_t>(rank),
           reinterpret_cast<void*>(address + map.offset), extents.data(), strides.data(),
           map.box.data(), steps.data(), CU_TENSOR_MAP_INTERLEAVE_NONE,
           static_cast<CUtensorMapSwizzle>(swizzle - TensorMap::kSwizzles.begin()),
           CU_TENSOR_MAP_L2_PROMOTION_NONE,
           map.fills_with_nan ? CU_TENSOR_MAP_FLOAT_OOB_FILL_NAN_REQUEST_ZERO_FMA
                              : CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE));
  const Value value = Value::of(encoded);
  if (!map.by_pointer) return value;
  const CUdeviceptr copy = TRY(allocate(call, value.bytes.size()));
  TRY(upload(call, copy, value.bytes));
  return Value::of(copy);
}

/// The launch's buffers on the device.
class Placement {
 public:
  Placement(Calls& call, const PtxLaunch& launch) : call_(call), launch_(launch) {}

  Result<> place(CUmodule module) {
    for (std::size_t at = 0; at < launch_.buffers.size(); ++at) {
      const auto variable = std::ranges::find(launch_.variables, at, &ModuleVariable::buffer);
      CUdeviceptr& address = addresses_.emplace_back();
      if (variable == launch_.variables.end()) {
        address = TRY(allocate(call_, launch_.buffers[at].size()));
      } else {
        TRY(call_("finding a variable", &Driver::module_get_global, &address, nullptr, module,
                  variable->name.c_str()));
      }
    }
    for (const Patch& patch : launch_.patches) patches_.push_back(TRY(value_of(patch.value)));
    for (std::size_t at = 0; at < addresses_.size(); ++at)
      TRY(upload(call_, addresses_[at], launch_.buffers[at]));
    for (std::size_t at = 0; at < patches_.size(); ++at) {
      const Patch& patch = launch_.patches[at];
      TRY(upload(call_, addresses_[patch.buffer] + patch.offset, patches_[at].bytes));
    }
    return {};
  }

  [[nodiscard]] const std::vector<CUdeviceptr>& addresses() const { return addresses_; }

  Result<Value> value_of(const Argument& argument) {
    return match(
        argument,
        [&](const Value& value) -> Result<Value> {
          return value.buffer ? Value{patched(*value.buffer)} : value;
        },
        [&](const Pointer& pointer) -> Result<Value> {
          return Value::of(addresses_[pointer.buffer] + pointer.offset);
        },
        [&](const TensorMapArgument& map) { return encode(call_, map, addresses_[map.buffer]); });
  }

  Result<> copy_back() {
    // A buffer keeps its own bytes under each patch, so they replace the patch first.
    for (std::size_t at = 0; at < patches_.size(); ++at) {
      const Patch& patch = launch_.patches[at];
      TRY(upload(call_, addresses_[patch.buffer] + patch.offset,
                 launch_.buffers[patch.buffer].subspan(patch.offset, patches_[at].bytes.size())));
    }
    for (std::size_t at = 0; at < addresses_.size(); ++at) {
      const std::span<std::byte> buffer = launch_.buffers[at];
      if (buffer.empty()) continue;
      TRY(call_("a copy to the host", &Driver::copy_to_host, buffer.data(), addresses_[at],
                buffer.size()));
    }
    return {};
  }

 private:
  [[nodiscard]] std::vector<std::byte> patched(std::size_t buffer) const {
    std::vector bytes(launch_.buffers[buffer].begin(), launch_.buffers[buffer].end());
    for (std::size_t at = 0; at < patches_.size(); ++at) {
      if (const Patch& patch = launch_.patches[at]; patch.buffer == buffer)
        std::ranges::copy(patches_[at].bytes, bytes.begin() + patch.offset);
    }
    return bytes;
  }

  Calls& call_;
  const PtxLaunch& launch_;
  std::vector<CUdeviceptr> addresses_;
  /// The value of each of the launch's patches.
  std::vector<Value> patches_;
};

Result<std::pair<CUmodule, CUfunction>> load(Calls& call, const PtxLaunch& launch,
                                             const std::string& name) {
  CUdevice device = 0;
  CUcontext context = nullptr;
  TRY(call("starting the driver", &Driver::init, 0U));
  TRY(call("finding a device", &Driver::device_get, &device, 0));
  TRY(call("retaining the context", &Driver::primary_context_retain, &context, device));
  call.defer(&Driver::primary_context_release, device);
  TRY(call("entering the context", &Driver::context_push, context));
  call.defer(&Driver::context_pop, nullptr);

  CUmodule module = nullptr;
  CUfunction function = nullptr;
  TRY(call("loading the PTX", &Driver::module_load_data, &module, launch.ptx.c_str()));
  call.defer(&Driver::module_unload, module);
  TRY(call("loading the kernel", &Driver::module_get_function, &function, module, name.c_str()));
  TRY(call("asking for shared memory", &Driver::function_set_attribute, function,
           CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, static_cast<int>(launch.shared_bytes)));
  return std::pair(module, function);
}

Result<> run(const Calls& call, const PtxLaunch& launch, CUfunction function,
             std::vector<Value>& values) {
  std::vector<void*> pointers;
  for (Value& value : values) pointers.push_back(value.bytes.data());
  std::vector<CUlaunchAttribute> attributes;
  const auto add = [&](CUlaunchAttributeID id) -> CUlaunchAttributeValue& {
    return attributes.emplace_back(CUlaunchAttribute{.id = id}).value;
  };
  if (const std::optional<Dim3>& size = launch.cluster)
    add(CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION).clusterDim = {size->x, size->y, size->z};
  if (launch.cooperative) add(CU_LAUNCH_ATTRIBUTE_COOPERATIVE).cooperative = 1;
  const auto count = static_cast<unsigned>(attributes.size());
  const CUlaunchConfig config{
      launch.grid.x,  launch.grid.y,       launch.grid.z, launch.block.x,    launch.block.y,
      launch.block.z, launch.shared_bytes, nullptr,       attributes.data(), count};
  TRY(call("the launch", &Driver::launch_kernel, &config, function, pointers.data(), nullptr));
  return call("the kernel", &Driver::stream_synchronize, nullptr);
}

}  // namespace

Result<std::string> arch_for(std::string ptx) {
  const ptx::Target target = TRY(ptx::parse(std::move(ptx))).target;
  for (const Chip& chip : chips()) {
    if (runs_on(target, chip.capability)) return std::string(chip.arch);
  }
  return error(Code::Architecture, "the simulator has no model of a card that runs PTX for {}",
               target.name());
}

Result<bool> card_runs(int capability, std::string ptx) {
  return runs_on(TRY(ptx::parse(std::move(ptx))).target, capability);
}

Result<PtxInterface> interface_of(std::string ptx, std::string_view kernel) {
  const ptx::Module module = TRY(ptx::parse(std::move(ptx)));
  const ptx::Function& entry = *TRY(entry_of(module, kernel));
  PtxInterface found{std::string(entry.name)};
  for (const ptx::Variable& parameter : entry.parameters)
    found.parameters.emplace_back(parameter.name, parameter.bytes());
  for (const auto& [name, variable] : module.variables) {
    if (variable.storage == ptx::Storage::Global) found.variables.emplace(name, variable.bytes());
  }
  return found;
}

std::size_t size_of(const Argument& argument, const PtxLaunch& launch) {
  return match(
      argument,
      [&](const Value& value) {
        return value.buffer ? launch.buffers[*value.buffer].size() : value.bytes.size();
      },
      [](const Pointer&) { return sizeof(CUdeviceptr); },
      [](const TensorMapArgument& map) {
        return map.by_pointer ? sizeof(CUdeviceptr) : sizeof(CUtensorMap);
      });
}

Result<> launch_ptx(const Driver& driver, const PtxLaunch& launch,
                    std::vector<std::uint64_t>* addresses) {
  const PtxInterface wanted = TRY(interface_of(launch.ptx, launch.kernel));
  TRY(check_launch(wanted, launch));

  Calls call(driver);
  const auto [module, function] = TRY(load(call, launch, wanted.kernel));
  Placement placement(call, launch);
  TRY(placement.place(module));
  if (addresses != nullptr)
    addresses->assign(placement.addresses().begin(), placement.addresses().end());
  std::vector<Value> values;
  for (const Argument& argument : launch.arguments)
    values.push_back(TRY(placement.value_of(argument)));
  TRY(run(call, launch, function, values));
  return placement.copy_back();
}

}  // namespace flatir::sim
