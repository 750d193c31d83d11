#include <flatir/sim/check/checker.h>
#include <flatir/sim/isa/decoder.h>
#include <flatir/sim/machine/cluster.h>

#include <algorithm>
#include <bit>

// Barriers for a warp, a block and a cluster. Lanes may reach one through different instructions.
namespace flatir::sim {
namespace {

Step wait_for_lanes(Warp& warp, LaneMask held, LaneMask missing) {
  return warp.hold(held, [&] {
    return fmt::format("waits for its lanes {:#010x} to reach a barrier", missing);
  });
}

/// An inlined function's copies of an instruction are still the same one.
bool is_at(const Warp& warp, u32 pc) {
  return warp.kernel->code[pc].opcode.data() == warp.instruction().opcode.data();
}

bool is_aligned(const Instruction& barrier) {
  return barrier.opcode.starts_with("bar.") ||
         barrier.opcode.find(".aligned") != std::string_view::npos;
}

void report_divergence(const Warp& warp, Rule rule, std::string_view who, const Site& other) {
  if (warp.checker == nullptr || is_at(warp, other.pc) ||
      !(is_aligned(warp.instruction()) || is_aligned(warp.kernel->code[other.pc])))
    return;
  warp.cluster->report.add(rule, warp.pc, other.pc, [&] {
    return Report::Account{
        fmt::format("divergent barrier: {} reach it by different instructions, and .aligned "
                    "promises one",
                    who),
        {{warp.site()}, {other}}};
  });
}

/// Counts lanes in at a barrier for their whole warp.
void admit(Warp& warp, Gate& gate, LaneMask lanes) {
  if (gate.arrived == 0) gate.pc = warp.pc;
  if (gate.arrived != 0 && !contains(gate.arrived, lanes)) {
    Site first = warp.site(first_lane(gate.arrived));
    first.pc = gate.pc;
    report_divergence(warp, Rule::DivergentLanes, "lanes of one warp", first);
  }
  gate.arrived |= lanes;
}

void warp_barrier(Decoder& d) {
  d.require("sync");
  d.emit([mask = d.source("b32")](Warp& warp) {
    Gate& gate = warp.warp_barrier;
    for (const u32 lane : Each(warp.active & ~gate.released))
      warp.barrier_members[lane] = warp.get(mask, lane);
    gate.arrived |= warp.active & ~gate.released;
    LaneMask missing = 0;
    for (const u32 lane : Each(warp.active)) {
      if (contains(gate.released, lane_bit(lane))) continue;
      const LaneMask members = warp.barrier_members[lane] & warp.live;
      if (!contains(members, lane_bit(lane))) {
        return warp.fail(Kind::Misuse, warp.site(lane),
                         fmt::format("lane {} is not in its member mask", lane));
      }
      // A member that has arrived with another mask is at another barrier.
      LaneMask late = members & ~gate.arrived;
      for (const u32 other : Each(members & gate.arrived))
        late |= (warp.barrier_members[other] & warp.live) != members ? lane_bit(other) : 0;
      missing |= late;
      if (late != 0) continue;
      gate.release(members);
      if (!contains(warp.active, members)) warp.cluster->signal();
      if (warp.checker != nullptr) warp.checker->order.synchronise(warp, members);
    }
    return wait_for_lanes(warp, gate.pass(warp.active), missing);
  });
}

void complete(Block& block, NamedBarrier& barrier) {
  for (const u32 index : Each(barrier.waiting)) {
    Warp& warp = block.warps[index];
    warp.block_barrier.release(warp.live);
    warp.votes = barrier.votes;
    warp.voters = barrier.voters;
    if (warp.checker != nullptr) warp.checker->order.receive(warp, warp.live, barrier.gathered);
  }
  barrier.arrived = barrier.waiting = barrier.repeats = barrier.votes = barrier.voters = 0;
  barrier.gathered = {};
  barrier.last_round.swap(barrier.round);
  barrier.round.clear();
  block.warps[0].cluster->signal();
}

struct BlockBarrier {
  Reg id;
  std::optional<Reg> threads;
  std::optional<Reg> vote;
  bool waits = true;

  Step operator()(Warp& warp) const {
    Gate& gate = warp.block_barrier;
    if (contains(gate.released, warp.active))
      return wait_for_lanes(warp, gate.pass(warp.active), 0);
    Block& block = *warp.block;
    const u32 number = warp.get(id);
    const u32 all = static_cast<u32>(block.warps.size()) * kLanes;
    const u32 count = threads && warp.get(*threads) != 0 ? warp.get(*threads) : all;
    if (number >= block.barriers.size())
      return warp.fail(Kind::Misuse, "there is no barrier {}: they end at 15", number);
    if (count % kLanes != 0)
      return warp.fail(Kind::Misuse, "a barrier for {} threads is not for whole warps", count);
    NamedBarrier& barrier = block.barriers[number];
    const u32 own = 1U << warp.index_in_block;

    if ((barrier.waiting & own) == 0) {
      admit(warp, gate, warp.active & ~gate.released);
      if (!contains(gate.arrived, warp.live)) {
        return wait_for_lanes(warp, gate.pass(warp.active), warp.live & ~gate.arrived);
      }
      if ((barrier.arrived & own) != 0) {
        const std::string again =
            fmt::format("the warp arrives at barrier {} again before it has completed", number);
        if (!waits || !threads || vote) return warp.fail(Kind::Misuse, warp.site(), again);
        warp.report(Rule::DoubleArrival, warp.site(),
                    again + "; working kernels rely on being counted twice");
        ++barrier.repeats;
      }
      if (warp.checker != nullptr) {
        check_agreement(warp, barrier, number, count);
        check(warp, barrier, number, count < all);
      }
      arrive(warp, barrier, own);
    }
    // Warps that have exited hold up no barrier.
    u32 able = barrier.arrived;
    for (const Warp& other : block.warps) able |= other.live != 0 ? 1U << other.index_in_block : 0;
    const auto threads_of = [&](u32 warps) {
      return (static_cast<u32>(std::popcount(warps)) + barrier.repeats) * kLanes;
    };
    const u32 needed = count > all ? count : std::min(count, threads_of(able));
    const u32 present = threads_of(barrier.arrived);
    if (present >= needed) {
      if (warp.checker != nullptr && count == all && barrier.repeats == 0)
        warp.checker->count_exits(block.rank, barrier);
      complete(block, barrier);
    }
    return warp.hold(gate.pass(warp.active), [&] {
      return fmt::format("waits at barrier {}, where {} of {} threads have arrived", number,
                         present, needed);
    });
  }

  void check_agreement(const Warp& warp, NamedBarrier& barrier, u32 number, u32 count) const {
    if (barrier.round.empty()) {
      barrier.count = count;
      barrier.reduces = vote.has_value();
    }
    if (count == barrier.count && vote.has_value() == barrier.reduces) return;
    const Site& first = barrier.round[0].site;
    warp.cluster->report.add(Rule::BarrierMismatch, warp.pc, first.pc, [&] {
      return Report::Account{
          count == barrier.count
              ? fmt::format("only some of the warps at barrier {} take part in its reduction",
                            number)
              : fmt::format("barrier {} is for {} threads here, and for {} in another warp", number,
                            count, barrier.count),
          {{warp.site()}, {first}}};
    });
  }

  void check(const Warp& warp, NamedBarrier& barrier, u32 number, bool is_partial) const {
    Order& order = warp.checker->order;
    if (is_partial) warp.checker->join_round(warp, barrier, number);
    // With a count, the manual lets producers and consumers use instructions of their own.
    if (!threads && !barrier.round.empty())
      report_divergence(warp, Rule::DivergentWarps, "warps of one block", barrier.round[0].site);
    barrier.round.push_back({warp.site(), order.now(warp, warp.live)});
    order.send(warp, warp.live, barrier.gathered);
  }

  void arrive(Warp& warp, NamedBarrier& barrier, u32 own) const {
    barrier.arrived |= own;
    if (vote)
      barrier.votes += static_cast<u32>(std::popcount(true_lanes(*warp[*vote]) & warp.live));
    barrier.voters += static_cast<u32>(std::popcount(warp.live));
    if (waits) {
      barrier.waiting |= own;
    } else {
      warp.block_barrier.release(warp.live);
      if (warp.active != warp.live) warp.cluster->signal();
    }
  }
};

void block_barrier(Decoder& d) {
  d.ignore("cta aligned");
  const std::string_view mode = d.require("sync arrive red");
  if (mode != "red") {
    BlockBarrier barrier{.id = d.source("u32"), .waits = mode == "sync"};
    if (d.has_operand() || mode == "arrive") barrier.threads = d.source("u32");
    d.emit(barrier);
    return;
  }
  const std::string_view operation = d.require("popc and or");
  const Reg out = d.destination(d.type(operation == "popc" ? "u32" : "pred"));
  BlockBarrier barrier{.id = d.source("u32")};
  if (d.operands_left() > 1) barrier.threads = d.source("u32");
  barrier.vote = d.source("pred");
  d.emit(barrier);
  d.emit([=](Warp& warp) {
    const bool truth = operation == "and" ? warp.votes == warp.voters : warp.votes != 0;
    Row result;
    result.fill(operation == "popc" ? warp.votes : truth ? ~0U : 0U);
    warp.write(out, result);
    return Step::Next;
  });
}

LaneMask late_lanes(const Warp& warp) { return warp.live & ~warp.cluster_barrier.arrived; }

void try_cluster_barrier(Cluster& cluster) {
  if (std::ranges::any_of(cluster.warps, late_lanes)) return;
  for (Warp& warp : cluster.warps) warp.cluster_barrier.release(warp.live);
  cluster.barrier_completed = cluster.barrier_gathered;
  cluster.signal();
}

void cluster_barrier(Decoder& d) {
  d.ignore("aligned");
  if (d.require("arrive wait") == "arrive") {
    const Semantics semantics{d.choose("release relaxed") != "relaxed", Scope::Cluster};
    d.emit([semantics](Warp& warp) {
      Gate& gate = warp.cluster_barrier;
      if ((gate.arrived & warp.active) != 0) {
        return warp.fail(Kind::Misuse,
                         "a thread arrives at the cluster barrier again before it has completed");
      }
      gate.pass(warp.active);
      admit(warp, gate, warp.active);
      if (warp.checker != nullptr) {
        warp.checker->order.send(warp, warp.active, warp.cluster->barrier_gathered, semantics);
      }
      try_cluster_barrier(*warp.cluster);
      return Step::Next;
    });
    return;
  }
  d.ignore("acquire");
  d.emit([](Warp& warp) {
    Gate& gate = warp.cluster_barrier;
    if (!contains(gate.released, warp.active)) try_cluster_barrier(*warp.cluster);
    const LaneMask held = gate.pass(warp.active);
    if (warp.checker != nullptr && held != warp.active) {
      warp.checker->order.receive(warp, warp.active & ~held, warp.cluster->barrier_completed,
                                  {.scope = Scope::Cluster});
    }
    return warp.hold(held, [&] {
      int missing = 0;
      for (const Warp& other : warp.cluster->warps) missing += std::popcount(late_lanes(other));
      return fmt::format("waits at the cluster barrier for {} more threads", missing);
    });
  });
}

void barrier(Decoder& d) {
  if (d.take("warp")) return warp_barrier(d);
  d.take("cluster") ? cluster_barrier(d) : block_barrier(d);
}

}  // namespace

std::span<const Family> barrier_families() {
  static constexpr Family kFamilies[] = {{"bar barrier", barrier}};
  return kFamilies;
}

}  // namespace flatir::sim
