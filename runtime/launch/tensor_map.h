#pragma once

// Internal: checks that TMA can copy a tensor, and describes it to the driver.

#include <flatir/runtime/driver/calls.h>
#include <flatir/runtime/host/memory.h>

namespace flatir::runtime {

/// The type that TMA takes such elements for. Only reductions depend on more than their width.
[[nodiscard]] std::string map_type_of(ir::DType dtype);

/// `address` is the tensor's on the device, and errors name `param`. The driver refuses an empty
/// tensor, so its map is left blank, and the kernel must not copy by it.
Result<CUtensorMap> encode(const Driver& driver, const TensorMap& map, CUdeviceptr address,
                           ir::Var param);

}  // namespace flatir::runtime
