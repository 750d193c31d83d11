#pragma once

// Internal: the Driver API with errors as values.

#include <flatir/support/driver.h>
#include <flatir/support/result.h>

namespace flatir::runtime {

/// `action` completes "cannot ...".
Result<> check_call(const Driver& driver, CUresult result, std::string_view action);

inline constexpr std::string_view kLostContext =
    "a kernel has trapped or faulted, so the GPU's context is lost to every library in this "
    "process";

/// Adds the note `kLostContext`, and what the user can do about it.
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
