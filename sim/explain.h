#pragma once

// Internal: a finding as a diagnostic.

#include <flatir/sim/simulator.h>

#include <functional>

namespace flatir::sim {

/// Translates an access into the user's source lines and tensor elements.
struct Naming {
  std::function<Location(const Access&)> location;
  /// What lies at its address in global or shared memory, if that is known.
  std::function<std::optional<std::string>(const Access&)> element;
};

[[nodiscard]] Diagnostic explain(const Finding& finding, const Naming& naming);

}  // namespace flatir::sim
