#pragma once

#include <flatir/sim/machine/kernel.h>
#include <flatir/sim/machine/queue.h>
#include <flatir/sim/machine/report.h>

#include <fmt/core.h>

#include <array>
#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace flatir::sim {

struct Block;
struct Cluster;
struct WgmmaChain;
class Checker;

/// Lanes of one warp that are at the same instruction.
struct Strand {
  u32 pc = 0;
  LaneMask lanes = 0;
  /// `Cluster::events` when the lanes blocked. They try again once it has moved on.
  std::optional<u64> blocked_at;
};

/// Progress through a rendezvous. A blocked instruction is executed again, and this tells it
/// which lanes it has counted already and which may go.
struct Gate {
  LaneMask arrived = 0;
  LaneMask released = 0;
  /// Where the first of those that have arrived did so.
  u32 pc = 0;

  void release(LaneMask lanes) {
    released |= lanes;
    arrived &= ~lanes;
  }
  /// Lets through those of the lanes that were released, and returns the others.
  LaneMask pass(LaneMask lanes) {
    const LaneMask held = lanes & ~released;
    released &= ~lanes;
    return held;
  }
};

/// The asynchronous instruction that a register is the result of.
struct Producer {
  Work work = Work::Wgmma;
  Ticket ticket = 0;
  u32 pc = 0;
  /// One more than `Warp::wgmma_fences` when an ordinary instruction last wrote the register.
  u32 written_after = 0;
};

/// A `setmaxnreg` that a warp has executed.
struct RegisterChange {
  u32 pc = 0;
  u32 count = 0;
};

/// What is reset when a warp starts, apart from its registers and queues.
struct WarpProgress {
  u32 pc = 0;
  /// The lanes that have not exited, those of them at `pc`, and those whose guard is true.
  LaneMask live = 0;
  LaneMask present = 0;
  LaneMask active = 0;

  Gate warp_barrier;
  Gate block_barrier;
  Gate cluster_barrier;
  Gate warpgroup;
  /// For shuffles and votes whose lanes come at different times, or by different instructions.
  Gate exchange;
  /// Which of its pair's allocations and deallocations the warp is at, counted from 1, or 0.
  u32 pair_step = 0;
  /// The count and the number of threads at the last `bar.red`.
  u32 votes = 0;
  u32 voters = 0;
  /// Digests of the last few strong reads. One that repeats means that the warp spins.
  std::array<u64, 4> polls{};
  bool polled = false;
  bool spinning = false;
  /// Whether it ends its turn, because it spins or has drawn from a counter that others share.
  bool yields = false;
  u32 turns = 0;
  u32 draws = 0;

  std::vector<RegisterChange> register_changes;
  u32 wgmma_fences = 0;
  /// The last `tcgen05.mma` or `.cp` that a fence lets other warps follow.
  Ticket fenced_products = 0;
  /// Whether `producers` has to be consulted before each instruction.
  bool tracks_registers = false;
  /// Whether the checker has marks beside its registers.
  bool holds_undefined = false;
  /// The last bulk store, for the report if nothing waits for it.
  u32 bulk_store_pc = 0;
  /// The last mbarrier wait, if it passed before any phase had completed.
  std::optional<Site> hollow_wait;
};

struct Warp : WarpProgress {
  Cluster* cluster = nullptr;
  Block* block = nullptr;
  const Kernel* kernel = nullptr;
  /// Null unless the options ask for them. Counts are by line.
  Checker* checker = nullptr;
  /// By instruction, for those with a guard: the lanes that have executed it. Null unless the
  /// checker wants to know.
  LaneMask* predicated = nullptr;
  Counts* counts = nullptr;
  u32 index_in_block = 0;
  u32 index_in_cluster = 0;

  std::vector<Row> register_file;
  /// Row 0 of the file.
  Row* registers = nullptr;
  std::vector<std::byte> local_memory;
  /// The live lanes that are not present.
  std::vector<Strand> strands;
  /// The member mask of each lane that has arrived at `warp_barrier`.
  PerLane<LaneMask> barrier_members{};
  /// The waits that have failed since `Cluster::events` became `failed_waits_at`.
  std::vector<u32> failed_waits;
  u64 failed_waits_at = 0;
  std::array<Queue, kKindsOfWork> queues;
  /// For each variable row, once an asynchronous instruction has had a register result.
  std::vector<Producer> producers;
  /// In a warpgroup's first warp: the uncommitted wgmmas that a further one may join.
  std::weak_ptr<WgmmaChain> open_chain;

  [[nodiscard]] const Instruction& instruction() const { return kernel->code[pc]; }
  [[nodiscard]] Queue& queue(Work work) { return queues[static_cast<u32>(work)]; }
  [[nodiscard]] Counts* line_counts() const {
    return counts != nullptr ? &counts[instruction().line] : nullptr;
  }

  [[nodiscard]] Row* operator[](Reg reg) const { return registers + reg.row; }
  template <class T = u32>
  [[nodiscard]] T get(Reg reg, u32 lane) const {
    return get_lane<T>((*this)[reg], lane);
  }
  /// An operand that all lanes must agree on.
  template <class T = u32>
  [[nodiscard]] T get(Reg reg) const {
    return get<T>(reg, first_lane(active));
  }
  template <class T>
  void set(Reg reg, u32 lane, T value) {
    set_lane((*this)[reg], lane, value);
  }
  /// For code that does not know the register's width.
  [[nodiscard]] u64 get_bits(Reg reg, u32 lane) const {
    return reg.rows == 2 ? get<u64>(reg, lane) : get(reg, lane);
  }
  void set_bits(Reg reg, u32 lane, u64 bits) {
    reg.rows == 2 ? set(reg, lane, bits) : set(reg, lane, static_cast<u32>(bits));
  }
  /// Writes the active lanes of a register's first row.
  void write(Reg reg, const Row& value) {
    if (active == kAllLanes) {
      *(*this)[reg] = value;
    } else {
      write_some(reg, value);
    }
  }
  void write_some(Reg reg, const Row& value);
  [[nodiscard]] bool is_uniform(Reg reg) const;

  /// Sends some of the present lanes to another instruction.
  Step branch(LaneMask lanes, u32 target);
  Step exit();
  /// Holds lanes at this instruction until something happens in the cluster. `why` finishes the
  /// sentence "The warp ..." in a report of deadlock, and is not called otherwise.
  template <class Why>
  Step hold(LaneMask lanes, Why why, std::optional<u64> address = std::nullopt) {
    if (lanes == 0) return Step::Next;
    if (is_being_questioned()) answer(lanes, why(), address);
    return park(lanes);
  }
  /// Holds the active lanes until all 32 have reached this `.aligned` instruction. Returns
  /// `std::nullopt` once they have.
  std::optional<Step> gather_whole_warp() {
    if (active == kAllLanes) return std::nullopt;
    return await_all_lanes();
  }
  /// Holds lanes at this instruction until others come.
  Step await_lanes(LaneMask held, LaneMask missing);
  /// Notes the outcome of a strong read, to recognise a spin.
  void poll(u64 digest);
  /// Lets other clusters run, so that they get their share of a queue of work.
  void note_draw();

  /// Makes registers the result of queued work, which is then done before anything uses them.
  void promise(const std::vector<Reg>& results, Work work, Ticket ticket);
  /// Does the queued work that the current instruction's operands depend on.
  void settle_operands();
  /// Ends a wait that has taken each lane as far as its group says.
  void finish_wait(Work work, const std::vector<Queue::Group>& reached);

  [[nodiscard]] Site site(u32 lane, std::optional<u64> address = std::nullopt) const;
  [[nodiscard]] Site site() const { return site(first_lane(active)); }
  Step fail(Kind kind, const Site& where, std::string message) const;
  template <class... Args>
  Step fail(Kind kind, fmt::format_string<Args...> format, Args&&... args) const {
    return fail(kind, site(), fmt::format(format, std::forward<Args>(args)...));
  }
  void report(Rule rule, const Site& where, std::string_view message) const;

 private:
  Step await_all_lanes();
  Step park(LaneMask lanes);
  [[nodiscard]] bool is_being_questioned() const;
  void answer(LaneMask lanes, std::string why, std::optional<u64> address) const;
};

}  // namespace flatir::sim
