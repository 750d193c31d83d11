#pragma once

// Internal: a launch as data, and the one place that hands it to the driver.

#include <flatir/runtime/loaded_image.h>
#include <flatir/runtime/memory.h>

namespace flatir::runtime {

struct Launch {
  using Extents = std::array<std::int64_t, 3>;

  Extents grid{1, 1, 1};
  Extents block{1, 1, 1};
  std::optional<Extents> cluster;
  std::int64_t shared_bytes = 0;
  bool starts_early = false;
};

Result<> check_limits(const Launch& launch, const DeviceInfo& device);

/// A device address, in a form that holds for a later call too.
struct Relative {
  enum class Base : std::uint8_t { Zero, Argument, Block };

  Base base = Base::Zero;
  /// Of the call's argument, or of the block of its workspace.
  std::size_t number = 0;
  std::uint64_t offset = 0;
};

/// Where one call's bases lie.
struct Bases {
  std::span<const std::uint64_t> arguments;
  const Workspace& workspace;

  [[nodiscard]] CUdeviceptr resolve(Relative address) const;
};

/// A launch that has passed its checks.
struct ReadyLaunch {
  struct Mapped {
    Relative address;
    TensorMap map;
    ir::Var param;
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
