#pragma once

// Internal: what a run calls, loaded onto a device.

#include <flatir/engine/arguments.h>
#include <flatir/engine/program.h>

#include <memory>

namespace flatir::golden {

/// A function of a script, or the kernel of a `.cu` or `.ptx` file with its launch.
class Callee {
 public:
  virtual ~Callee() = default;

  /// As `engine::Program` has them.
  [[nodiscard]] virtual const std::string& device() const = 0;
  [[nodiscard]] virtual std::optional<ir::Arch> card() const = 0;
  [[nodiscard]] virtual bool has_kernel() const = 0;

  virtual Result<engine::Outcome> run(engine::Arguments& arguments,
                                      const engine::AfterSchedule& after_schedule) = 0;
  /// What each kernel takes on a card, when it is called with these arguments.
  virtual Result<std::vector<engine::KernelResources>> resources(engine::Arguments& arguments) = 0;
  /// The same compiled code on another device.
  [[nodiscard]] virtual Result<std::unique_ptr<Callee>> reload(
      const engine::RunOptions& options) const = 0;
};

Result<std::unique_ptr<Callee>> load_function(const ir::Module& module,
                                              const ir::Function& function,
                                              const engine::RunOptions& options);

}  // namespace flatir::golden
