#pragma once

// Internal: launches the kernels of one image.

#include <flatir/ir/site.h>
#include <flatir/runtime/device.h>
#include <flatir/runtime/executable.h>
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

/// A launch that has passed its checks, with each tensor's place relative to an argument of the
/// call.
struct ReadyLaunch {
  static constexpr std::size_t kMaxParameters = 32;

  struct Place {
    std::size_t argument;
    std::int64_t offset;
  };
  struct Mapped {
    Place place;
    TensorMap map;
    ir::Var param;
  };
  using Parameter = std::variant<std::vector<std::byte>, Place, Mapped>;

  /// A CUfunction.
  void* kernel;
  Launch launch;
  std::vector<Parameter> parameters;
};

class Launcher {
 public:
  static Result<std::unique_ptr<Launcher>> load(Device device, const ir::Module& module,
                                                const ir::Image& image);
  Launcher(const Launcher&) = delete;
  Launcher& operator=(const Launcher&) = delete;
  ~Launcher();

  [[nodiscard]] const DeviceInfo& device() const;

  /// The arguments already fit the kernel's parameters.
  Result<> launch(const ir::Function& kernel, Launch launch, std::span<const Datum> arguments,
                  const CallOptions& options) const;

  /// For a launch that has succeeded, in a call whose arguments start at `starts`. Nothing unless
  /// all its tensors lie in those.
  [[nodiscard]] std::optional<ReadyLaunch> record(const ir::Function& kernel, Launch launch,
                                                  std::span<const Datum> arguments,
                                                  std::span<const std::uint64_t> starts) const;
  Result<> replay(const ReadyLaunch& ready, std::span<const std::uint64_t> starts,
                  void* stream) const;

 private:
  struct State;
  explicit Launcher(std::unique_ptr<State> state);

  std::unique_ptr<State> state_;
};

}  // namespace flatir::runtime
