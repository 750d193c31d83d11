#include <flatir/runtime/launch.h>
#include <flatir/runtime/tensor_map.h>

namespace flatir::runtime {
namespace {

/// Room for a parameter whose bytes depend on where a tensor lies.
union Packed {
  CUdeviceptr address;
  CUtensorMap map;
};

Result<> start(const Driver& driver, CUfunction function, const Launch& launch, void** parameters,
               CUstream stream) {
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
                                      nullptr);
}

Result<> pack(const ReadyLaunch& ready, const Bases& bases, const Driver& driver, Packed* packed,
              void** pointers) {
  for (const ReadyLaunch::Parameter& parameter : ready.parameters) {
    *pointers = packed;
    if (const auto* mapped = std::get_if<ReadyLaunch::Mapped>(&parameter)) {
      packed->map = TRY(encode(driver, mapped->map, bases.resolve(mapped->address), mapped->param));
    } else if (const auto* address = std::get_if<Relative>(&parameter)) {
      packed->address = bases.resolve(*address);
    } else {
      *pointers = const_cast<std::byte*>(std::get<std::vector<std::byte>>(parameter).data());
    }
    ++packed;
    ++pointers;
  }
  return {};
}

}  // namespace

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

CUdeviceptr Bases::resolve(Relative address) const {
  switch (address.base) {
    case Relative::Base::Zero: break;
    case Relative::Base::Argument: return arguments[address.number] + address.offset;
    case Relative::Base::Block: return workspace.address(address.number) + address.offset;
  }
  return address.offset;
}

Result<> enqueue(const ReadyLaunch& ready, const Bases& bases, CUdeviceptr report,
                 const Stream& stream) {
  const Driver& driver = stream.driver();
  for (const ReadyLaunch::Store& store : ready.stores) {
    TRY(call<&Driver::queue_set_words>(driver, "copy a tensor in", bases.resolve(store.address),
                                       store.word, std::size_t{1}, stream.handle()));
  }
  const std::size_t count = ready.parameters.size();
  const auto launch_with = [&](Packed* packed, void** pointers) -> Result<> {
    TRY(pack(ready, bases, driver, packed, pointers));
    // The driver reads only the parameters that a kernel declares.
    pointers[count] = &report;
    return start(driver, ready.kernel->function, ready.launch, pointers, stream.handle());
  };
  constexpr std::size_t kOnStack = 32;
  if (count > kOnStack)
    return launch_with(std::vector<Packed>(count).data(), std::vector<void*>(count + 1).data());
  // Not cleared, since this is what each call of a hot loop costs.
  std::array<Packed, kOnStack> packed;
  std::array<void*, kOnStack + 1> pointers;
  return launch_with(packed.data(), pointers.data());
}

}  // namespace flatir::runtime
