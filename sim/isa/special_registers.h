#pragma once

#include <flatir/sim/machine/kernel.h>

#include <functional>
#include <optional>
#include <string_view>

namespace flatir::sim {

/// A special register whose value is known when a warp starts. Clocks are not among them.
struct SpecialRegister {
  /// Of the low 32 bits. Any others are zero.
  std::function<u32(const Warp&, u32 lane)> value;
  /// As for a `Preset`.
  bool per_cluster = false;
  u32 rows = 1;
  /// Whether it holds the address of `kGroupScratch`.
  bool opens_scratch = false;
};

/// For a name such as "%tid.x", if that is modelled.
std::optional<SpecialRegister> special_register(std::string_view name);

}  // namespace flatir::sim
