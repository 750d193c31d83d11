#include "turns.h"

#include <flatir/support/ticker.h>

#include <unistd.h>

#include "core.h"

namespace flatir::python {
namespace {

constexpr std::chrono::milliseconds kPeriod{100};

}  // namespace

class Turns::Signals {
 public:
  /// Runs the handlers now and then. False once one has raised an exception.
  bool handle() {
    // Only the main thread runs handlers, so the others need not wait for the GIL.
    if (!raised && ticker_.tick() && ::gettid() == ::getpid()) {
      const nb::gil_scoped_acquire locked;
      if (PyErr_CheckSignals() != 0) raised = std::make_exception_ptr(nb::python_error());
    }
    return !raised;
  }

  std::exception_ptr raised;

 private:
  Ticker ticker_{kPeriod};
};

Watcher Turns::watcher() {
  return [this](const RunProgress&) { return signals_->handle(); };
}

void Turns::take(const std::function<void()>& call) {
  if (thread_ == std::this_thread::get_id()) {
    or_raise<std::monostate>(
        error(Code::Usage, "a signal handler cannot call the module that it has interrupted"));
  }
  Signals signals;
  {
    const nb::gil_scoped_release unlocked;
    std::unique_lock turn(running_, std::defer_lock);
    while (!turn && signals.handle()) std::ignore = turn.try_lock_for(kPeriod);
    if (turn) {
      const auto leave = [](Turns* self) { self->thread_ = std::thread::id(); };
      const std::unique_ptr<Turns, decltype(leave)> at_exit(this);
      thread_ = std::this_thread::get_id();
      signals_ = &signals;
      call();
    }
  }
  if (signals.raised) std::rethrow_exception(signals.raised);
}

}  // namespace flatir::python
