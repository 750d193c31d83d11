#pragma once

#include <flatir/ir/module.h>

#include <chrono>
#include <functional>
#include <map>

namespace flatir::passes {

class Lowerings;

/// All that a pass may depend on, beside its module.
struct Context {
  const ir::Registry* operators = &ir::Registry::builtin();
  ir::Arch arch = ir::Arch::Sm80;
  /// Shape symbols and scalar parameters by name, for `specialize`.
  std::map<std::string, ir::Value, std::less<>> values;
  /// Of tile operations. Null stands for the built-in ones.
  const Lowerings* lowerings = nullptr;
};

using ModuleRewrite = std::function<Result<ir::Module>(const ir::Module&, const Context&)>;
using FunctionRewrite = std::function<Result<ir::Function>(const ir::Function&, const Context&)>;

/// A pure function from a module to a module.
struct Pass {
  std::string name;
  std::string summary;
  ModuleRewrite run;
  /// Whether a module may be unable to run without it. Bisecting leaves out the others.
  bool essential = false;
};

/// Rewrites each function on its own.
[[nodiscard]] ModuleRewrite each_function(FunctionRewrite rewrite);
/// Rewrites kernels and the functions that they call, and leaves host functions as they are.
[[nodiscard]] ModuleRewrite each_device_function(FunctionRewrite rewrite);

/// Every built-in pass, as it applies to any function.
[[nodiscard]] std::span<const Pass> builtin_passes();
Result<Pass> find_pass(std::string_view name);

/// What one pass did.
struct Step {
  const Pass& pass;
  const ir::Module& before;
  const ir::Module& after;
  std::chrono::nanoseconds time;
};

/// Returning an error stops the pipeline.
using Observer = std::function<Result<>(const Step&)>;

struct Pipeline {
  std::vector<Pass> passes;

  /// From any module to host functions and the device functions that the code generator takes.
  /// With `check_bounds`, device code checks bounds and each other rule that cannot be proved.
  [[nodiscard]] static Pipeline standard(bool check_bounds = false);

  /// Puts a pass before the first one of that name.
  Result<> insert_before(std::string_view name, Pass pass);

  /// Verifies the module first and after each pass. A pass that breaks it is named.
  Result<ir::Module> run(ir::Module module, const Context& context,
                         const Observer& observer = {}) const;
};

}  // namespace flatir::passes
