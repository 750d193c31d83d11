#pragma once

#include <flatir/sim/machine/lanes.h>
#include <flatir/sim/simulator.h>

namespace flatir::sim {

// Every location is known by its generic address. The top 24 bits pick a slot: one for each state
// space, and then one for each global allocation.
inline constexpr u32 kSlotShift = 40;
inline constexpr u64 kSharedBase = u64{1} << kSlotShift;
inline constexpr u64 kLocalBase = u64{2} << kSlotShift;
inline constexpr u64 kParameterBase = u64{3} << kSlotShift;
/// Kernels cannot address tensor memory this way; only findings do.
inline constexpr u64 kTensorBase = u64{4} << kSlotShift;
/// Functions have addresses from here, with no memory behind them.
inline constexpr u64 kCodeBase = u64{5} << kSlotShift;
/// Device memory starts above every address of the host, so a pointer shows whose it is.
inline constexpr u64 kFirstGlobalSlot = 256;

/// As on a card, a shared address has its block's rank in the cluster from this bit up.
inline constexpr u32 kRankShift = 24;
/// The start of shared memory belongs to the system.
inline constexpr u32 kReservedSharedBytes = 1024;
/// The part of that in which cooperative groups synchronise tiles wider than a warp. It lies away
/// from both ends, so that neither a null pointer nor a small negative index reaches it.
inline constexpr u32 kGroupScratch = 256;
inline constexpr u32 kGroupScratchBytes = 288;

constexpr Space space_of(u64 address) {
  switch (address >> kSlotShift << kSlotShift) {
    case kSharedBase: return Space::Shared;
    case kLocalBase: return Space::Local;
    case kParameterBase: return Space::Parameter;
    case kTensorBase: return Space::Tensor;
    default: return Space::Global;
  }
}

/// For the spaces that threads share.
constexpr std::string_view name_of(Space space) {
  return space == Space::Shared ? "shared" : space == Space::Tensor ? "tensor" : "global";
}

constexpr u32 rank_of(u64 address) {
  return bit_field(address, kRankShift, kSlotShift - kRankShift);
}
constexpr u32 offset_of(u64 address) { return bit_field(address, 0, kRankShift); }
constexpr u64 shared_address(u32 rank, u32 offset) {
  return kSharedBase + (u64{rank} << kRankShift) + offset;
}
constexpr u64 tensor_address(u32 rank, u32 lane, u32 column) {
  return kTensorBase + (u64{rank} << kRankShift) + (lane << 16) + column;
}

/// The state space that an instruction names.
enum class Window : u8 { Generic, Global, Shared, SharedCluster, Local, Parameter };

constexpr u64 base_of(Window window) {
  switch (window) {
    case Window::Generic:
    case Window::Global: return 0;
    case Window::Shared:
    case Window::SharedCluster: return kSharedBase;
    case Window::Local: return kLocalBase;
    case Window::Parameter: return kParameterBase;
  }
  return 0;
}

/// XORs the 16-byte chunk's index with the 128-byte row's, within `span` bytes. A span of 16 is no
/// swizzle. The hardware does this to the address, not to the offset in a tile.
constexpr u32 swizzle(u32 offset, u32 span) { return offset ^ (offset >> 3 & (span - 16)); }

}  // namespace flatir::sim
