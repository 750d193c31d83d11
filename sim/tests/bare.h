#pragma once

#include <flatir/sim/machine/launch.h>
#include <flatir/sim/tests/harness.h>

namespace flatir::sim {

/// Runs the kernel `k(u32* words, int number)` on the machine itself, for what only a driver sees.
struct BareLaunch {
  std::string ptx;
  u32 threads = 1;
  int number = 0;
  u32 blocks = 1;
  Options options{.check = true};
  std::vector<u32> words = std::vector<u32>(256);

  LaunchResult run();
};

/// The findings in full.
std::string text_of(const LaunchResult& result);

}  // namespace flatir::sim
