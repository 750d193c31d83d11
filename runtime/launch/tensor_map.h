#pragma once

// Internal: checks that TMA can copy a tensor, and describes it to the driver.

#include <flatir/runtime/driver/tensor_map.h>
#include <flatir/runtime/host/memory.h>

namespace flatir::runtime {

/// `address` is the tensor's on the device, and errors name `param`. `std::nullopt` for an empty
/// tensor, which the kernel must not copy.
Result<std::optional<TiledTensor>> describe_map(const TensorMap& map, CUdeviceptr address,
                                                ir::Var param);

}  // namespace flatir::runtime
