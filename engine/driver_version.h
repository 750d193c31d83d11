#pragma once

// Internal: whether a GPU's driver is new enough for our code, and the errors when it is not.

#include <flatir/runtime/device.h>

namespace flatir::engine {

inline constexpr int kOldestCudaMajor = 12;

/// Whether the driver is too old for the NVRTC that flatir was built with.
[[nodiscard]] bool needs_older_nvrtc(const runtime::DeviceInfo& card);

/// The error for such a driver when no older NVRTC can be used either.
[[nodiscard]] Diagnostic no_nvrtc_for(const runtime::DeviceInfo& card, const Diagnostic& reason);

/// Fails if the module's image of that kind is too new for the driver. A cubin loads on any driver
/// of the same major version, but PTX only on one that is as new as its compiler.
Result<> check_driver(const runtime::DeviceInfo& card, const ir::Module& compiled,
                      ir::Image::Kind kind);
/// The same, for the image of that kind which was compiled together with this PTX.
Result<> check_driver(const runtime::DeviceInfo& card, std::string_view ptx, ir::Image::Kind kind);

}  // namespace flatir::engine
