#include <flatir/runtime/launch/ready_launch.h>
#include <flatir/runtime/launch/tensor_map.h>

namespace flatir::runtime {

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
  for (const ReadyLaunch::Store& store : ready.stores)
    TRY(stream.store(bases.resolve(store.address), store.word));

  PackedParameters packed(ready.parameters.size() + 1);
  for (const ReadyLaunch::Parameter& parameter : ready.parameters) {
    if (const auto* mapped = std::get_if<ReadyLaunch::Mapped>(&parameter)) {
      packed.add(
          TRY(encode(stream.driver(), mapped->map, bases.resolve(mapped->address), mapped->param)));
    } else if (const auto* address = std::get_if<Relative>(&parameter)) {
      packed.add(bases.resolve(*address));
    } else {
      packed.add(std::get<std::vector<std::byte>>(parameter));
    }
  }
  // The driver reads only the parameters that a kernel declares, so this one is always added.
  packed.add(report);
  return launch_kernel(ready.kernel->function, ready.launch, packed, stream);
}

}  // namespace flatir::runtime
