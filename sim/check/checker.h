#pragma once

#include <flatir/sim/check/bystanders.h>
#include <flatir/sim/check/cell.h>
#include <flatir/sim/check/flags.h>
#include <flatir/sim/check/order.h>
#include <flatir/sim/check/undefined.h>
#include <flatir/sim/machine/warp.h>

#include <map>
#include <span>
#include <tuple>
#include <vector>

namespace flatir::sim {

struct Cluster;
struct MBarrier;
struct NamedBarrier;

inline constexpr u16 kWholeStrip = 0xFFFF;

/// An earlier access that needs no second comparison.
struct Cleared {
  Record record;
  /// Whether the same goes for what its lanes did in that way before.
  bool with_its_past = false;

  [[nodiscard]] bool covers(const Record& it) const {
    return (with_its_past ? it.time <= record.time
                          : it.time == record.time && it.pc == record.pc) &&
           it.agent == record.agent && it.lanes == record.lanes && it.cluster == record.cluster &&
           it.use == record.use;
  }
};

/// One access, which may span many ranges. Asynchronous work is checked when it is issued. Its
/// stamp orders it only before the threads that wait for it.
struct Touch {
  /// Every earlier conflicting access must happen before each of these warps.
  std::span<const Warp> warps;
  LaneMask lanes = 0;
  Stamp stamp;
  Use use;
  /// Whether a write also reads what it replaces.
  bool updates = false;

  /// Set to the first place read that has no defined value, and whether any such place may hold
  /// something other than poison.
  std::optional<u64> unwritten;
  bool met_garbage = false;

  /// The last records that it was compared with. The next are usually alike: one write, and the
  /// reads of one or two warpgroups.
  std::array<Cleared, 3> cleared;
  Cleared& cleared_like(const Record& it) {
    return cleared[it.use.writes ? 2 : static_cast<u32>(it.agent) % 2];
  }
  /// For ordinary accesses: by agent, a time up to which nothing needs comparing.
  std::span<const u32> settled;
  /// The blocks whose shared memory it is known to reach.
  u32 visited = 0;
  /// Of a store: what it writes, and whether the granule at hand held that already.
  const std::byte* value = nullptr;
  bool repeats = false;

  [[nodiscard]] bool reads() const { return !use.writes || updates; }
  /// The lanes that make it, where `lanes` may only name the one that gave the address.
  [[nodiscard]] LaneMask makers() const { return use.collective ? kAllLanes : lanes; }
};

/// What is remembered of the accesses to some memory.
template <u32 PageSize>
struct History {
  Shadow<Cell, PageSize> cells;
  Shadow<Stored, PageSize> values;
  Flags flags;

  void clear() {
    cells.clear([](u64, Cell& cell) { cell.clear(); });
    values.clear([](u64, Stored&) {});
    flags.clear();
  }
};

/// What clusters that can synchronise have in common. They run on one host thread, and each access
/// is compared with the others as it is made. Clusters that cannot have one each, and a `Ledger`.
struct Commons {
  explicit Commons(const Launch& launch)
      : agents(static_cast<u32>(launch.cluster.volume()) * launch.block_warps()) {}

  Agents agents;
  FenceOrder fence_order;
  History<32> memory;
};

/// Holds the accesses of one cluster against the PTX memory model.
class Checker {
 public:
  /// `commons` is null unless it is shared with other clusters.
  Checker(Cluster& cluster, Commons* commons);

  void start();

  // Accesses, in checker.cc.

  /// An ordinary access by the given lanes.
  [[nodiscard]] Touch by(const Warp& warp, LaneMask lanes, Use use) const {
    return {{&warp, 1}, lanes, order.now(warp), use};
  }
  void touch(Touch& touch, u64 address, u64 bytes);
  /// A read of the first bytes of some granules of a block's shared memory.
  void touch_chunks(Touch& touch, u32 rank, std::span<const u32> offsets, u32 bytes);
  /// Some columns of the 16 lanes from `lane` on, or of those among them that `lanes` has.
  void touch_tensor(Touch& touch, u32 rank, u32 lane, u32 column, u32 columns,
                    u16 lanes = kWholeStrip);
  /// Forgets that columns of tensor memory were ever written.
  void forget_tensor(u32 rank, u32 column, u32 columns);
  /// A weak access in the generic proxy, at an address for each lane. `values` has what each lane
  /// stores, if that is known: lanes that store one value to one place together are no race.
  void touch_lanes(Touch& touch, const PerLane<u64>& addresses, u32 bytes,
                   const PerLane<std::byte*>* values = nullptr);
  /// The same for the active lanes' strong access. Returns whether it read unwritten memory.
  bool touch_strongly(const Warp& warp, const PerLane<u64>& addresses);
  /// The cell of shared memory, or of tensor memory, that has an address.
  Cell& cell_at(u64 address);

  // Barriers and lifetimes, in protocols.cc.

  /// `mbarrier.init` or `.inval`, before it changes the object.
  void initialise(const Warp& warp, LaneMask lanes, u64 address, bool valid);
  void use(const Warp& warp, LaneMask lanes, MBarrier& barrier);
  /// The warp arrives at a barrier for fewer threads than the block has.
  void join_round(const Warp& warp, const NamedBarrier& barrier, u32 number);
  /// The warp's current instruction needs another block to have started.
  void need_started(const Warp& warp, LaneMask lanes, u32 rank, Rule rule, const Site& site);
  /// The current instruction reads a register before any wait for the work that produces it.
  void used_early(const Warp& warp, const Producer& producer);
  void exit(const Warp& warp);
  /// A barrier for the whole block has waited for every thread to arrive or to exit.
  void count_exits(u32 rank, NamedBarrier& barrier);
  void finish();

  [[nodiscard]] Report::Party party(const Record& record, u64 address) const;
  [[nodiscard]] Record record_of(const Touch& touch, u16 bytes) const {
    return {touch.stamp.time, touch.stamp.agent, bytes,    touch.lanes,
            order.cluster(),  touch.warps[0].pc, touch.use};
  }

 private:
  std::unique_ptr<Commons> own_commons_;

 public:
  Commons& commons;
  Order order;
  Undefined undefined;
  Bystanders bystanders;

 private:
  /// Why two accesses do not go together, and the lanes of the earlier that are at fault.
  struct Conflict {
    Rule rule{};
    LaneMask lanes = 0;
    /// What should lie between them, if it is a fence or a wait.
    std::string_view missing;
  };

  template <u32 PageSize>
  void touch_range(History<PageSize>& memory, Touch& touch, u64 address, u64 bytes);
  LaneMask touch_rows(Touch& touch, const PerLane<u64>& addresses, u32 bytes,
                      const PerLane<std::byte*>* values);
  void enter_block(Touch& touch, u64 address);
  void touch_cell(Touch& touch, const Record& mine, Cell& cell, u64 address);
  void read_cell(Touch& touch, const Record& mine, Cell& cell, u64 address);
  void write_cell(Touch& touch, Record mine, Cell& cell, u64 address);
  void note_definition(Touch& touch, u16 bytes, Cell& cell, u64 address) const;
  [[nodiscard]] bool is_cleared(Touch& touch, const Record& earlier) const;
  [[nodiscard]] Scope distance(const Touch& touch, const Record& earlier) const;

  // Two accesses to the same bytes, in conflict.cc.

  /// Reports what is wrong, if anything. Returns whether they are unordered stores of one value.
  bool compare(Touch& touch, const Record& earlier, Cell& cell, u64 address, bool has_twin = false);
  [[nodiscard]] std::optional<Conflict> judge(const Touch& touch, const Record& earlier,
                                              u64 address) const;
  [[nodiscard]] std::optional<Conflict> judge_unordered(const Touch& touch, const Record& earlier,
                                                        u64 address, Order::Unknown unknown) const;
  [[nodiscard]] std::optional<Conflict> judge_tensor_fences(const Touch& touch,
                                                            const Record& earlier) const;
  [[nodiscard]] Order::Unknown unknown(const Touch& touch, Senses senses,
                                       const Record& earlier) const;
  /// The lanes of the earlier access that do not precede this one in causality order.
  [[nodiscard]] LaneMask uncaused(const Touch& touch, const Record& earlier, u64 address,
                                  Senses causal = kCausal) const;
  void report(const Touch& touch, const Record& earlier, u64 address, const Conflict& conflict);
  void note_bystanders(const Touch& touch, const Record& earlier, LaneMask unordered);

  void visit(const Touch& touch, u64 address);
  void trample_barrier(const Touch& touch, u16 bytes, Cell& cell, u64 granule);
  void retire(MBarrier& barrier);
  void finish_register_changes();

  Cluster& cluster_;
  History<256> on_chip_;
  /// By block: what its threads knew when they exited.
  std::vector<Mailbox> exits_;
  /// The last access to a block's shared memory by each thread or copy that can outlive the block.
  std::map<std::tuple<u32, Agent, LaneMask>, std::pair<Record, u64>> visitors_;
};

}  // namespace flatir::sim
