#pragma once

#include <flatir/sim/driver/device.h>

namespace flatir::sim::exec {

/// Finds the host's races with the device. The pages of pinned and managed memory that unfinished
/// work uses are protected, so the host faults if it comes too early. The first access to a page is
/// compared with that work, and then the page is left open.
class HostGuard {
 public:
  /// Brings the protection up to date with the device's timeline.
  void update(const Device& device);

  /// Leaves this work out until the next such call, for a host function that runs behind it.
  void excuse(Progress ended) {
    excused_ = std::move(ended);
    changes_seen_.reset();
  }

  /// For an access that has faulted. Returns false if the guard did not cause that.
  bool admit(Device& device, u64 address);

 private:
  /// The allocations that have protected pages, or had.
  std::vector<u64> guarded_;
  Progress excused_;
  std::optional<u64> changes_seen_;
};

}  // namespace flatir::sim::exec
