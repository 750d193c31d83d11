#pragma once

#include <flatir/passes/pass.h>
#include <flatir/tests/fuzz/generator.h>

namespace flatir::fuzz {

struct Campaign {
  /// On the host: every pass, printing and parsing, and saving and loading. As a kernel: the
  /// standard pipeline, NVRTC and the simulator. The judge is the interpreter on the original.
  Form form = Form::HostLoop;
  std::uint64_t first_seed = 0;
  /// How many programs must be compared, not counting those that are discarded.
  int programs = 0;
  /// For the host; by default all that can change such a program.
  std::vector<passes::Pass> passes;
};

struct Report {
  int compared = 0;
  /// Programs that fault or fail an assertion as they are written.
  int discarded = 0;
  /// The first disagreement, with its seed and its program, shrunk. It ends the campaign.
  std::optional<std::string> failure;
};

[[nodiscard]] Report run(Campaign campaign);

}  // namespace flatir::fuzz
