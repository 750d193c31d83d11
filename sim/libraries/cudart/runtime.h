#pragma once

// libcudart is a client of libcuda like any other. The two number their errors, attributes and
// flags alike, and share their handles for streams and events.

#include <flatir/sim/driver/try_call.h>

#include <cuda.h>
#include <cuda_runtime_api.h>

namespace flatir::sim::exec {

/// Keeps a failure for `cudaGetLastError`.
cudaError_t remember(cudaError_t status);

/// Makes the primary context current, unless this thread has one.
CUresult enter_context();

/// Performs a call of the Runtime API. `body` takes nothing, and returns the driver's status.
template <class Body>
cudaError_t in_context(Body body) {
  const CUresult entered = enter_context();
  return remember(static_cast<cudaError_t>(entered != CUDA_SUCCESS ? entered : body()));
}

/// The same for one call of the driver, whose parameters differ at most in their types' names.
template <class... Parameters, class... Args>
cudaError_t as_driver(CUresult (*call)(Parameters...), Args... args) {
  // NOLINTNEXTLINE(google-readability-casting): pointers, addresses and enumerations all pass here.
  return in_context([&] { return call((Parameters)args...); });
}

/// The address and the size of a `__device__` variable, from its shadow on the host.
CUresult find_variable(const void* shadow, CUdeviceptr* address, std::size_t* bytes);

/// After a reset of the device, which has unloaded them.
void forget_modules();

}  // namespace flatir::sim::exec
