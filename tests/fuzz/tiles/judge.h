#pragma once

#include <flatir/support/result.h>
#include <flatir/tests/fuzz/tiles/program.h>

namespace flatir::fuzz::tiles {

struct Verdict {
  enum class Kind : std::uint8_t {
    /// A right program gave the model's values, and no finding.
    Agreed,
    /// A broken one was refused while compiling, or found while running.
    Refused,
    Found,
    Discarded,
    Failed,
  };

  Kind kind;
  /// Why it failed or was discarded, in words that others of the same cause share.
  std::string cause;
  std::string details;
};

/// Compiles the program, and runs it on the simulator.
Result<Verdict> judge(const Program& program);

/// Writes kernel.py and its inputs into a folder, and the model's results as NAME.expected.npy.
Result<> save(const Program& program, const std::string& folder);

/// The script, and in a last comment the command that runs it from a saved folder.
[[nodiscard]] std::string runnable_script(const Program& program);

}  // namespace flatir::fuzz::tiles
