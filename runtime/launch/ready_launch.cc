#include <flatir/runtime/launch/ready_launch.h>

namespace flatir::runtime {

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
      const auto& [tensor, tiled] = *mapped;
      packed.add(tiled ? TRY(encode(stream.driver(), *tiled, bases.resolve(tensor)))
                       : CUtensorMap{});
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
