#pragma once

// Finds the PTX in what a program gives the driver: PTX itself, a fatbin, or a cubin that was built
// with line information.

#include <flatir/support/result.h>

#include <string>
#include <string_view>

namespace flatir::sim::exec {

/// The driver's interface gives an image no size, so its own header is believed.
[[nodiscard]] std::string_view image_at(const void* start);

struct ChosenPtx {
  std::string text;
  /// The capability of machine code that a card would run instead, because it is for a newer
  /// target than the PTX is. Otherwise 0.
  int passed_over = 0;
};

/// The PTX for the newest target that a card of this capability runs. No byte is trusted.
Result<ChosenPtx> ptx_in(std::string_view image, int capability);

}  // namespace flatir::sim::exec
