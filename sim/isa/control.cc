#include <flatir/sim/check/checker.h>
#include <flatir/sim/isa/decoder.h>
#include <flatir/sim/machine/cluster.h>

#include <algorithm>

namespace flatir::sim {
namespace {

void branch(Decoder& d) {
  d.ignore("uni");
  emit_jump(d, d.label(d.operand().terms[0].name));
}

void branch_by_index(Decoder& d) {
  d.require("idx");
  d.ignore("uni");
  const Reg index = d.source("u32");
  const auto table = d.frame.label(d.scope, d.operand().terms[0].name);
  if (!table || table->label->targets.empty()) return d.reject("it needs a .branchtargets list");
  std::vector<u32> labels;
  for (const ptx::Term& target : table->label->targets) {
    labels.push_back(static_cast<u32>(d.label(target.name)));
  }
  Instruction& jump = d.emit([index](Warp& warp) {
    const std::vector<u32>& targets = warp.instruction().targets;
    for (const u32 lane : Each(warp.active)) {
      const u32 chosen = warp.get(index, lane);
      if (chosen >= targets.size()) {
        return warp.fail(Kind::Misuse, "brx.idx has {} targets, and the index is {}",
                         targets.size(), chosen);
      }
      warp.branch(lane_bit(lane), targets[chosen]);
    }
    return Step::Split;
  });
  jump.targets = std::move(labels);
  jump.falls_through = false;
}

void leave(Decoder& d) {
  d.ignore("uni");
  if (d.mnemonic() == "ret" && !d.frame.function.is_entry) return emit_jump(d, d.frame.end);
  d.emit([](Warp& warp) { return warp.exit(); }).falls_through = false;
}

void trap(Decoder& d) {
  Instruction& stop =
      d.emit([](Warp& warp) { return warp.fail(Kind::Trap, "the kernel executed a trap"); });
  stop.falls_through = false;
  stop.doomed = !stop.guard;
}

/// Earlier launches have ended by now, so only the checker heeds it.
void depend_on_grids(Decoder& d) {
  d.emit([waits = d.require("wait launch_dependents") == "wait"](Warp& warp) {
    if (warp.checker == nullptr) return Step::Next;
    Order& order = warp.checker->order;
    if (waits) order.await_earlier_grids(warp);
    warp.cluster->dependence |= {waits, !waits, !order.follows_earlier_grids(warp, warp.active)};
    return Step::Next;
  });
}

/// Instructions that only affect timing or caches.
void hint(Decoder& d) {
  d.ignore(
      "u32 global local param const tensormap L1 L2 L2::evict_last "
      "L2::evict_normal");
  if (d.has_operand()) d.operand();
  d.emit_nothing();
}

void create_policy(Decoder& d) {
  d.ignore(
      "fractional range cvt global L2 L2::evict_last L2::evict_normal L2::evict_first "
      "L2::evict_unchanged b64");
  d.destination("b64");
  while (d.has_operand()) d.operand();
  d.emit_nothing();
}

/// How many registers each thread starts with is for ptxas to decide. This is the most it can be.
u32 initial_registers(const Warp& warp) {
  constexpr u32 kRegisterFile = 65536;
  const u32 threads = round_up(warp.cluster->launch.block_warps(), 4) * kLanes;
  return std::min({kRegisterFile / threads / warp.kernel->min_blocks,
                   warp.kernel->max_registers.value_or(256), 256U}) /
         8 * 8;
}

void set_max_registers(Decoder& d) {
  const bool grows = d.require("inc dec") == "inc";
  d.ignore("sync aligned u32");
  const s64 count = d.immediate();
  if (count < 24 || count > 256 || count % 8 != 0)
    d.reject("the count must be a multiple of 8 from 24 to 256");
  d.emit([grows, wanted = static_cast<s32>(count)](Warp& warp) {
    if (const auto step = warp.gather_whole_warp()) return *step;
    std::vector<RegisterChange>& changes = warp.register_changes;
    const auto held =
        static_cast<s32>(changes.empty() ? initial_registers(warp) : changes.back().count);
    if (!changes.empty() && (grows ? wanted < held : wanted > held)) {
      return warp.fail(Kind::Misuse, "{} cannot go from {} registers to {}",
                       warp.instruction().opcode, held, wanted);
    }
    s32& spare = warp.block->spare_registers;
    if (wanted - held > spare) {
      return warp.hold(warp.active, [&] {
        return fmt::format("waits for {} more registers, and the block has {} to spare",
                           wanted - held, spare);
      });
    }
    spare -= wanted - held;
    changes.push_back({warp.pc, static_cast<u32>(wanted)});
    warp.cluster->signal();
    return Step::Next;
  });
}

}  // namespace

void emit_jump(Decoder& d, LabelId label) {
  Instruction& jump = d.emit([](Warp& warp) {
    const u32 target = warp.instruction().targets[0];
    if (warp.active != warp.present) return warp.branch(warp.active, target);
    warp.pc = target;
    return Step::Jumped;
  });
  jump.targets = {static_cast<u32>(label)};
  jump.falls_through = false;
}

std::span<const Family> control_families() {
  static constexpr Family kFamilies[] = {
      {"bra", branch},
      {"brx", branch_by_index},
      {"ret exit", leave},
      {"trap", trap},
      {"griddepcontrol", depend_on_grids},
      {"nanosleep prefetch prefetchu", hint},
      {"createpolicy", create_policy},
      {"setmaxnreg", set_max_registers},
  };
  return kFamilies;
}

}  // namespace flatir::sim
