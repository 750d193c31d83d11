#pragma once

// Internal: the work that one call gives the device.

#include <flatir/runtime/executable.h>
#include <flatir/runtime/launch/ready_launch.h>

namespace flatir::runtime {

class Staging;

/// The device work of one call, in a form that can be replayed.
struct RecordedLaunches {
  /// The size of each block of its workspace.
  std::vector<std::size_t> blocks;
  std::vector<ReadyLaunch> launches;
};

/// Puts each tensor where a kernel or host code needs it, and launches. The device's context is
/// current for as long as it lives.
class Launcher {
 public:
  /// `starts` says where each argument starts, if the call could be replayed; else it is empty.
  Launcher(LoadedImage& image, const CallOptions& options, std::span<const std::uint64_t> starts);

  /// Must be called before any other method.
  Result<> open();

  [[nodiscard]] const DeviceInfo& device() const { return image_.device(); }

  /// The arguments already fit the kernel's parameters.
  Result<> launch(const ir::Function& kernel, Launch launch, std::span<const Datum> arguments);
  /// Lets host code see what kernels have written to the memory of `tensor`.
  Result<> bring_to_host(ir::Var tensor, Memory& memory);

  /// The launches so far, or `std::nullopt` if replaying them would not repeat the whole call.
  std::optional<RecordedLaunches> take_recording();
  /// For a call that does something which a replay would leave out.
  void stop_recording() { recorded_.reset(); }
  Result<> replay(const RecordedLaunches& recording);

 private:
  /// Whether the memory is the caller's, and out of a kernel's reach.
  [[nodiscard]] bool needs_staging(const Memory& memory) const;
  /// Gives an allocation a block, and brings that up to date.
  Result<> bring_to_device(ir::Var param, const std::shared_ptr<Memory>& memory,
                           std::vector<ReadyLaunch::Store>& stores);
  Relative address_of(const TensorRef& tensor, const Staging& staging);
  Result<> stage_and_run(const ir::Function& kernel, std::span<const Datum> arguments,
                         ReadyLaunch& ready, Staging& staging);
  /// Queues the launch. It waits for the kernel if `waits` is set, or if the kernel has assertions
  /// to report or text to show.
  Result<> run(const ReadyLaunch& ready, bool waits);
  /// The failure of the assertion at `site`, or the driver's `outcome` if there is none.
  [[nodiscard]] Result<> explain(Result<> outcome, std::uint64_t site) const;

  LoadedImage& image_;
  const CallOptions& options_;
  CurrentContext current_;
  Stream stream_;
  Workspace workspace_;
  Bases bases_;
  /// Whether the stream has been waited for since the last launch.
  bool idle_ = false;
  std::optional<std::vector<ReadyLaunch>> recorded_{std::in_place};
};

}  // namespace flatir::runtime
