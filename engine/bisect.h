#pragma once

#include <flatir/engine/program.h>

namespace flatir::engine {

/// Runs the case on a program, and gives all that it produced as bytes to compare.
using Evaluate = std::function<Result<std::string>(Program&)>;

struct Bisection {
  /// The first pass after which the result differs; empty if none does.
  std::string pass;
  /// The module before and after that pass.
  ir::Module before;
  ir::Module after;
  /// Set if the changed result is a failure.
  std::optional<Diagnostic> failure;
};

/// Finds the first pass that changes a case's result.
///
/// After each pass, the module is finished with only the passes that it needs in order to run. Its
/// result is compared with that of the original, finished in the same way. Those essential passes
/// are part of every run, so only a reference can show a mistake in one of them.
Result<Bisection> bisect(const ir::Module& module, const RunOptions& options,
                         const Evaluate& evaluate);

}  // namespace flatir::engine
