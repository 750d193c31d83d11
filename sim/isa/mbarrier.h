#pragma once

#include <flatir/sim/check/cell.h>
#include <flatir/sim/check/order.h>
#include <flatir/sim/machine/cluster.h>

#include <functional>
#include <optional>

namespace flatir::sim {

/// Returns `std::nullopt` if a lane can use the mbarrier at an address. Otherwise it faults, or
/// holds the active lanes until another block has initialised the barrier.
std::optional<Step> await_mbarrier(Warp& warp, u32 lane, Window window, u64 address);

/// The mbarrier that `await_mbarrier` has found, for an operation on it by these lanes.
MBarrier& use_mbarrier(Warp& warp, LaneMask lanes, u64 address);

/// An asynchronous write by the active lane, which reports its bytes to an mbarrier.
struct Delivery {
  u64 barrier = 0;
  /// The shared memory that it writes, and how.
  u64 address = 0;
  u32 bytes = 0;
  Use use;
  /// What the mbarrier counts, which leaves out padding.
  u32 counted_bytes = bytes;
};

/// Queues `write`, and then the report. Returns the stamp of the work, if there is a checker.
Stamp deliver(Warp& warp, const Delivery& delivery, std::function<void()> write);

/// Queues an arrival that follows the work up to a ticket of one of the warp's queues.
/// `raises_count` makes the phase wait for it beside the arrivals that it expects.
void arrive_after(Warp& warp, MBarrier& barrier, u32 count, Work work, bool raises_count = false);

}  // namespace flatir::sim
