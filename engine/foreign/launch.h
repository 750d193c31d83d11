#pragma once

// Internal: runs a kernel from any compiler, and explains what the simulator finds in it.

#include <flatir/engine/foreign/arguments.h>
#include <flatir/engine/program.h>

namespace flatir::engine {

struct ForeignLaunch {
  sim::PtxLaunch ptx;
  /// One for each of `ptx.buffers`.
  std::vector<Buffer> buffers;
  /// The line to show for an access.
  std::function<Location(const sim::Access&)> locate;
  /// Whether those are lines of the PTX, so that notes should say what they were compiled from.
  bool shows_ptx = true;
};

/// Whether a note of a finding only says where a line of PTX came from.
[[nodiscard]] bool names_an_origin(std::string_view note);

struct Simulated {
  Outcome outcome;
  /// Whether the first schedule ran to its end, which it does despite the checker's findings.
  bool finished = false;
};

/// `seeds` is as in `RunOptions`. It fails if the launch does, and no finding says why.
Result<Simulated> simulate(const ForeignLaunch& launch, const sim::DeviceModel& model,
                           sim::Options options, std::uint32_t seeds,
                           const AfterSchedule& after_schedule = {});

}  // namespace flatir::engine
