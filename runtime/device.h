#pragma once

#include <flatir/ir/module.h>
#include <flatir/support/result.h>

#include <array>
#include <memory>

namespace flatir {
struct Driver;
}

namespace flatir::runtime {

/// The table that libcuda fills. The library is looked for once, on first use.
Result<const Driver*> cuda_driver();

/// Whether the error says that a kernel has trapped or faulted on a card, which this process can
/// then no longer use.
[[nodiscard]] bool lost_context(const Diagnostic& failure);

struct DeviceInfo {
  std::string name;
  int major = 0;
  int minor = 0;
  /// Whether it shares the host's memory, so that tensors need no copying.
  bool integrated = false;
  std::array<int, 3> max_grid{};
  std::array<int, 3> max_block{};
  int max_threads = 0;
  int max_shared_bytes = 0;
  int sm_count = 0;
  /// As CUDA counts its GPUs, and as DLPack's `device_id` does.
  int ordinal = 0;
  /// Whether kernels can use managed memory in place.
  bool managed_memory = false;
  /// The newest CUDA that the driver knows, such as 12080 for 12.8.
  int cuda_version = 0;

  [[nodiscard]] bool runs(ir::Arch arch) const;
  /// False where it needs the PTX, for its driver to assemble.
  [[nodiscard]] bool runs_cubin(ir::Arch arch) const;
  /// Of the targets that it runs, the one that reaches most of its features and shared memory.
  [[nodiscard]] std::optional<ir::Arch> own_arch() const;
};

/// One GPU, real or simulated, with its primary context retained. Copies share it.
class Device {
 public:
  /// The table must outlive the device, and whatever is loaded onto it.
  static Result<Device> open(const Driver& driver, int ordinal = 0);

  [[nodiscard]] const DeviceInfo& info() const;

 private:
  friend class LoadedImage;
  struct State;
  explicit Device(std::shared_ptr<const State> state) : state_(std::move(state)) {}

  std::shared_ptr<const State> state_;
};

}  // namespace flatir::runtime
