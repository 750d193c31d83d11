#pragma once

// Internal: the rules of a launch, as functions in the IR. The interpreter runs them, and exported
// C holds them as code, so the two refuse the same calls in the same words. They are built when
// they are needed and never stored, so a module from any release gets today's rules.

#include <flatir/ir/module.h>

namespace flatir::ir {

/// `(grid x, y, z, block x, y, z, cluster x, y, z, shared bytes, the most that the device has)`
[[nodiscard]] const Function& launch_guard();

/// Checks what a function's attributes ask of its tensors' addresses. It takes the address and the
/// bytes of each tensor parameter. `std::nullopt` if they ask nothing.
[[nodiscard]] Result<std::optional<Function>> tensor_guard(const Function& function);

/// `(address)`, of the first element that a tensor map reaches.
[[nodiscard]] const Function& map_start_guard();

/// `(axis, extent, stride, bits of the stride's unit, bytes that the next axis spans)` gives the
/// stride in bytes that the driver is to get for that axis of a tensor map.
[[nodiscard]] const Function& map_stride_guard();

}  // namespace flatir::ir
