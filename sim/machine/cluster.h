#pragma once

#include <flatir/sim/check/annotations.h>
#include <flatir/sim/check/knowledge.h>
#include <flatir/sim/check/phases.h>
#include <flatir/sim/machine/tensor_core.h>
#include <flatir/sim/machine/warp.h>

#include <array>
#include <cstddef>
#include <functional>
#include <map>
#include <memory>
#include <span>
#include <vector>

namespace flatir::sim {

struct Commons;

/// One of the sixteen barriers of `bar.sync`.
struct NamedBarrier {
  /// A bit for each warp that has arrived, and for those of them that wait.
  u32 arrived = 0;
  u32 waiting = 0;
  /// How many of them arrived without waiting and then came to wait, and so count twice.
  u32 repeats = 0;
  u32 votes = 0;
  u32 voters = 0;

  // For the checker: what the arrivals knew, and who came to this round and to the one before.
  Mailbox gathered;
  std::vector<Attendance> round;
  std::vector<Attendance> last_round;
  /// What the first of this round asked for.
  u32 count = 0;
  bool reduces = false;
};

struct MBarrier {
  static constexpr u32 kBytes = 8;

  u64 address = 0;
  bool valid = false;
  u32 phase = 0;
  u32 expected = 0;
  u32 pending = 0;
  /// Negative when bytes arrive before they are expected.
  s64 pending_bytes = 0;
  /// Whether a wait for the current phase has failed.
  bool wanted = false;

  // For the checker: what the arrivals knew, so far and when the last phase ended.
  Mailbox gathered;
  Mailbox completed;
  Phases phases;
  /// An ordinary write to its bytes that has not been reported.
  std::optional<Site> overwritten_at;
};

struct Collected;

class TensorMemory {
 public:
  static constexpr u32 kColumns = 512;
  static constexpr u32 kRows = 128;

  struct Allocation {
    u32 column = 0;
    u32 columns = 0;
    Site site;
  };

  /// The 16 lanes around `lane` in a column. The next column follows directly.
  [[nodiscard]] Strip* strip(u32 lane, u32 column) {
    return &cells[lane / kStripRows * kColumns + column];
  }
  [[nodiscard]] u32& at(u32 lane, u32 column) { return (*strip(lane, column))[lane % kStripRows]; }
  /// How many words a cell lies after the first.
  static constexpr u32 offset_of(u32 lane, u32 column) {
    return (lane / kStripRows * kColumns + column) * kStripRows + lane % kStripRows;
  }

  std::vector<Strip> cells;
  std::vector<Allocation> allocated;
  std::vector<Allocation> freed;
  bool relinquished = false;
  /// An allocation or a deallocation of a pair that this block has come to.
  struct PairStep {
    std::string_view operation;
    bool is_done = false;
  };
  std::vector<PairStep> pair_steps;
  /// The tensor core's buffers: one for A, and four for B. Null when they hold nothing.
  std::array<std::shared_ptr<Collected>, 5> collectors;
};

struct Block {
  Dim3 position;
  u32 rank = 0;
  std::span<Warp> warps;
  u32 live_warps = 0;
  std::vector<std::byte> shared;
  std::array<NamedBarrier, 16> barriers;
  /// By offset. Their state is kept here, not in the eight bytes that they occupy.
  std::map<u32, MBarrier> mbarriers;
  TensorMemory tensor;
  /// Registers for each lane that `setmaxnreg.dec` has given back.
  s32 spare_registers = 0;
  /// Whether a thread has seen a request to cancel a cluster fail.
  bool saw_failed_cancel = false;
  Annotations annotations;
};

/// Asynchronous work that ends by signalling an mbarrier.
struct Signal {
  MBarrier* barrier = nullptr;
  /// Signals of the same queue land in order. The rest land in any order.
  const Queue* queue = nullptr;
  std::function<void()> land;
};

/// The blocks that run together, and their scheduler. One object runs many clusters in turn.
struct Cluster {
  enum class Status : u8 {
    Running,
    /// Its warps poll memory, and may be waiting for another cluster.
    Spinning,
    /// It has drawn from a counter that other clusters may be using too.
    Yielding,
    Finished,
    Faulted,
  };

  /// `counts` has an entry for each line, or is null. `commons` is for clusters that communicate.
  Cluster(const Launch& launch, Counts* counts, Commons* commons = nullptr);
  Cluster(const Cluster&) = delete;
  Cluster& operator=(const Cluster&) = delete;
  ~Cluster();

  /// Becomes the next cluster to start, and advances the count of those that have, which must
  /// outlive the run.
  void start(u64& started);
  /// Takes a cluster that has not started out of the launch, and returns its index.
  std::optional<u64> cancel_another();
  /// Gives each warp a turn, and lets asynchronous work land if they need it.
  Status run_round();
  /// Faults with a report of where each warp is.
  void give_up();

  /// Wakes the blocked warps, to see whether what they wait for has happened.
  void signal() {
    ++events;
    idle_rounds_ = 0;
  }
  void arrive(MBarrier& barrier, u32 count, s64 bytes);
  MBarrier& mbarrier_at(u64 address) {
    return blocks[rank_of(address)].mbarriers[offset_of(address)];
  }
  u32 random(u32 bound) { return draw(random_state_, bound); }

  const Launch& launch;
  u64 index = 0;
  std::vector<Warp> warps;
  std::vector<Block> blocks;
  Mailbox barrier_gathered;
  Mailbox barrier_completed;
  std::vector<Signal> signals;
  u64 events = 1;
  u64 steps = 0;

  Report report;
  Dependence dependence;
  std::unique_ptr<Checker> checker;
  /// Blocks until all earlier clusters have finished, and says whether they succeeded.
  std::function<bool()> await_turn;
  /// While a deadlock is being reported, collects what each warp waits for.
  std::vector<Report::Party>* stuck = nullptr;

 private:
  void start(Warp& warp);
  /// Whether the warp had anything to do.
  bool run_slice(Warp& warp, u32 budget);
  void land_one();
  void report_deadlock();
  Status finish();

  u64* started_ = nullptr;
  /// How many clusters started before this one.
  u64 turn_ = 0;
  u32 idle_rounds_ = 0;
  u64 random_state_ = 0;
};

}  // namespace flatir::sim
