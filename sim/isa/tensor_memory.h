#pragma once

#include <flatir/sim/isa/decoder.h>

#include <optional>

// The tcgen05 instructions that manage tensor memory and move registers to and from it.
namespace flatir::sim {

struct TensorPlace {
  u32 lane = 0;
  u32 column = 0;
};

/// Splits a tensor-memory address. Faults the cluster and gives nothing unless `block` has
/// allocated that many columns there.
std::optional<TensorPlace> locate_tensor(Warp& warp, const Block& block, u32 address, u32 columns);

/// The `[address]` operand of a tcgen05 instruction.
struct TensorAddress {
  explicit TensorAddress(Decoder& decoder) : operand(decoder.address(Window::Generic)) {}
  [[nodiscard]] u32 of(const Warp& warp) const {
    return static_cast<u32>(operand.of(warp, first_lane(warp.active)));
  }

  Address operand;
};

/// 1 or 2, which must be the same throughout a kernel.
u32 decode_cta_group(Decoder& decoder);

void decode_tensor_allocation(Decoder& decoder, std::string_view operation);
void decode_tensor_transfer(Decoder& decoder, bool stores);

}  // namespace flatir::sim
