#pragma once

// A driver is told nothing of a kernel's arguments but their bytes. Device addresses are far from
// all ordinary numbers, so the pointers among those bytes can be told, and named in a finding.

#include <flatir/sim/driver/calls.h>

#include <span>

namespace flatir::sim::exec {

struct FoundPointer {
  /// Where it lies among the bytes.
  u64 offset = 0;
  u64 address = 0;
  const Allocation* allocation = nullptr;
};

/// The aligned words that point into an allocation, or just past it.
[[nodiscard]] std::vector<FoundPointer> pointers_among(std::span<const std::byte> bytes,
                                                       const GlobalMemory& memory);

[[nodiscard]] std::span<const std::byte> argument_of(const Launch& launch, std::size_t index);

/// On the user's lines, and with the argument that each address belongs to. `launch` is
/// null for a finding outside any launch.
[[nodiscard]] Diagnostic explain(const Finding& finding, const Device& device,
                                 const AcceptedLaunch* launch);

}  // namespace flatir::sim::exec
