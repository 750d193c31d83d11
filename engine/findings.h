#pragma once

// Internal: maps what the simulator says of PTX back to the script.

#include <flatir/engine/program.h>
#include <flatir/ir/storage/site.h>

#include <functional>

namespace flatir::engine {

/// Translates an access into the user's source lines and tensor elements.
struct Naming {
  std::function<Location(const sim::Access&)> location;
  /// What lies at its address in global or shared memory, if that is known.
  std::function<std::optional<std::string>(const sim::Access&)> element;
};

[[nodiscard]] Diagnostic explain(const sim::Finding& finding, const Naming& naming);

/// "A[3, 17]", for a row-major position.
[[nodiscard]] std::string element_name(std::string_view tensor, std::span<const std::int64_t> shape,
                                       std::int64_t position);

/// The launch during which something was found.
struct LaunchView {
  const ir::Function& kernel;
  std::span<const runtime::PlacedTensor> tensors;
};

/// `launch` is null if the simulator refused a driver call outside any launch.
[[nodiscard]] Diagnostic explain(const sim::Finding& finding, const ir::Sites& sites,
                                 const LaunchView* launch);

/// Sums the counters of each line of the script.
[[nodiscard]] std::vector<LineStats> stats_by_line(std::span<const sim::LineCounts> counters,
                                                   const ir::Sites& sites);

}  // namespace flatir::engine
