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

Result<> check_arguments(const ptx::Function& entry, const PtxLaunch& launch) {
  if (entry.parameters.size() != launch.arguments.size()) {
    return error(Code::Argument, "`{}` takes {} arguments, not {}", entry.name,
                 entry.parameters.size(), launch.arguments.size());
  }
  for (std::size_t at = 0; at < entry.parameters.size(); ++at) {
    using Needs = std::pair<std::size_t, std::optional<std::size_t>>;
    const auto [bytes, buffer] = match(
        launch.arguments[at],
        [](const Value& value) { return Needs{value.bytes.size(), std::nullopt}; },
        [](const Pointer& pointer) { return Needs{sizeof(CUdeviceptr), pointer.buffer}; },
        [](const TensorMapArgument& map) {
          return Needs{map.by_pointer ? sizeof(CUdeviceptr) : sizeof(CUtensorMap), map.buffer};
        });
    if (bytes != entry.parameters[at].bytes()) {
      return error(Code::Argument, "argument {} has {} bytes, and `{}` has {}", at + 1, bytes,
                   entry.parameters[at].name, entry.parameters[at].bytes());
    }
    if (buffer && *buffer >= launch.buffers.size())
      return error(Code::Argument, "argument {} names no buffer", at + 1);
  }
  return {};
}

/// The address of a copy on the device, which is null if there is nothing to copy.
Result<CUdeviceptr> upload(Calls& call, std::span<const std::byte> bytes) {
  CUdeviceptr address = 0;
  if (bytes.empty()) return address;
  TRY(call("an allocation", &Driver::mem_alloc, &address, bytes.size()));
  call.defer(&Driver::mem_free, address);
  TRY(call("a copy to the device", &Driver::copy_to_device, address, bytes.data(), bytes.size()));
  return address;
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
  return map.by_pointer ? Value::of(TRY(upload(call, value.bytes))) : value;
}

Result<CUfunction> load(Calls& call, const PtxLaunch& launch, const std::string& name) {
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
  return function;
}

Result<> run(const Calls& call, const PtxLaunch& launch, CUfunction function,
             std::vector<Value>& values) {
  std::vector<void*> pointers;
  for (Value& value : values) pointers.push_back(value.bytes.data());
  CUlaunchAttribute cluster{.id = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION};
  if (launch.cluster)
    cluster.value.clusterDim = {launch.cluster->x, launch.cluster->y, launch.cluster->z};
  const CUlaunchConfig config{
      launch.grid.x,  launch.grid.y,       launch.grid.z, launch.block.x, launch.block.y,
      launch.block.z, launch.shared_bytes, nullptr,       &cluster,       launch.cluster ? 1U : 0U};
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

Result<> launch_ptx(const Driver& driver, const PtxLaunch& launch,
                    std::vector<std::uint64_t>* addresses) {
  // A driver reads as many arguments as the kernel has, so they are checked here.
  const ptx::Module module = TRY(ptx::parse(launch.ptx));
  const ptx::Function& entry = *TRY(entry_of(module, launch.kernel));
  TRY(check_arguments(entry, launch));

  Calls call(driver);
  CUfunction function = TRY(load(call, launch, std::string(entry.name)));
  std::vector<CUdeviceptr> placed;
  for (const std::span<std::byte> buffer : launch.buffers)
    placed.push_back(TRY(upload(call, buffer)));
  if (addresses != nullptr) addresses->assign(placed.begin(), placed.end());
  std::vector<Value> values;
  for (const Argument& argument : launch.arguments) {
    values.push_back(TRY(match(
        argument, [](const Value& value) -> Result<Value> { return value; },
        [&](const Pointer& pointer) -> Result<Value> { return Value::of(placed[pointer.buffer]); },
        [&](const TensorMapArgument& map) { return encode(call, map, placed[map.buffer]); })));
  }
  TRY(run(call, launch, function, values));
  for (std::size_t at = 0; at < placed.size(); ++at) {
    const std::span<std::byte> buffer = launch.buffers[at];
    if (buffer.empty()) continue;
    TRY(call("a copy to the host", &Driver::copy_to_host, buffer.data(), placed[at],
             buffer.size()));
  }
  return {};
}

}  // namespace flatir::sim
