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

}  // namespace flatir::runtime
