#include <flatir/sim/isa/floating.h>
#include <flatir/sim/isa/reduction.h>

// Instructions that exchange values between the lanes of a warp.
namespace flatir::sim {
namespace {

/// Emits an instruction whose last operand is a member mask. `effect` gets the warp once all the
/// members are there, and that operand, in which each lane may name a different group.
template <class Effect>
void emit_collective(Decoder& d, Effect effect) {
  d.require("sync");
  d.emit([effect, members = d.source("b32")](Warp& warp) {
    LaneMask named = 0;
    for (const u32 lane : Each(warp.active)) {
      const LaneMask group = warp.get(members, lane);
      if (!contains(group, lane_bit(lane))) {
        return warp.fail(Kind::Misuse, warp.site(lane),
                         fmt::format("lane {} is not in its member mask {:#010x}", lane, group));
      }
      named |= group;
    }
    if (const auto step = warp.gather(named)) return *step;
    effect(warp, *warp[members]);
    return Step::Next;
  });
}

void shuffle(Decoder& d) {
  const char mode = d.require("up down bfly idx")[0];
  const auto [out, in_range] = d.destination_pair(d.type("b32"));
  const Reg value = d.source("b32");
  const Reg selector = d.source("b32");
  const Reg bounds = d.source("b32");
  emit_collective(d, [=, out = out, in_range = in_range](Warp& warp, const Row& members) {
    Row values;
    Row valid;
    for (const u32 lane : Each(warp.active)) {
      const u32 by = warp.get(selector, lane) & 31;
      const u32 segment = bit_field(warp.get(bounds, lane), 8, 5);
      const auto edge =
          static_cast<s32>((lane & segment) | (warp.get(bounds, lane) & 31 & ~segment));
      const auto other = static_cast<s32>(mode == 'u'   ? lane - by
                                          : mode == 'd' ? lane + by
                                          : mode == 'b' ? lane ^ by
                                                        : (lane & segment) | (by & ~segment));
      const bool inside = mode == 'u' ? other >= edge : other <= edge;
      const u32 from = inside ? static_cast<u32>(other) : lane;
      // What a lane that takes no part would give is unpredictable.
      values[lane] =
          contains(members[lane] & warp.active, lane_bit(from)) ? warp.get(value, from) : ~0U;
      set_lane(&valid, lane, inside);
    }
    warp.write(out, values);
    warp.write(in_range, valid);
  });
}

void vote(Decoder& d) {
  const std::string_view mode = d.require("all any uni ballot");
  const Reg out = d.destination(d.type(mode == "ballot" ? "b32" : "pred"));
  const Reg predicate = d.source("pred");
  emit_collective(d, [=](Warp& warp, const Row& members) {
    const LaneMask ayes = true_lanes(*warp[predicate]);
    for (const u32 lane : Each(warp.active)) {
      const LaneMask group = members[lane] & warp.active;
      const bool all = contains(ayes, group);
      const bool any = (ayes & group) != 0;
      if (mode == "ballot") {
        warp.set(out, lane, ayes & group);
      } else {
        warp.set(out, lane, mode == "all" ? all : mode == "any" ? any : all || !any);
      }
    }
  });
}

void match_values(Decoder& d) {
  const bool needs_all = d.require("any all") == "all";
  const Type type = d.type("b32 b64");
  const auto [out, unanimous] = d.destination_pair(Type::named("b32"));
  const Reg value = d.source(type);
  emit_collective(d, [=, out = out, unanimous = unanimous](Warp& warp, const Row& members) {
    Row masks;
    Row all;
    for (const u32 lane : Each(warp.active)) {
      const LaneMask group = members[lane] & warp.active;
      LaneMask same = 0;
      for (const u32 other : Each(group)) {
        if (warp.get_bits(value, other) == warp.get_bits(value, lane)) same |= lane_bit(other);
      }
      masks[lane] = needs_all && same != group ? 0 : same;
      set_lane(&all, lane, same == group);
    }
    warp.write(out, masks);
    warp.write(unanimous, all);
  });
}

/// `combine` takes the bits of two values.
template <class Combine>
void emit_reduction(Decoder& d, const Type& type, u32 kept_bits, Combine combine) {
  const Reg out = d.destination(type);
  const Reg value = d.source(type);
  emit_collective(d, [=](Warp& warp, const Row& members) {
    for (LaneMask left = warp.active; left != 0;) {
      const u32 leader = first_lane(left);
      const LaneMask group = members[leader] & left;
      u32 total = warp.get(value, leader) & kept_bits;
      for (const u32 lane : Each(group & ~lane_bit(leader)))
        total = combine(total, warp.get(value, lane) & kept_bits);
      for (const u32 lane : Each(group)) warp.set(out, lane, total);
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
  const auto [leader, elected] = d.destination_pair(Type::named("b32"));
  emit_collective(d, [leader = leader, elected = elected](Warp& warp, const Row& members) {
    for (const u32 lane : Each(warp.active)) {
      const u32 chosen = first_lane(members[lane] & warp.active);
      warp.set(leader, lane, chosen);
      warp.set(elected, lane, chosen == lane);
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
