#pragma once

#include <flatir/engine/arguments.h>
#include <flatir/engine/bisect.h>
#include <flatir/golden/suite.h>

namespace flatir::golden {

/// Finds the first pass that changes what a call returns, or what it leaves in its tensors.
Result<engine::Bisection> bisect_call(const ir::Module& module, const ir::Function& function,
                                      const engine::Arguments& arguments,
                                      const engine::RunOptions& options);

/// The same for the first run of a case that some pass changes. The run's `arch` and `check` come
/// before those of `options`. `sources` receives the files that a diagnostic may quote.
Result<engine::Bisection> bisect_case(const CaseFiles& files, const engine::RunOptions& options,
                                      std::span<const std::string> include_dirs, Sources& sources);

}  // namespace flatir::golden
