#include <flatir/ir/builtins.h>
#include <flatir/runtime/array.h>
#include <flatir/runtime/launcher.h>
#include <flatir/runtime/staging.h>
#include <flatir/runtime/tensor_map.h>

#include <algorithm>
#include <list>
#include <map>

namespace flatir::runtime {
namespace {

/// What a block may use before the kernel has to ask for more.
constexpr std::int64_t kDefaultSharedBytes = std::int64_t{48} * 1024;

/// A failed assertion writes its site here before it traps. It is host memory, because a trap
/// leaves the device's unreadable; and a page of its own, because registration is by the page.
struct alignas(4096) FailureWord {
  volatile std::uint64_t site = 0;
};

Result<> check_limits(const Launch& launch, const DeviceInfo& device) {
  const auto within = [&](std::string_view what, std::int64_t value, std::int64_t least,
                          std::int64_t most) -> Result<> {
    if (least <= value && value <= most) return {};
    return error(Code::Launch, "{} is {}, but the limit on {} is {} to {}", what, value,
                 device.name, least, most);
  };
  constexpr auto kGrid = std::to_array({"the grid's x", "the grid's y", "the grid's z"});
  constexpr auto kBlock = std::to_array({"the block's x", "the block's y", "the block's z"});
  for (std::size_t axis = 0; axis < 3; ++axis) {
    TRY(within(kGrid[axis], launch.grid[axis], 0, device.max_grid[axis]));
    TRY(within(kBlock[axis], launch.block[axis], 1, device.max_block[axis]));
    const std::int64_t cluster = launch.cluster ? (*launch.cluster)[axis] : 1;
    TRY(within("a cluster's extent", cluster, 1, 8));
    if (launch.grid[axis] % cluster != 0) {
      return error(Code::Launch, "{} is {}, which is not a whole number of clusters of {}",
                   kGrid[axis], launch.grid[axis], cluster);
    }
  }
  TRY(within("the number of threads in a block",
             launch.block[0] * launch.block[1] * launch.block[2], 1, device.max_threads));
  return within("the number of bytes of shared memory", launch.shared_bytes, 0,
                device.max_shared_bytes);
}

Result<> check_alignment(ir::Var param, const TensorRef& tensor, std::int64_t needed) {
  const auto address = reinterpret_cast<std::uintptr_t>(tensor.data.address());
  if (tensor.bytes == 0 || needed < 2 || address % needed == 0) return {};
  return error(Code::Argument, "`{}` is aligned to {} bytes, but the kernel's accesses need {}",
               param.name(), address & -address, needed)
      .at(param.location());
}

Launch with_shared_memory_of(const ir::Function& kernel, Launch launch) {
  launch.shared_bytes =
      std::max(launch.shared_bytes, kernel.attrs().integer(ir::attr::kSharedBytes).value_or(0));
  return launch;
}

/// The tensor that an argument is, or maps.
const TensorRef* tensor_in(ir::Var param, const Datum& argument) {
  if (param.type().is_opaque(ir::opaque::kTensorMap)) return &argument.tensor_map().tensor;
  return param.is_tensor() ? &argument.tensor() : nullptr;
}

}  // namespace

struct Launcher::State {
  Device device;
  const Driver& driver;
  CUcontext context;
  ir::Sites sites;
  CUmodule module = nullptr;
  std::map<std::string, CUfunction, std::less<>> kernels;
  /// Only if device code has assertions.
  std::unique_ptr<FailureWord> failure;
  CUdeviceptr failure_address = 0;

  Result<> start(CUfunction function, const Launch& launch, void** parameters,
                 CUstream stream) const;
  Result<> finish(CUstream stream) const;
};

Launcher::Launcher(std::unique_ptr<State> state) : state_(std::move(state)) {}

Launcher::~Launcher() {
  const Driver& driver = state_->driver;
  const CurrentContext current(driver, state_->context);
  if (state_->failure) driver.host_unregister(driver.context, state_->failure.get());
  if (state_->module != nullptr) driver.module_unload(driver.context, state_->module);
}

Result<std::unique_ptr<Launcher>> Launcher::load(Device device, const ir::Module& module,
                                                 const ir::Image& image) {
  const std::vector<ir::Function> functions = TRY(module.functions());
  const Driver& driver = *device.state_->driver;
  CUcontext context = device.state_->context;
  std::unique_ptr<Launcher> launcher(new Launcher(
      std::make_unique<State>(State{std::move(device), driver, context, ir::Sites(functions)})));
  State& state = *launcher->state_;

  const CurrentContext current(driver, context);
  const std::string terminated(image.data.view());
  TRY(call<&Driver::module_load_data>(driver, "load the device code", &state.module,
                                      terminated.c_str()));
  bool asserts = false;
  for (const ir::Function& function : functions) {
    asserts = asserts || (function.on_device() && function.has<ir::Node>(ir::can_fail));
    if (!function.is_kernel()) continue;
    TRY(call<&Driver::module_get_function>(driver, "find a kernel", &state.kernels[function.name()],
                                           state.module, function.name().c_str()));
  }
  if (asserts) {
    state.failure = std::make_unique<FailureWord>();
    TRY(call<&Driver::host_register>(driver, "map host memory", state.failure.get(),
                                     sizeof(FailureWord), unsigned{CU_MEMHOSTREGISTER_DEVICEMAP}));
    TRY(call<&Driver::host_get_device_pointer>(driver, "map host memory", &state.failure_address,
                                               state.failure.get(), 0U));
  }
  return launcher;
}

const DeviceInfo& Launcher::device() const { return state_->device.info(); }

Result<> Launcher::State::start(CUfunction function, const Launch& launch, void** parameters,
                                CUstream stream) const {
  if (launch.shared_bytes > kDefaultSharedBytes) {
    TRY(call<&Driver::function_set_attribute>(driver, "reserve shared memory", function,
                                              CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                                              static_cast<int>(launch.shared_bytes)));
  }
  const auto narrow = [](std::int64_t extent) { return static_cast<unsigned>(extent); };
  std::array<CUlaunchAttribute, 2> attributes{};
  unsigned count = 0;
  const auto add = [&](CUlaunchAttributeID id) -> CUlaunchAttributeValue& {
    attributes[count].id = id;
    return attributes[count++].value;
  };
  if (const auto& extents = launch.cluster) {
    add(CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION).clusterDim = {
        narrow((*extents)[0]), narrow((*extents)[1]), narrow((*extents)[2])};
  }
  if (launch.starts_early) {
    add(CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION)
        .programmaticStreamSerializationAllowed = 1;
  }
  const CUlaunchConfig config{narrow(launch.grid[0]),      narrow(launch.grid[1]),
                              narrow(launch.grid[2]),      narrow(launch.block[0]),
                              narrow(launch.block[1]),     narrow(launch.block[2]),
                              narrow(launch.shared_bytes), stream,
                              attributes.data(),           count};
  return call<&Driver::launch_kernel>(driver, "launch the kernel", &config, function, parameters,
                                      static_cast<void**>(nullptr));
}

Result<> Launcher::State::finish(CUstream stream) const {
  Result<> finished = call<&Driver::stream_synchronize>(driver, "finish the kernel", stream);
  if (finished || !failure) return finished;
  const std::optional<ir::Node> node = sites.find(failure->site);
  failure->site = 0;
  if (node && can_fail(*node)) return failure_of(*node);
  return finished;
}

Result<> Launcher::launch(const ir::Function& kernel, Launch launch,
                          std::span<const Datum> arguments, const CallOptions& options) const {
  const State& state = *state_;
  launch = with_shared_memory_of(kernel, launch);
  TRY(check_limits(launch, state.device.info()));
  if (std::ranges::count(launch.grid, 0) != 0) return {};

  const CurrentContext current(state.driver, state.context);
  Staging staging(state.driver, state.device.info().integrated);
  const std::vector<std::int64_t> read_only = kernel.attrs().integers(ir::attr::kReadOnly);
  const std::vector<std::int64_t> alignments = kernel.attrs().integers(ir::attr::kAlignments);
  const ir::List<ir::Var> params = kernel.params();
  for (std::size_t i = 0; i < params.size(); ++i) {
    if (tensor_in(params[i], arguments[i]) == nullptr) continue;
    const TensorRef& tensor = *tensor_in(params[i], arguments[i]);
    if (i < alignments.size()) TRY(check_alignment(params[i], tensor, alignments[i]));
    if (tensor.data.memory->on_device) continue;
    const bool written = std::ranges::count(read_only, i) == 0;
    staging.add(tensor.data.address(), tensor.bytes, written);
    // The host cannot see which bytes a kernel writes.
    if (written) tensor.data.memory->written.clear();
  }
  TRY(staging.upload());

  std::vector<PlacedTensor> placed;
  placed.reserve(params.size());
  std::vector<std::vector<std::byte>> numbers;
  std::list<CUtensorMap> maps;
  std::vector<void*> parameters;
  for (std::size_t i = 0; i < params.size(); ++i) {
    if (const TensorRef* tensor = tensor_in(params[i], arguments[i])) {
      const std::uint64_t address = tensor->data.memory->on_device
                                        ? reinterpret_cast<std::uintptr_t>(tensor->data.address())
                                        : staging.address_of(tensor->data.address());
      placed.push_back(
          {params[i], address, tensor->bytes, tensor->dtype, tensor->shape, tensor->layout});
      parameters.push_back(&placed.back().address);
      if (params[i].is_tensor()) continue;
      parameters.back() = &maps.emplace_back(
          TRY(encode(state.driver, arguments[i].tensor_map(), address, params[i])));
    } else if (params[i].dtype()) {
      parameters.push_back(numbers.emplace_back(arguments[i].to_bytes()).data());
    } else {
      return error(Code::Unsupported, "a kernel cannot take {}", describe(params[i].type()));
    }
  }
  // The driver reads only the parameters that a kernel declares.
  CUdeviceptr failure_address = state.failure_address;
  parameters.push_back(&failure_address);

  const auto function = state.kernels.find(kernel.name());
  auto* stream = static_cast<CUstream>(options.stream);
  Result<> outcome = state.start(function->second, launch, parameters.data(), stream);
  if (outcome && (!staging.empty() || state.failure || options.after_launch))
    outcome = state.finish(stream);
  if (options.after_launch) options.after_launch(kernel, placed);
  return outcome ? staging.download() : outcome;
}

std::optional<ReadyLaunch> Launcher::record(const ir::Function& kernel, Launch launch,
                                            std::span<const Datum> arguments,
                                            std::span<const std::uint64_t> starts) const {
  if (arguments.size() > ReadyLaunch::kMaxParameters) return std::nullopt;
  ReadyLaunch ready{state_->kernels.find(kernel.name())->second,
                    with_shared_memory_of(kernel, launch)};
  if (std::ranges::count(launch.grid, 0) != 0) return ready;
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const ir::Var param = kernel.params()[i];
    const TensorRef* tensor = tensor_in(param, arguments[i]);
    if (tensor == nullptr) {
      ready.parameters.emplace_back(arguments[i].to_bytes());
      continue;
    }
    const Memory& memory = *tensor->data.memory;
    const auto start = std::ranges::find(starts, reinterpret_cast<std::uintptr_t>(memory.start));
    if (!memory.on_device || memory.size == 0 || start == starts.end()) return std::nullopt;
    const ReadyLaunch::Place place{static_cast<std::size_t>(start - starts.begin()),
                                   tensor->data.offset};
    if (param.is_tensor()) {
      ready.parameters.emplace_back(place);
    } else {
      ready.parameters.emplace_back(ReadyLaunch::Mapped{place, arguments[i].tensor_map(), param});
    }
  }
  return ready;
}

Result<> Launcher::replay(const ReadyLaunch& ready, std::span<const std::uint64_t> starts,
                          void* stream) const {
  if (std::ranges::count(ready.launch.grid, 0) != 0) return {};
  const State& state = *state_;
  const CurrentContext current(state.driver, state.context);
  // On the stack and not cleared, since this is what each call of a hot loop costs.
  std::array<CUdeviceptr, ReadyLaunch::kMaxParameters + 1> addresses;
  std::array<CUtensorMap, ReadyLaunch::kMaxParameters> maps;
  std::array<void*, ReadyLaunch::kMaxParameters + 1> parameters;
  const auto address_of = [&](ReadyLaunch::Place place) {
    return starts[place.argument] + place.offset;
  };
  std::size_t i = 0;
  for (const ReadyLaunch::Parameter& parameter : ready.parameters) {
    if (const auto* mapped = std::get_if<ReadyLaunch::Mapped>(&parameter)) {
      maps[i] = TRY(encode(state.driver, mapped->map, address_of(mapped->place), mapped->param));
      parameters[i] = &maps[i];
    } else if (const auto* place = std::get_if<ReadyLaunch::Place>(&parameter)) {
      parameters[i] = &(addresses[i] = address_of(*place));
    } else {
      parameters[i] = const_cast<std::byte*>(std::get<std::vector<std::byte>>(parameter).data());
    }
    ++i;
  }
  parameters[i] = &(addresses[i] = state.failure_address);
  TRY(state.start(static_cast<CUfunction>(ready.kernel), ready.launch, parameters.data(),
                  static_cast<CUstream>(stream)));
  return state.failure ? state.finish(static_cast<CUstream>(stream)) : Result<>();
}

}  // namespace flatir::runtime
