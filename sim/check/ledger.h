#pragma once

#include <flatir/sim/check/cell.h>
#include <flatir/sim/machine/report.h>

#include <deque>
#include <vector>

namespace flatir::sim {

struct Commons;

/// The bytes of a granule that one lane touched, or that neighbouring lanes did side by side.
struct Stretch {
  u16 bytes = 0;
  u8 first_lane = 0;
  u8 bytes_per_lane = kGranule;

  [[nodiscard]] u32 lane_at(u32 byte) const {
    return first_lane + (byte - static_cast<u32>(std::countr_zero(bytes))) / bytes_per_lane;
  }
};

/// The global memory that finished clusters have touched.
struct Footprint {
  /// An instruction in a warp.
  struct Witness {
    u32 cluster = 0;
    u32 pc = 0;
    u32 warp = 0;
    Use use;
  };
  struct Mark {
    u64 granule = 0;
    u32 witness = 0;
    Stretch stretch;
  };

  /// Empties the cells, in the same pass over memory.
  static Footprint take(Commons& commons);

  std::vector<Witness> witnesses;
  std::vector<Mark> marks;
  /// For each mark whose use has a value, in order.
  std::vector<Stored> values;
};

/// The global accesses of clusters that have no way to synchronise. Any conflict between two of
/// them is a race, so each is checked alone first, and they can run in parallel.
class Ledger {
 public:
  /// Reports the conflicts with the clusters so far.
  void compare(const Footprint& footprint, Report& report) const;
  void add(const Footprint& footprint);

  /// Calls `visit` with the use and the party of each access that conflicts with this one.
  template <class Visit>
  void for_each_conflict(u64 granule, u16 bytes, Use use, Visit visit) const {
    const u32* head = heads_.find(granule);
    for (u32 at = head != nullptr ? *head : 0; at != 0; at = entries_[at].next) {
      const Entry& earlier = entries_[at];
      const u32 both = earlier.stretch.bytes & bytes;
      if (both != 0 && (use.writes || earlier.use.writes) && use.overlaps(earlier.use) &&
          !use.is_strong_with(earlier.use, Scope::Device))
        visit(earlier.use, site_of(witnesses_[earlier.witness], earlier.stretch, granule, both),
              both);
    }
  }

  /// Calls `visit` with the granule, the bytes, the use and the instruction of each access.
  template <class Visit>
  void for_each_access(Visit visit) const {
    heads_.for_each([&](u64 granule, u32 head) {
      for (u32 at = head; at != 0; at = entries_[at].next) {
        const Entry& entry = entries_[at];
        visit(granule, entry.stretch.bytes, entry.use, witnesses_[entry.witness].pc);
      }
    });
  }

 private:
  struct Entry {
    u32 next = 0;
    u32 witness = 0;
    Stretch stretch;
    Use use;
  };

  static Site site_of(const Footprint::Witness& witness, Stretch stretch, u64 granule, u32 bytes) {
    return {witness.cluster, witness.warp, stretch.lane_at(first_lane(bytes)), witness.pc,
            granule * kGranule + first_lane(bytes)};
  }
  void remember(u32& head, const Entry& entry);

  std::deque<Footprint::Witness> witnesses_;
  /// Linked lists, one for each granule. Entry 0 ends them.
  std::deque<Entry> entries_{1};
  Shadow<u32, 256> heads_;
  Shadow<Stored, 256> values_;
};

}  // namespace flatir::sim
