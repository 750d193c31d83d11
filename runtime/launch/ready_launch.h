#pragma once

// Internal: a launch as data, which a later call can repeat at its own addresses.

#include <flatir/runtime/driver/launch.h>
#include <flatir/runtime/driver/tensor_map.h>
#include <flatir/runtime/host/memory.h>
#include <flatir/runtime/launch/loaded_image.h>

namespace flatir::runtime {

/// A device address as an offset from an argument or a workspace block, so that a replay can
/// relocate it.
struct Relative {
  enum class Base : std::uint8_t { Zero, Argument, Block };

  Base base = Base::Zero;
  /// The index of the argument or of the block.
  std::size_t number = 0;
  std::uint64_t offset = 0;
};

/// The addresses of one call's arguments and workspace blocks.
struct Bases {
  std::span<const std::uint64_t> arguments;
  const Workspace& workspace;

  [[nodiscard]] CUdeviceptr resolve(Relative address) const;
};

/// A launch that has passed its checks.
struct ReadyLaunch {
  struct Mapped {
    Relative address;
    /// Absent for an empty tensor, which the driver would refuse. Its map is left blank.
    std::optional<TiledTensor> tiled;
  };
  using Parameter = std::variant<std::vector<std::byte>, Relative, Mapped>;

  /// A word that the stream stores ahead of the kernel.
  struct Store {
    Relative address;
    std::uint32_t word;
  };

  LoadedKernel* kernel;
  Launch launch;
  std::vector<Parameter> parameters;
  std::vector<Store> stores;
};

/// Queues the launch. `report` is the hidden last parameter of device code that has assertions.
Result<> enqueue(const ReadyLaunch& ready, const Bases& bases, CUdeviceptr report,
                 const Stream& stream);

}  // namespace flatir::runtime
