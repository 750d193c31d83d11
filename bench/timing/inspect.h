#pragma once

// What can be known of a kernel without a GPU. None of it is a speed.

#include <flatir/engine/program.h>

#include "workload.h"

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

/// For the oldest target that will do.
Result<Assembly> assemble(const ir::Module& module);

/// Runs on the simulator without its checks, which add instructions. A wrong result is an error.
Result<sim::Counts> count_and_check(const ir::Module& module, const Workload& workload);

struct Inspection {
  Assembly assembly;
  sim::Counts counts;
  /// The simulator's.
  std::vector<Diagnostic> warnings;
  /// False if the result has no reference.
  bool is_checked = false;

  [[nodiscard]] std::string text() const;
};

/// Runs on the simulator with its checks. A wrong result or a finding is an error.
Result<Inspection> inspect(Task task, const ir::Module& module, const Values& shape);

}  // namespace flatir::bench
