#pragma once

#include <flatir/support/progress.h>

#include <atomic>
#include <mutex>
#include <thread>

namespace flatir::python {

/// Lets the calls to one program run one at a time, without the GIL. Python's signal handlers still
/// run, and an exception from one, such as KeyboardInterrupt, stops the call.
class Turns {
 public:
  /// For the program, which is stopped through it.
  [[nodiscard]] Watcher watcher();
  /// Waits for a turn and makes the call, or throws what a handler raised. The GIL is held.
  void take(const std::function<void()>& call);

 private:
  class Signals;

  std::timed_mutex running_;
  /// The thread of the call that is running, and its signals.
  std::atomic<std::thread::id> thread_;
  Signals* signals_ = nullptr;
};

}  // namespace flatir::python
