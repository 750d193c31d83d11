#pragma once

// Internal: which CUDA a GPU's driver can load the code of, and what to say when it cannot.

#include <flatir/runtime/device.h>

namespace flatir::engine {

inline constexpr int kOldestCudaMajor = 12;

/// Whether the driver is too old for the NVRTC that flatir was built with.
[[nodiscard]] bool needs_older_nvrtc(const runtime::DeviceInfo& card);

/// For such a driver, once an older NVRTC has failed for the reason given.
[[nodiscard]] Diagnostic no_nvrtc_for(const runtime::DeviceInfo& card, const Diagnostic& reason);

/// Fails if the module's image of that kind is too new for the driver. A cubin loads on any driver
/// of the same major version, but PTX only on one that is as new as its compiler.
Result<> check_driver(const runtime::DeviceInfo& card, const ir::Module& compiled,
                      ir::Image::Kind kind);

}  // namespace flatir::engine
