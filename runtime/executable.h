#pragma once

#include <flatir/ir/layout.h>
#include <flatir/ir/module.h>
#include <flatir/runtime/device.h>
#include <flatir/runtime/tensor_map.h>
#include <flatir/support/progress.h>

#include <dlpack/dlpack.h>

#include <functional>
#include <variant>

namespace flatir::runtime {

/// A number is converted to its parameter's type, if that loses nothing but a float's last digits.
/// A tensor is on the CPU, in managed memory, or on the device for kernels alone to touch.
using Argument = std::variant<ir::Value, DLTensor, MappedTensor>;

/// Where a launch's tensor lay on the device.
struct PlacedTensor {
  /// The tensor, or a tensor map of it.
  ir::Var param;
  std::uint64_t address;
  std::int64_t bytes;
  ir::DType dtype;
  std::vector<std::int64_t> shape;
  /// Row-major when absent.
  std::optional<ir::Layout> layout;
};

struct CallOptions {
  /// The CUstream for all launches and copies, which may be being captured. A launch on device
  /// tensors stays queued on it, unless its kernel has assertions.
  void* stream = nullptr;
  /// How many statements the host may execute; 0 for any number.
  std::uint64_t max_host_steps = 0;
  /// Called after each launch has ended, whether or not it succeeded. While it is set, a failed
  /// assertion always traps and no device memory is reused, so that faults show where they happen.
  std::function<void(const ir::Function& kernel, std::span<const PlacedTensor>)> after_launch;
  /// The positions of the arguments that must not be written. Code that may write one is refused.
  std::span<const std::size_t> read_only;
  /// Follows host code, and may stop it.
  Watcher watcher{};
};

/// A module that is ready to call. Host functions run in an interpreter that reports every fault.
class Executable {
 public:
  /// For a module that launches no kernel.
  static Result<Executable> load(ir::Module module,
                                 const ir::Registry& operators = ir::Registry::builtin());
  /// For a compiled module, with the one of its images that the device can run.
  static Result<Executable> load(ir::Module module, Device device, const ir::Image& image,
                                 const ir::Registry& operators = ir::Registry::builtin());

  [[nodiscard]] const ir::Module& module() const;
  /// The function that is exported under this `global_symbol`.
  [[nodiscard]] Result<ir::Function> find(std::string_view symbol) const;
  /// Checks the arguments and runs. Gives each number of the returned value.
  Result<std::vector<ir::Value>> call(std::string_view symbol, std::span<const Argument> arguments,
                                      const CallOptions& options = {}) const;

 private:
  struct State;
  explicit Executable(std::shared_ptr<const State> state) : state_(std::move(state)) {}

  std::shared_ptr<const State> state_;
};

/// The shape of each parameter, from the given arguments and symbols; empty for a number. Fails if
/// they disagree, or if a missing tensor's shape depends on something that none of them binds.
Result<std::vector<std::vector<std::int64_t>>> infer_shapes(
    const ir::Function& function, std::span<const std::optional<Argument>> arguments,
    std::span<const std::pair<ir::Var, ir::Value>> symbols = {});

}  // namespace flatir::runtime
