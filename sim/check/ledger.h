#pragma once

#include <flatir/sim/check/order.h>
#include <flatir/sim/check/shadow.h>
#include <flatir/sim/machine/report.h>

#include <deque>
#include <vector>

namespace flatir::sim {

/// The bytes of a granule that one lane touched, or that neighbouring lanes did side by side.
struct Stretch {
  u16 bytes = 0;
  u8 first_lane = 0;
  u8 bytes_per_lane = kGranule;

  [[nodiscard]] u32 lane_at(u32 byte) const {
    return first_lane + (byte - static_cast<u32>(std::countr_zero(bytes))) / bytes_per_lane;
  }
};

/// The global memory that a finished cluster has touched.
struct Footprint {
  /// One execution of an instruction.
  struct Witness {
    u64 cluster = 0;
    u32 pc = 0;
    u16 warp = 0;
    Use use;
    /// What it knew of other clusters, and when they could first know of it.
    Horizon horizon;
    Horizon published;
  };
  struct Mark {
    u64 granule = 0;
    u32 witness = 0;
    Stretch stretch;
  };

  std::vector<Witness> witnesses;
  std::vector<Mark> marks;
};

/// Finds races between clusters. Each is checked alone first, which lets them run in parallel.
class Ledger {
 public:
  void add(const Footprint& footprint, Report& report);

 private:
  struct Entry {
    u32 next = 0;
    u32 witness = 0;
    Stretch stretch;
    Use use;
  };

  void remember(u32& head, const Entry& entry);
  void compare(const Entry& later, const Entry& earlier, u64 granule, Report& report) const;

  std::deque<Footprint::Witness> witnesses_;
  /// Linked lists, one for each granule. Entry 0 ends them.
  std::deque<Entry> entries_{1};
  Shadow<u32, 256> heads_;
};

}  // namespace flatir::sim
