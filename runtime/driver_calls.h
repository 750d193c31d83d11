#pragma once

// Internal: the Driver API with errors as values.

#include <flatir/runtime/device.h>
#include <flatir/support/driver.h>

namespace flatir::runtime {

struct Device::State {
  const Driver* driver = nullptr;
  CUdevice device = 0;
  CUcontext context = nullptr;
  DeviceInfo info;

  State() = default;
  State(const State&) = delete;
  State& operator=(const State&) = delete;
  ~State();
};

/// `action` completes "cannot ...".
Result<> check_call(const Driver& driver, CUresult result, std::string_view action);

/// Adds what follows from a kernel's fault on a card.
[[nodiscard]] Diagnostic with_lost_context(Diagnostic failure);

template <auto Entry, class... Args>
Result<> call(const Driver& driver, std::string_view action, Args... args) {
  return check_call(driver, (driver.*Entry)(driver.context, args...), action);
}

/// Makes a context current until the end of the scope. If that fails, so does the next call.
class CurrentContext {
 public:
  CurrentContext(const Driver& driver, CUcontext context)
      : driver_(driver), pushed_(driver.context_push(driver.context, context) == CUDA_SUCCESS) {}
  CurrentContext(const CurrentContext&) = delete;
  CurrentContext& operator=(const CurrentContext&) = delete;
  ~CurrentContext() {
    CUcontext popped = nullptr;
    if (pushed_) driver_.context_pop(driver_.context, &popped);
  }

 private:
  const Driver& driver_;
  bool pushed_;
};

/// Lets this thread allocate and free until the end of the scope, even while a stream is being
/// captured. CUDA forbids that by default, because a graph does not repeat such calls.
class RelaxedCapture {
 public:
  explicit RelaxedCapture(const Driver& driver) : driver_(driver) { exchange(); }
  RelaxedCapture(const RelaxedCapture&) = delete;
  RelaxedCapture& operator=(const RelaxedCapture&) = delete;
  ~RelaxedCapture() { exchange(); }

 private:
  void exchange() { driver_.exchange_capture_mode(driver_.context, &other_); }

  const Driver& driver_;
  CUstreamCaptureMode other_ = CU_STREAM_CAPTURE_MODE_RELAXED;
};

}  // namespace flatir::runtime
