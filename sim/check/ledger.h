#pragma once

#include <flatir/sim/check/order.h>
#include <flatir/sim/check/shadow.h>
#include <flatir/sim/machine/report.h>

#include <deque>
#include <vector>

namespace flatir::sim {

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
    u16 bytes = 0;
    u8 lane = 0;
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
    u16 bytes = 0;
    u8 lane = 0;
    Use use;
  };

  void compare(const Entry& later, const Entry& earlier, u64 granule, Report& report) const;

  std::deque<Footprint::Witness> witnesses_;
  /// Linked lists, one for each granule. Entry 0 ends them.
  std::deque<Entry> entries_{1};
  Shadow<u32, 256> heads_;
};

}  // namespace flatir::sim
