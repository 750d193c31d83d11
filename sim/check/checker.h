#pragma once

#include <flatir/sim/check/ledger.h>
#include <flatir/sim/check/order.h>
#include <flatir/sim/check/shadow.h>
#include <flatir/sim/machine/warp.h>

#include <map>
#include <span>
#include <utility>
#include <vector>

namespace flatir::sim {

struct Cluster;
struct MBarrier;

inline constexpr u16 kWholeStrip = 0xFFFF;

/// One access, which may span many ranges. Asynchronous work is checked when it is issued. Its
/// stamp orders it only before the threads that wait for it.
struct Touch {
  /// Every earlier conflicting access must happen before each of these warps.
  std::span<const Warp> warps;
  LaneMask lanes = 0;
  Order::Stamp stamp;
  Use use;
  /// Whether a write also reads what it replaces.
  bool updates = false;

  /// A cache of the last read and the last write that were found not to conflict. The next records
  /// are usually equivalent.
  std::array<Record, 2> cleared;
  /// For ordinary accesses, a clock that every lane has reached. Accesses before it need no check
  /// for each lane.
  const Clock* settled = nullptr;
  /// The blocks whose shared memory it is known to reach.
  u32 visited = 0;

  [[nodiscard]] bool reads() const { return !use.writes || updates; }
  [[nodiscard]] bool has_cleared(const Record& earlier) const {
    return (settled != nullptr && earlier.time <= (*settled)[earlier.agent].all) ||
           earlier.is_like(cleared[earlier.use.writes]);
  }
};

/// Finds races, reads of unwritten memory and missing fences within one cluster.
class Checker {
 public:
  explicit Checker(Cluster& cluster) : cluster_(cluster) {}

  void start();

  /// An ordinary access by the given lanes.
  [[nodiscard]] Touch by(const Warp& warp, LaneMask lanes, Use use) const {
    return {{&warp, 1}, lanes, order.now(warp), use};
  }
  void touch(Touch& touch, u64 address, u64 bytes);
  /// Some columns of the 16 lanes from `lane` on, or of those among them that `lanes` has.
  void touch_tensor(Touch& touch, u32 rank, u32 lane, u32 column, u32 columns,
                    u16 lanes = kWholeStrip);
  /// Forgets that columns of tensor memory were ever written.
  void forget_tensor(u32 rank, u32 column, u32 columns);
  /// An access in the generic proxy, at an address for each lane. Of lanes that write the same
  /// place, those in `agreed` wrote what it now holds, which is harmless.
  void touch_lanes(Touch touch, const PerLane<u64>& addresses, u32 bytes, LaneMask agreed = 0);

  /// The current instruction reads a register before the wait for the one at `producer`.
  void used_early(const Warp& warp, Work work, u32 producer);
  void complete_phase(MBarrier& barrier);
  void exit(const Warp& warp);
  void finish();
  Footprint footprint();

  Order order;

 private:
  void touch_cell(Touch& touch, Record mine, Cell& cell, u64 address);
  void report_unwritten(const Touch& touch, u64 address);
  void compare(Touch& touch, const Record& earlier, u64 address);
  /// The lanes of an earlier access that do not happen before this one, by the given clock of
  /// `Knowledge`.
  [[nodiscard]] LaneMask unknown(const Touch& touch, Clock Knowledge::* sense,
                                 const Record& earlier) const;
  [[nodiscard]] bool knows(const Touch& touch, Clock Knowledge::* sense,
                           const Record& earlier) const {
    return unknown(touch, sense, earlier) == 0;
  }
  [[nodiscard]] const char* missing_fence(const Touch& touch, const Record& earlier,
                                          Space space) const;
  [[nodiscard]] Report::Party party(const Record& record, u64 address) const;

  Cluster& cluster_;
  Shadow<Cell, 256> on_chip_;
  Shadow<Cell, 32> global_;
  /// By block: what its threads knew when they exited.
  std::vector<Knowledge> exits_;
  /// The last access to a block's shared memory by each agent that can outlive the block.
  std::map<std::pair<u32, Agent>, std::pair<Record, u64>> visitors_;
};

}  // namespace flatir::sim
