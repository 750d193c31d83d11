#pragma once

#include <flatir/sim/machine/lanes.h>

#include <functional>
#include <vector>

namespace flatir::sim {

/// Each warp has one queue for each kind of asynchronous work that is awaited in order.
enum class Work : u8 {
  Copy,       // cp.async
  BulkRead,   // a bulk store, until it has read shared memory
  BulkWrite,  // the same store, until it has written
  Wgmma,
  TensorMma,
  TensorLoad,
  TensorStore,
};
inline constexpr u32 kKindsOfWork = 7;

/// A position in a queue, counted from 1.
using Ticket = u32;

/// Work that has been issued, and is put off until something depends on it.
class Queue {
 public:
  struct Group {
    LaneMask lanes;
    Ticket last;
  };

  Ticket push(std::function<void()> work);
  /// Does the work up to a ticket, unless it is done already.
  void perform_through(Ticket ticket);

  /// Closes a group for these lanes. Each lane counts its own groups.
  void commit(LaneMask lanes) { groups_.push_back({lanes, issued_}); }
  /// Completes all but the lanes' latest groups, and returns how far that takes each lane.
  std::vector<Group> wait(LaneMask lanes, u64 groups_left);
  std::vector<Group> wait_for_all();

  [[nodiscard]] Ticket issued() const { return issued_; }
  [[nodiscard]] Ticket performed() const { return performed_; }
  /// The last ticket that the program has waited for.
  [[nodiscard]] Ticket awaited() const { return awaited_; }
  [[nodiscard]] bool is_fresh() const { return issued_ == 0 && groups_.empty(); }

 private:
  /// The work after `performed_`.
  std::vector<std::function<void()>> work_;
  std::vector<Group> groups_;
  Ticket issued_ = 0;
  Ticket performed_ = 0;
  Ticket awaited_ = 0;
};

}  // namespace flatir::sim
