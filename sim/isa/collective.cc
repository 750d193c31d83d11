#include <flatir/sim/check/checker.h>
#include <flatir/sim/isa/floating.h>
#include <flatir/sim/isa/reduction.h>
#include <flatir/sim/machine/cluster.h>

#include <numeric>

// Instructions that exchange values between the lanes of a warp.
namespace flatir::sim {
namespace {

/// The operands of a shuffle, a vote or a reduction. Those that it lacks are scratch registers.
struct Exchange {
  Reg out;
  Reg predicate_out;
  Reg value;
  Reg selector;
  Reg bounds;
  /// Each lane may name a different group.
  Reg members;

  static Exchange scratch(Decoder& d) {
    std::optional<Reg>& rows = d.frame.assembly.exchange;
    if (!rows) rows = d.temporary(8);
    return {rows->word(0), rows->word(1), {rows->word(2).row, 2},
            rows->word(4), rows->word(5), rows->word(6)};
  }
};

void copy_register(Warp& warp, Reg to, Reg from) {
  PerLane<u8> own;
  std::iota(own.begin(), own.end(), 0);
  for (u32 word = 0; word < std::min(to.rows, from.rows); ++word) {
    warp.write(to.word(word), *warp[from.word(word)]);
    if (warp.holds_undefined)
      warp.checker->undefined.shuffle(warp, to.word(word), from.word(word), own);
  }
}

/// An instruction that waits for its members. They may come through other instructions with the
/// same modifiers, so lanes that are not all here leave their operands in scratch registers, and
/// find their results there.
struct Collective {
  Exchange own;
  Exchange staged;
  /// Holds the instruction at which each lane has arrived.
  Reg staged_pc;
  std::function<void(Warp&, const Exchange&)> effect;

  Step operator()(Warp& warp) const {
    LaneMask named = 0;
    for (const u32 lane : Each(warp.active)) {
      const LaneMask group = warp.get(own.members, lane);
      if (!contains(group, lane_bit(lane))) {
        return warp.fail(Kind::Misuse, warp.site(lane),
                         fmt::format("lane {} is not in its member mask {:#010x}", lane, group));
      }
      named |= group & warp.live;
    }
    const Gate& gate = warp.exchange;
    if (named != warp.active || ((gate.arrived | gate.released) & warp.active) != 0)
      return meet(warp);
    effect(warp, own);
    return Step::Next;
  }

  Step meet(Warp& warp) const {
    Gate& gate = warp.exchange;
    const LaneMask here = warp.active;
    warp.active = here & ~gate.arrived & ~gate.released;
    gate.arrived |= warp.active;
    for (const auto operand :
         {&Exchange::value, &Exchange::selector, &Exchange::bounds, &Exchange::members})
      copy_register(warp, staged.*operand, own.*operand);
    for (const u32 lane : Each(warp.active)) warp.set(staged_pc, lane, warp.pc);

    LaneMask missing = 0;
    for (const u32 lane : Each(here)) {
      if (!contains(gate.arrived, lane_bit(lane))) continue;
      const LaneMask group = warp.get(staged.members, lane) & warp.live;
      LaneMask late = group;
      for (const u32 other : Each(group & gate.arrived)) {
        if (warp.kernel->code[warp.get(staged_pc, other)].opcode == warp.instruction().opcode &&
            (warp.get(staged.members, other) & warp.live) == group)
          late &= ~lane_bit(other);
      }
      missing |= late;
      if (late != 0) continue;
      warp.active = group;
      if (warp.holds_undefined) warp.checker->undefined.define(warp, {&staged.out, 1}, group);
      effect(warp, staged);
      gate.release(group);
      if (!contains(here, group)) warp.cluster->signal();
    }
    warp.active = here & gate.released;
    copy_register(warp, own.out, staged.out);
    copy_register(warp, own.predicate_out, staged.predicate_out);
    warp.active = here;
    return warp.await_lanes(gate.pass(here), missing);
  }
};

/// Takes the last operand, the member mask. `effect` gets the warp with all the members active.
void emit_collective(Decoder& d, Exchange operands,
                     std::function<void(Warp&, const Exchange&)> effect) {
  d.require("sync");
  operands.members = d.source("b32");
  d.emit(Collective{operands, Exchange::scratch(d), d.frame.assembly.exchange.value().word(7),
                    std::move(effect)});
}

void shuffle(Decoder& d) {
  const char mode = d.require("up down bfly idx")[0];
  Exchange operands;
  std::tie(operands.out, operands.predicate_out) = d.destination_pair(d.type("b32"));
  operands.value = d.carried({d.source("b32")})[0];
  operands.selector = d.source("b32");
  operands.bounds = d.source("b32");
  d.flow = Flow::Own;
  emit_collective(d, operands, [mode](Warp& warp, const Exchange& it) {
    Row values;
    Row valid;
    PerLane<u8> sources{};
    bool any_absent = false;
    for (const u32 lane : Each(warp.active)) {
      const u32 by = warp.get(it.selector, lane) & 31;
      const u32 segment = bit_field(warp.get(it.bounds, lane), 8, 5);
      const auto edge =
          static_cast<s32>((lane & segment) | (warp.get(it.bounds, lane) & 31 & ~segment));
      const auto other = static_cast<s32>(mode == 'u'   ? lane - by
                                          : mode == 'd' ? lane + by
                                          : mode == 'b' ? lane ^ by
                                                        : (lane & segment) | (by & ~segment));
      const bool inside = mode == 'u' ? other >= edge : other <= edge;
      const u32 from = inside ? static_cast<u32>(other) : lane;
      // What a lane that takes no part would give is unpredictable.
      const bool is_absent = !contains(warp.get(it.members, lane) & warp.active, lane_bit(from));
      values[lane] = is_absent ? ~0U : warp.get(it.value, from);
      sources[lane] = static_cast<u8>(is_absent ? kLanes : from);
      any_absent |= is_absent;
      set_lane(&valid, lane, inside);
    }
    warp.write(it.out, values);
    warp.write(it.predicate_out, valid);
    if (warp.predicated != nullptr) warp.checker->bystanders.note_shuffle(warp, sources);
    if (warp.checker != nullptr && (any_absent || warp.holds_undefined)) {
      warp.checker->undefined.shuffle(warp, it.out, it.value, sources);
      warp.checker->undefined.define(warp, {&it.predicate_out, 1}, warp.active);
    }
  });
}

void vote(Decoder& d) {
  const std::string_view mode = d.require("all any uni ballot");
  Exchange operands = Exchange::scratch(d);
  operands.out = d.destination(d.type(mode == "ballot" ? "b32" : "pred"));
  operands.value = d.source("pred");
  emit_collective(d, operands, [mode](Warp& warp, const Exchange& it) {
    const LaneMask ayes = true_lanes(*warp[it.value]);
    for (const u32 lane : Each(warp.active)) {
      const LaneMask group = warp.get(it.members, lane) & warp.active;
      const bool all = contains(ayes, group);
      const bool any = (ayes & group) != 0;
      if (mode == "ballot") {
        warp.set(it.out, lane, ayes & group);
      } else {
        warp.set(it.out, lane, mode == "all" ? all : mode == "any" ? any : all || !any);
      }
    }
  });
}

void match_values(Decoder& d) {
  const bool needs_all = d.require("any all") == "all";
  const Type type = d.type("b32 b64");
  Exchange operands = Exchange::scratch(d);
  std::tie(operands.out, operands.predicate_out) = d.destination_pair(Type::named("b32"));
  operands.value = d.source(type);
  emit_collective(d, operands, [needs_all, rows = type.rows()](Warp& warp, const Exchange& it) {
    const Reg value{it.value.row, rows};
    Row masks;
    Row all;
    for (const u32 lane : Each(warp.active)) {
      const LaneMask group = warp.get(it.members, lane) & warp.active;
      LaneMask same = 0;
      for (const u32 other : Each(group)) {
        if (warp.get_bits(value, other) == warp.get_bits(value, lane)) same |= lane_bit(other);
      }
      masks[lane] = needs_all && same != group ? 0 : same;
      set_lane(&all, lane, same == group);
    }
    warp.write(it.out, masks);
    warp.write(it.predicate_out, all);
  });
}

/// `combine` takes the bits of two values.
template <class Combine>
void emit_reduction(Decoder& d, const Type& type, u32 kept_bits, Combine combine) {
  Exchange operands = Exchange::scratch(d);
  operands.out = d.destination(type);
  operands.value = d.source(type);
  emit_collective(d, operands, [=](Warp& warp, const Exchange& it) {
    for (LaneMask left = warp.active; left != 0;) {
      const u32 leader = first_lane(left);
      const LaneMask group = warp.get(it.members, leader) & left;
      u32 total = warp.get(it.value, leader) & kept_bits;
      for (const u32 lane : Each(group & ~lane_bit(leader)))
        total = combine(total, warp.get(it.value, lane) & kept_bits);
      for (const u32 lane : Each(group)) warp.set(it.out, lane, total);
      left &= ~group;
    }
  });
}

void reduce(Decoder& d) {
  const Type type = d.type("u32 s32 b32 f32");
  if (type == "f32") {
    const double sign = d.require("min max") == "min" ? 1 : -1;
    const bool nan_wins = d.take("NaN");
    return emit_reduction(d, type, d.take("abs") ? 0x7FFFFFFF : ~0U, [=](u32 a, u32 b) {
      return narrow(sign * minimum(sign * widen(a, kFloat32), sign * widen(b, kFloat32), nan_wins),
                    kFloat32);
    });
  }
  const std::optional<Reduction> reduction =
      Reduction::of(d.require("add min max and or xor"), type);
  if (!reduction) return d.reject("the operation does not take this type");
  emit_reduction(d, type, ~0U, [reduction = *reduction](u32 a, u32 b) {
    return static_cast<u32>(reduction.apply(a, b));
  });
}

/// The manual promises only that the same mask elects the same lane. Here it is the lowest.
void elect(Decoder& d) {
  Exchange operands = Exchange::scratch(d);
  std::tie(operands.out, operands.predicate_out) = d.destination_pair(Type::named("b32"));
  emit_collective(d, operands, [](Warp& warp, const Exchange& it) {
    for (const u32 lane : Each(warp.active)) {
      const u32 chosen = first_lane(warp.get(it.members, lane) & warp.active);
      warp.set(it.out, lane, chosen);
      warp.set(it.predicate_out, lane, chosen == lane);
    }
  });
}

void active_mask(Decoder& d) {
  d.emit([out = d.destination(d.type("b32"))](Warp& warp) {
    for (const u32 lane : Each(warp.active)) warp.set(out, lane, warp.active);
    return Step::Next;
  });
}

}  // namespace

std::span<const Family> collective_families() {
  static constexpr Family kFamilies[] = {
      {"shfl", shuffle}, {"vote", vote},   {"match", match_values},
      {"redux", reduce}, {"elect", elect}, {"activemask", active_mask},
  };
  return kFamilies;
}

}  // namespace flatir::sim
