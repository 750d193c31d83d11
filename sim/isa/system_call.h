#pragma once

#include <flatir/sim/isa/decoder.h>

#include <span>
#include <string_view>
#include <vector>

namespace flatir::sim {

/// A function that a module only declares, and that the driver supplies.
struct SystemCall {
  std::string_view name;
  /// How many results and parameters it has together.
  std::size_t variables;
  /// Takes where those are in local memory, the results first.
  void (*decode)(Decoder& d, const std::vector<Address>& variables);
};

std::span<const SystemCall> system_calls();

}  // namespace flatir::sim
