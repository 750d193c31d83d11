#pragma once

// Starting a program with our libraries in the place of CUDA's, and listening to it.

#include <flatir/sim/libraries/session.h>

#include <functional>
#include <span>

namespace flatir::cli {

/// The statuses that a shell gives for a program that it cannot run.
inline constexpr int kCannotRun = 126;
inline constexpr int kNoSuchProgram = 127;

/// Runs the command to its end, and returns its status as `waitpid` gives it. `hear` gets the news
/// of all its processes, each of which waits meanwhile. Fails with Code::NotFound or Code::Launch
/// if the program is missing or cannot be run.
Result<int> run_child(std::span<const std::string> command, sim::exec::Settings settings,
                      const std::function<void(sim::exec::News&)>& hear);

}  // namespace flatir::cli
