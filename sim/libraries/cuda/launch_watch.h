#pragma once

#include <flatir/sim/libraries/cuda/reporter.h>
#include <flatir/support/ticker.h>

#include <filesystem>

namespace flatir::sim::exec {

/// Follows one launch. If that takes long, it reports the progress and stops it after Ctrl-C. A
/// program such as Python acts on that signal only once the launch has returned.
class LaunchWatch {
 public:
  LaunchWatch(Reporter& reporter, bool shows_progress)
      : reporter_(reporter), shows_progress_(shows_progress) {}

  /// As a `Watcher`.
  bool operator()(const RunProgress& progress);
  [[nodiscard]] bool has_stopped() const { return has_stopped_; }

 private:
  Reporter& reporter_;
  bool shows_progress_;
  bool has_stopped_ = false;
  Ticker ticker_{std::chrono::milliseconds(500)};
  std::filesystem::file_time_type start_ = std::filesystem::file_time_type::clock::now();
};

}  // namespace flatir::sim::exec
