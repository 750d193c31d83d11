#pragma once

// What can be known of a kernel without a GPU. None of it is a speed.

#include <flatir/engine/program.h>

#include "candidate.h"

namespace flatir::bench {

/// What the assembler makes of a module's kernels: the most that any takes.
struct Assembly {
  ir::Arch arch;
  int registers = 0;
  int stack_bytes = 0;
  int spilled_bytes = 0;
  std::int64_t shared_bytes = 0;
  /// Its warnings of lost performance, such as wgmma being serialised or setmaxnreg ignored.
  std::vector<std::string> warnings;
};

Result<Assembly> assemble(const ir::Module& module);

struct Inspection {
  Assembly assembly;
  sim::Counts counts;
  /// The simulator's.
  std::vector<Diagnostic> warnings;

  [[nodiscard]] std::string text() const;
};

/// Runs on the simulator with its checks. A wrong result or a finding is an error.
Result<Inspection> inspect(const Candidate& candidate, Shape shape);

}  // namespace flatir::bench
