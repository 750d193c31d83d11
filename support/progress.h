#pragma once

#include <cstdint>
#include <functional>
#include <string_view>

namespace flatir {

/// How far a run on the CPU has come.
struct RunProgress {
  /// The kernel that the simulator is running. It is empty in host code.
  std::string_view kernel;
  std::uint64_t blocks_done = 0;
  std::uint64_t blocks = 0;
  /// Set when what a kernel or host code has printed is about to be written.
  bool has_output = false;
};

/// Called many times a second on the thread that started the run, so it should be quick. Returning
/// false stops the run with an error. It must then return false until the run has ended.
using Watcher = std::function<bool(const RunProgress&)>;

}  // namespace flatir
