#pragma once

#include <flatir/engine/program.h>

namespace flatir::engine {

/// Runs the case on a program, and gives all that it produced as bytes to compare.
using Evaluate = std::function<Result<std::string>(Program&)>;

struct Bisection {
  /// The first pass after which the result differs; empty if none does.
  std::string pass;
  /// Around that pass.
  ir::Module before;
  ir::Module after;
  /// If the changed result is a failure.
  std::optional<Diagnostic> failure;
};

/// Finds the first pass that changes a case's result.
///
/// The module after each pass is finished with only the passes that it cannot run without, and is
/// compared with the original finished in the same way. An essential pass is in every run, so a
/// mistake in it shows only against a reference.
Result<Bisection> bisect(const ir::Module& module, const RunOptions& options,
                         const Evaluate& evaluate);

}  // namespace flatir::engine
