#pragma once

#include <flatir/sim/machine/cluster.h>

#include <optional>

namespace flatir::sim {

/// Returns `std::nullopt` if a lane can use the mbarrier at an address. Otherwise it faults, or
/// holds the active lanes until another block has initialised the barrier.
std::optional<Step> await_mbarrier(Warp& warp, u32 lane, Window window, u64 address);

/// The mbarrier that `await_mbarrier` has found.
MBarrier& mbarrier_at(Cluster& cluster, u64 address);

/// The same, for an operation on it by these lanes.
MBarrier& use_mbarrier(Warp& warp, LaneMask lanes, u64 address);

/// Queues an arrival that follows the work up to a ticket of one of the warp's queues.
void arrive_after(Warp& warp, MBarrier& barrier, u32 count, Work work);

}  // namespace flatir::sim
