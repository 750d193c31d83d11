#pragma once

// Internal: maps what the simulator says of PTX back to the script.

#include <flatir/engine/program.h>
#include <flatir/ir/site.h>

namespace flatir::engine {

/// The launch during which something was found.
struct LaunchView {
  const ir::Function& kernel;
  std::span<const runtime::PlacedTensor> tensors;
};

/// `launch` is null for a call that the simulator refused outside any.
[[nodiscard]] Diagnostic explain(const sim::Finding& finding, const ir::Sites& sites,
                                 const LaunchView* launch);

/// Sums the counters of each line of the script.
[[nodiscard]] std::vector<LineStats> stats_by_line(std::span<const sim::LineCounts> counters,
                                                   const ir::Sites& sites);

}  // namespace flatir::engine
