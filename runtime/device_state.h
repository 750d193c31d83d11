#pragma once

// Internal: the driver's handles behind a `Device`.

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

}  // namespace flatir::runtime
