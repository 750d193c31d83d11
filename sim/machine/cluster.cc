#include <flatir/sim/check/checker.h>
#include <flatir/sim/machine/cluster.h>

#include <algorithm>
#include <cstring>
#include <tuple>

namespace flatir::sim {
namespace {

/// Instructions in a warp's turn.
constexpr u32 kSlice = 4096;
/// How many times blocked warps are woken without progress before it counts as a deadlock. This
/// lets a loop that retries a wait a bounded number of times end by itself.
constexpr u32 kPatience = 2048;

/// Once this many signals are pending, they complete even though nothing waits for them.
constexpr std::size_t kMaxSignals = 4096;

void fill(const Preset& preset, Warp& warp) {
  Row& row = warp.registers[preset.row];
  if (preset.per_cluster) return row.fill(preset.value(warp, 0));
  for (u32 lane = 0; lane < kLanes; ++lane) row[lane] = preset.value(warp, lane);
}

/// Lanes at the same instruction go on together, and a rendezvous may now be complete.
void merge_strands(std::vector<Strand>& strands) {
  for (std::size_t kept = 0; kept < strands.size(); ++kept) {
    for (std::size_t other = strands.size(); --other > kept;) {
      if (strands[other].pc != strands[kept].pc) continue;
      strands[kept] = {strands[kept].pc, strands[kept].lanes | strands[other].lanes};
      strands[other] = strands.back();
      strands.pop_back();
    }
  }
}

/// Switches to a strand that can run. Returns the rank at which it will catch up with another
/// strand, or `std::nullopt` if all are blocked.
std::optional<u32> resume(Warp& warp, bool out_of_order) {
  std::vector<Strand>& strands = warp.strands;
  merge_strands(strands);
  const auto rank = [&](const Strand& strand) { return warp.kernel->code[strand.pc].rank; };
  const auto ready = std::partition(strands.begin(), strands.end(), [&](const Strand& strand) {
    return strand.blocked_at == warp.cluster->events;
  });
  if (ready == strands.end()) return std::nullopt;
  const auto chosen = out_of_order ? ready + warp.turns++ % (strands.end() - ready)
                                   : std::ranges::min_element(ready, strands.end(), {}, rank);
  const u32 start = rank(*chosen);
  warp.pc = chosen->pc;
  warp.present = chosen->lanes;
  strands.erase(chosen);
  u32 limit = UINT32_MAX;
  for (const Strand& strand : strands) {
    if (rank(strand) > start) limit = std::min(limit, rank(strand));
  }
  return limit;
}

[[gnu::always_inline]] inline Step execute(Warp& warp, const Instruction& instruction) {
  warp.active = warp.present;
  if (instruction.guard) {
    warp.active &= true_lanes(*warp[*instruction.guard]) ^ instruction.guard_flip;
    if (warp.predicated != nullptr) warp.predicated[warp.pc] |= warp.active;
  }
  if (warp.tracks_registers || warp.holds_undefined) [[unlikely]] {
    if (warp.tracks_registers && warp.active != 0) warp.settle_operands();
    if (warp.holds_undefined) return warp.checker->undefined.execute(warp, instruction);
  }
  return warp.active != 0 ? instruction.run(warp) : Step::Next;
}

/// Runs the present lanes until they split, reach the rank `limit`, yield or use up the budget.
Step run_strand(Warp& warp, u32 limit, u32& budget) {
  const Instruction* const code = warp.kernel->code.data();
  while (budget > 0 && !warp.yields) {
    const u32 pc = warp.pc;
    const Instruction& instruction = code[pc];
    if (instruction.rank >= limit) break;
    --budget;
    const Step step = execute(warp, instruction);
    if (warp.counts != nullptr && instruction.starts_statement) [[unlikely]] {
      const bool held = step == Step::Split && warp.present == 0 && !warp.strands.empty() &&
                        warp.strands.back().pc == pc && warp.strands.back().blocked_at;
      if (!held) ++warp.counts[instruction.line].instructions;
    }
    if (step == Step::Jumped) continue;
    if (step == Step::Fault) return step;
    ++warp.pc;
    if (step == Step::Split) break;
  }
  if (warp.present != 0) warp.branch(warp.present, warp.pc);
  return Step::Next;
}

}  // namespace

Cluster::Cluster(const Launch& launch, Counts* counts, Commons* commons)
    : launch(launch),
      warps(launch.cluster.volume() * launch.block_warps()),
      blocks(launch.cluster.volume()),
      report(launch) {
  const Kernel& kernel = launch.kernel;
  if (launch.options.check) checker = std::make_unique<Checker>(*this, commons);
  for (u32 rank = 0; rank < blocks.size(); ++rank) {
    blocks[rank].rank = rank;
    blocks[rank].warps = {&warps[std::size_t{rank} * launch.block_warps()], launch.block_warps()};
    blocks[rank].shared.resize(launch.shared_end());
  }
  for (u32 at = 0; at < warps.size(); ++at) {
    Warp& warp = warps[at];
    warp.cluster = this;
    warp.block = &blocks[at / launch.block_warps()];
    warp.kernel = &kernel;
    warp.checker = checker.get();
    warp.counts = counts;
    warp.index_in_block = at % launch.block_warps();
    warp.index_in_cluster = at;
    warp.register_file.resize(kernel.presets.size() + kernel.variable_rows + 1);
    warp.registers = &warp.register_file[kernel.presets.size()];
    warp.local_memory.resize(std::size_t{kernel.local_bytes} * kLanes);
    for (const Preset& preset : kernel.presets) fill(preset, warp);
  }
}

Cluster::~Cluster() = default;

std::optional<u64> Cluster::cancel_another() {
  const u64 run = launch.cancellable_run();
  if (*started_ / run != turn_ / run || *started_ == launch.clusters().volume())
    return std::nullopt;
  return launch.cluster_in_turn((*started_)++);
}

void Cluster::start(u64& started) {
  started_ = &started;
  turn_ = started++;
  index = launch.cluster_in_turn(turn_);
  steps = 0;
  random_state_ = launch.options.seed * 0x9E3779B97F4A7C15 + index;
  signal();
  barrier_gathered = {};
  for (Block& block : blocks) {
    block.position = launch.block_at(index, block.rank);
    block.live_warps = launch.block_warps();
    std::fill(block.shared.begin() + kReservedSharedBytes, block.shared.end(), std::byte{kPoison});
    // Cooperative groups never initialise their barriers there.
    std::fill_n(block.shared.begin() + kGroupScratch, kGroupScratchBytes, std::byte{});
    for (NamedBarrier& barrier : block.barriers) {
      if (barrier.arrived != 0) barrier = {};
      barrier.last_round.clear();
    }
    block.mbarriers.clear();
    block.tensor.freed.clear();
    block.tensor.relinquished = false;
    block.tensor.pair_steps.clear();
    block.tensor.collectors = {};
    block.spare_registers = 0;
    block.saw_failed_cancel = false;
    block.annotations = {};
  }
  for (Warp& warp : warps) start(warp);
  if (checker) checker->start();
}

void Cluster::start(Warp& warp) {
  const Kernel& kernel = launch.kernel;
  const u64 threads = launch.block.volume() - u64{warp.index_in_block} * kLanes;
  static_cast<WarpProgress&>(warp) = {};
  warp.live = threads < kLanes ? lane_bit(static_cast<u32>(threads)) - 1 : kAllLanes;
  warp.strands.assign({{0, warp.live}});
  std::memset(warp.registers, kPoison, kernel.variable_rows * sizeof(Row));
  std::ranges::fill(warp.local_memory, std::byte{kPoison});
  for (const Preset& preset : kernel.presets) {
    if (preset.per_cluster) fill(preset, warp);
  }
  for (Queue& queue : warp.queues) {
    if (!queue.is_fresh()) queue = {};
  }
  warp.producers.clear();
  if (checker && kernel.uses_wgmma) warp.promise({}, Work::Wgmma, 0);
}

bool Cluster::run_slice(Warp& warp, u32 budget) {
  const u32 allowed = budget;
  // Lanes that poll may be waiting for lanes of their own warp, whatever the ranks say.
  bool out_of_order = std::exchange(warp.polled, false);
  warp.spinning = warp.yields = false;
  while (budget > 0 && !warp.yields) {
    const std::optional<u32> limit = resume(warp, std::exchange(out_of_order, false));
    if (!limit || run_strand(warp, *limit, budget) == Step::Fault) break;
  }
  steps += allowed - budget;
  return budget != allowed;
}

Cluster::Status Cluster::run_round() {
  const bool shuffled = launch.options.seed != 0;
  const u64 events_before = events;
  const auto count = static_cast<u32>(warps.size());
  bool ran = false;
  bool spun = false;
  bool yielded = false;
  for (u32 at = 0, first = shuffled ? random(count) : 0; at < count; ++at) {
    Warp& warp = warps[shuffled ? (first + at) % count : at];
    if (warp.live == 0) continue;
    ran |= run_slice(warp, shuffled ? 1U << random(11) : kSlice);
    spun |= warp.spinning;
    yielded |= warp.yields;
    if (shuffled && !signals.empty() && !report.fault() && random(8) == 0) land_one();
    while (signals.size() > kMaxSignals) land_one();
    if (report.fault()) return Status::Faulted;
  }
  // A round that ends in a spin is short, but takes as long as many steps.
  if (spun) steps += 16 + count;
  if (std::ranges::all_of(blocks, [](const Block& block) { return block.live_warps == 0; })) {
    return finish();
  }
  if (steps > launch.options.max_steps) {
    give_up();
  } else if (events == events_before && !signals.empty()) {
    land_one();
  } else if (ran || events != events_before) {
    return spun ? Status::Spinning : yielded ? Status::Yielding : Status::Running;
  } else if (++idle_rounds_ < kPatience) {
    ++events;
  } else {
    report_deadlock();
  }
  return report.fault() ? Status::Faulted : Status::Running;
}

/// Completes one signal. It prefers one that a warp waits for, so that other work completes as late
/// as possible.
void Cluster::land_one() {
  auto chosen = launch.options.seed != 0
                    ? signals.begin() + random(static_cast<u32>(signals.size()))
                    : std::ranges::find_if(signals, &MBarrier::wanted, &Signal::barrier);
  if (chosen == signals.end()) chosen = signals.begin();
  if (chosen->queue != nullptr) chosen = std::ranges::find(signals, chosen->queue, &Signal::queue);
  const Signal signal = std::move(*chosen);
  signals.erase(chosen);
  signal.land();
}

void Cluster::arrive(MBarrier& barrier, u32 count, s64 bytes) {
  barrier.pending -= count;
  barrier.pending_bytes += bytes;
  if (barrier.pending != 0 || barrier.pending_bytes != 0) return;
  ++barrier.phase;
  barrier.pending = barrier.expected;
  barrier.wanted = false;
  if (checker) {
    barrier.phases.complete(warps[0], barrier.gathered.sent[Sense::Ordered]);
    barrier.completed = barrier.gathered;
  }
  signal();
}

void Cluster::report_deadlock() {
  std::vector<Report::Party> parties;
  stuck = &parties;
  for (Warp& warp : warps) {
    for (const Strand& strand : std::vector(warp.strands)) {
      warp.pc = strand.pc;
      warp.present = strand.lanes;
      execute(warp, warp.instruction());
    }
  }
  stuck = nullptr;
  // List the warps that wait on memory first, since they explain more than the warps that wait for
  // them.
  std::ranges::sort(parties, {}, [](const Report::Party& party) {
    return std::tuple(!party.site.address, party.site.warp, party.site.lane);
  });
  const Site& first = parties.front().site;
  report.fail(Kind::Deadlock,
              fmt::format("no warp can go on, and warp {} {}", first.warp % launch.block_warps(),
                          parties.front().what),
              parties);
}

void Cluster::give_up() {
  std::vector<Report::Party> parties;
  for (const bool blocked : {false, true}) {
    for (const Warp& warp : warps) {
      for (const Strand& strand : warp.strands) {
        if (strand.blocked_at.has_value() != blocked) continue;
        parties.push_back({{index, warp.index_in_cluster, first_lane(strand.lanes), strand.pc},
                           blocked ? "has come as far as this wait" : "is still running here"});
      }
    }
  }
  report.fail(Kind::StepLimit,
              fmt::format("the kernel is still running after the limit of {} steps",
                          launch.options.max_steps),
              parties);
}

Cluster::Status Cluster::finish() {
  while (!signals.empty()) land_one();
  for (Warp& warp : warps) {
    Queue& stores = warp.queue(Work::BulkRead);
    stores.perform_through(stores.issued());
  }
  for (const Block& block : blocks) {
    block.annotations.finish(report);
    for (const TensorMemory::Allocation& leak : block.tensor.allocated) {
      report.fail(
          Kind::TensorMemory,
          fmt::format("the block exits without freeing {} columns of tensor memory", leak.columns),
          {{leak.site}});
    }
  }
  if (report.fault()) return Status::Faulted;
  if (checker) checker->finish();
  return Status::Finished;
}

}  // namespace flatir::sim
