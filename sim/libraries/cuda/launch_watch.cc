#include <flatir/sim/explain.h>
#include <flatir/sim/libraries/cuda/launch_watch.h>

#include <cstdlib>

namespace flatir::sim::exec {

bool LaunchWatch::operator()(const RunProgress& progress) {
  if (has_stopped_ || !ticker_.tick()) return !has_stopped_;
  if (shows_progress_) reporter_.show_status(progress_text(progress));
  if (const char* folder = std::getenv(kSessionVariable)) {
    // A missing file has the earliest time.
    std::error_code missing;
    has_stopped_ =
        std::filesystem::last_write_time(folder + std::string(kInterruptFile), missing) >= start_;
  }
  return !has_stopped_;
}

}  // namespace flatir::sim::exec
