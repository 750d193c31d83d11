// Where undefined values come from, how they pass through memory, and how they are reported.

#include <flatir/sim/check/checker.h>
#include <flatir/sim/machine/cluster.h>

#include <algorithm>

namespace flatir::sim {
namespace {

/// Poison, or the NaN that arithmetic makes of it, in any format.
bool is_of_nan(u32 byte) { return (byte & 0x7F) == 0x7F; }

/// Runs a move on the marks in place of the registers.
template <class Move>
void run_on(Row* marks, Warp& warp, const Move& move) {
  Row* const registers = std::exchange(warp.registers, marks);
  move();
  warp.registers = registers;
}

}  // namespace

LaneMask Undefined::File::lanes(Reg reg) const {
  LaneMask found = 0;
  for (u32 word = 0; word < reg.rows; ++word) {
    if (!marks_.suspect[presets_ + reg.word(word).row]) continue;
    for (u32 lane = 0; lane < kLanes; ++lane)
      found |= bits(reg.word(word))[lane] != 0 ? kLaneBits[lane] : 0;
  }
  return found;
}

Undefined::Origin Undefined::File::origin(Reg reg, u32 lane) const {
  u32 word = 0;
  while (word + 1 < reg.rows && bits(reg.word(word))[lane] == 0) ++word;
  return origins(reg.word(word))[lane];
}

void Undefined::File::set(Reg word, u32 lane, u32 undefined, Origin origin) const {
  bits(word)[lane] = undefined;
  origins(word)[lane] = origin;
  if (undefined != 0) marks_.suspect[presets_ + word.row] = true;
}

void Undefined::File::define(Reg reg, LaneMask lanes) const {
  for (u32 word = 0; word < reg.rows; ++word) {
    auto suspect = marks_.suspect[presets_ + reg.word(word).row];
    if (!suspect) continue;
    for_lanes(lanes, [&](u32 lane) { bits(reg.word(word))[lane] = 0; });
    suspect = lanes != kAllLanes;
  }
}

void Undefined::start() {
  sources_.clear();
  stored_.clear();
}

Undefined::File Undefined::file_of(Warp& warp) {
  marks_.resize(cluster_.warps.size());
  Marks& marks = marks_[warp.index_in_cluster];
  if (!std::exchange(warp.holds_undefined, true)) {
    marks.bits.assign(warp.register_file.size(), {});
    marks.origins.resize(warp.register_file.size());
    marks.suspect.assign(warp.register_file.size(), false);
    marks.local.assign(warp.local_memory.size(), {});
  }
  return {marks, static_cast<s32>(warp.kernel->presets.size())};
}

std::pair<std::byte, Undefined::Origin>& Undefined::local_mark(const Warp& warp,
                                                               const std::byte* data) {
  return marks_[warp.index_in_cluster].local[data - warp.local_memory.data()];
}

Undefined::Origin Undefined::add(const Source& source) {
  sources_.push_back(source);
  return static_cast<Origin>(sources_.size() - 1);
}

Undefined::Origin Undefined::of_memory(const Warp& warp, u32 lane, u64 address) {
  if (const auto found = stored_.find(&warp.checker->cell_at(address)); found != stored_.end())
    return found->second.origin;
  return add({warp.hollow_wait ? Rule::EarlyUse : Rule::UnwrittenValue, warp.site(lane, address),
              warp.hollow_wait});
}

u8 Undefined::undefined_bits(u64 address) const {
  const Cell& cell = cluster_.checker->cell_at(address);
  const auto has = [&](u32 bytes) { return (bytes >> address % kGranule & 1) != 0; };
  if (has(cell.written)) return 0;
  const auto found = stored_.find(&cell);
  return ~((has(cell.halves_written[0]) ? 0x0F : 0) | (has(cell.halves_written[1]) ? 0xF0 : 0) |
           (found != stored_.end() ? found->second.defined_bits[address % kGranule] : 0));
}

Undefined::Spoilt& Undefined::spoil(u64 address, u16 bytes, Origin origin) {
  Cell& cell = cluster_.checker->cell_at(address);
  cell.written &= ~bytes;
  for (u16& half : cell.halves_written) half &= ~bytes;
  Spoilt& spoilt = stored_[&cell];
  spoilt.origin = origin;
  return spoilt;
}

void Undefined::spoil_byte(u64 address, u8 bits, Origin origin) {
  spoil(address, granule_mask(address, 1), origin).defined_bits[address % kGranule] = ~bits;
}

void Undefined::replace(const Warp& warp, u32 lane, u64 address, u32 bytes, u64 bits) {
  if (space_of(address) != Space::Shared) return;
  for (u32 at = 0; at < bytes; ++at) {
    const u8 before = undefined_bits(address + at);
    const u8 after = before & ~bit_field(bits, 8 * at, 8);
    if (after == before) continue;
    Cell& cell = cluster_.checker->cell_at(address + at);
    if (after == 0) {
      cell.written |= granule_mask(address + at, 1);
    } else {
      spoil_byte(address + at, after, of_memory(warp, lane, address + at));
      cell.holds_garbage = true;
    }
  }
}

void Undefined::copy(const Warp& warp, u64 to, u64 from, u32 bytes) {
  Checker& checker = *warp.checker;
  for (u32 at = 0; at < bytes; ++at) {
    if (const u8 bits = undefined_bits(from + at); bits != 0) {
      spoil_byte(to + at, bits, of_memory(warp, first_lane(warp.active), from + at));
      checker.cell_at(to + at).holds_garbage |= checker.cell_at(from + at).holds_garbage;
    }
  }
}

void Undefined::spoil_tensor(u32 rank, u32 lane, u32 column, u32 columns, Origin origin) {
  for (u32 at = column; at < column + columns; ++at)
    spoil(tensor_address(rank, lane, at), kWholeStrip, origin);
}

void Undefined::load(Warp& warp, const Transfer& transfer, bool met_unwritten, const Move& move) {
  const Places& places = transfer.places;
  const bool from_local = warp.holds_undefined && transfer.lanes != 0 &&
                          space_of(places.address[first_lane(transfer.lanes)]) == Space::Local;
  if (!met_unwritten && places.strays == 0 && !from_local && !transfer.fresh) return;

  const File file = file_of(warp);
  Scratch marks;
  PerLane<std::optional<Origin>> origins;
  std::optional<Origin> any;
  for (const u32 lane : Each(transfer.lanes)) {
    for (u32 byte = 0; byte < transfer.bytes; ++byte) {
      const u64 address = places.address[lane] + byte;
      std::byte& mark = marks.data[lane][byte] = {};
      std::optional<Origin>& origin = origins[lane];
      if ((transfer.used >> byte & 1) == 0) continue;
      if (contains(places.strays, lane_bit(lane)) && !places.array->holds(warp, address, 1)) {
        mark = ~mark;
        if (!origin) origin = add({Rule::ArrayBounds, warp.site(lane, address), {}, places.array});
      } else if (space_of(address) == Space::Shared) {
        mark = static_cast<std::byte>(undefined_bits(address));
        if (mark != std::byte{} && !origin) origin = of_memory(warp, lane, address);
      } else if (space_of(address) == Space::Local) {
        const auto& [bits, from] = local_mark(warp, places.data[lane] + byte);
        if ((mark = bits) != std::byte{}) origin = from;
      } else if (transfer.fresh && ((*transfer.fresh)[lane] >> byte & 1) != 0) {
        mark = ~mark;
        if (!origin) origin = add({Rule::UnwrittenGlobal, warp.site(lane, address)});
      }
      if (!any) any = origin;
    }
  }
  if (!any) return;
  run_on(file.rows(), warp, [&] { move(marks); });
  for (const Reg word : transfer.regs) {
    for (const u32 lane : Each(warp.active))
      file.set(word, lane, file.bits(word)[lane], origins[lane].value_or(*any));
  }
}

void Undefined::store(Warp& warp, const Transfer& transfer, const Move& move) {
  if (!warp.holds_undefined) return;
  const File file = file_of(warp);
  const Places& places = transfer.places;
  const auto origin_for = [&](u32 lane) {
    std::optional<Origin> any;
    for (const Reg word : transfer.regs) {
      const LaneMask lanes = file.lanes(word) & warp.active;
      if (contains(lanes, lane_bit(lane))) return std::optional(file.origin(word, lane));
      if (lanes != 0) any = file.origin(word, first_lane(lanes));
    }
    return any;
  };
  if (!origin_for(0) && space_of(places.address[first_lane(transfer.lanes)]) != Space::Local)
    return;

  Scratch marks;
  run_on(file.rows(), warp, [&] { move(marks); });
  for (const u32 lane : Each(transfer.lanes)) {
    const Origin origin = origin_for(lane).value_or(Origin{});
    for (u32 byte = 0; byte < transfer.bytes; ++byte) {
      const u64 address = places.address[lane] + byte;
      const std::byte* const data = places.data[lane] + byte;
      const std::byte mark = marks.data[lane][byte];
      if (space_of(address) == Space::Local) {
        local_mark(warp, data) = {mark, origin};
      } else if (mark != std::byte{} && space_of(address) == Space::Shared) {
        spoil_byte(address, static_cast<u8>(mark), origin);
        warp.checker->cell_at(address).holds_garbage |= !is_of_nan(static_cast<u32>(*data));
      } else if (mark != std::byte{}) {
        report(origin, warp.site(lane, address), "the value is stored here");
        break;
      }
    }
  }
}

void Undefined::shuffle(Warp& warp, Reg out, Reg in, const PerLane<u8>& sources) {
  const File file = file_of(warp);
  const Row bits = file.bits(in);
  const PerLane<Origin> origins = file.origins(in);
  for (const u32 lane : Each(warp.active)) {
    const u32 from = sources[lane];
    from < kLanes ? file.set(out, lane, bits[from], origins[from])
                  : file.set(out, lane, ~0U, add({Rule::AbsentLane, warp.site(lane)}));
  }
}

void Undefined::rearrange(Warp& warp, Reg out, Reg in, const std::function<void()>& move) {
  const File file = file_of(warp);
  const LaneMask lanes = file.lanes(in);
  if (lanes == 0) return file.define(out, kAllLanes);
  const Origin origin = file.origin(in, first_lane(lanes));
  run_on(file.rows(), warp, move);
  for (u32 lane = 0; lane < kLanes; ++lane) file.set(out, lane, file.bits(out)[lane], origin);
}

void Undefined::require_written(const Touch& touch) { as_nan(touch, false); }

void Undefined::require_local(const Warp& warp, u32 lane, std::span<const std::byte> bytes) {
  for (const std::byte& byte : bytes) {
    if (const auto [bits, origin] = local_mark(warp, &byte); bits != std::byte{})
      return report(origin, warp.site(lane), "the value is used here");
  }
}

void Undefined::define_local(const Warp& warp, std::span<const std::byte> bytes) {
  for (const std::byte& byte : bytes) local_mark(warp, &byte) = {};
}

std::optional<Undefined::Origin> Undefined::as_nan(const Touch& touch, bool format_has_nan) {
  if (!touch.unwritten) return std::nullopt;
  const Warp& warp = touch.warps[0];
  const Origin origin = of_memory(warp, first_lane(touch.lanes), *touch.unwritten);
  if (format_has_nan && !touch.met_garbage) return origin;
  report(origin, warp.site(first_lane(touch.lanes), touch.unwritten), "the value is used here");
  return std::nullopt;
}

std::optional<Undefined::Origin> Undefined::as_nan(Warp& warp, std::span<const Reg> regs,
                                                   bool format_has_nan) {
  if (!warp.holds_undefined) return std::nullopt;
  const File file = file_of(warp);
  std::optional<Origin> found;
  for (const Reg word : regs) {
    for (const u32 lane : Each(file.lanes(word))) {
      found = file.origin(word, lane);
      for (u32 low = 0; low < 32; low += 8) {
        if (bit_field(file.bits(word)[lane], low, 8) == 0 ||
            (format_has_nan && is_of_nan(warp.get(word, lane) >> low)))
          continue;
        report(*found, warp.site(lane), "the value is used here");
        return std::nullopt;
      }
    }
  }
  return found;
}

void Undefined::mark_nans(Warp& warp, std::span<const Reg> regs, bool are_halves, Origin origin) {
  const File file = file_of(warp);
  const auto of_half = [](u32 half) { return (half & 0x7FFF) > 0x7C00 ? 0xFFFFU : 0; };
  for (const Reg word : regs) {
    for (u32 lane = 0; lane < kLanes; ++lane) {
      const u32 value = warp.get(word, lane);
      // Tensor memory keeps a float16 sum alone in a word.
      const u32 nans = are_halves || value <= 0xFFFF ? of_half(value) | of_half(value >> 16) << 16
                       : (value & 0x7FFFFFFF) > 0x7F800000 ? ~0U
                                                           : 0;
      if (nans != 0 && file.bits(word)[lane] == 0) file.set(word, lane, nans, origin);
    }
  }
}

void Undefined::define(Warp& warp, std::span<const Reg> regs, LaneMask lanes) {
  if (!warp.holds_undefined) return;
  for (const Reg reg : regs) file_of(warp).define(reg, lanes);
}

void Undefined::report(Warp& warp, const RegisterUse& operand, LaneMask lanes) {
  const File file = file_of(warp);
  if ((lanes &= file.lanes(operand.reg)) == 0) return;
  const bool branches = operand.role == RegisterUse::Role::Guard;
  report(file.origin(operand.reg, first_lane(lanes)), warp.site(first_lane(lanes)),
         branches                                     ? "the value decides a branch here"
         : operand.role == RegisterUse::Role::Address ? "the value makes an address here"
                                                      : "the value is used here");
}

void Undefined::report(Origin origin, const Site& use, std::string_view what) {
  const Source& source = sources_[static_cast<u32>(origin)];
  const u32 pc = source.site.pc;
  cluster_.report.add(source.rule, pc, source.hollow_wait ? source.hollow_wait->pc : pc, [&] {
    const Warp& warp = cluster_.warps[source.site.warp];
    Report::Account account{
        "a shuffle reads a lane that takes no part in it",
        {{source.site, fmt::format("read by {}", warp.kernel->code[pc].opcode)}}};
    if (source.hollow_wait) {
      account.message =
          "read of data that has not arrived: the wait before it passed at once, on the parity of "
          "a phase that never was";
      account.parties.push_back({*source.hollow_wait});
    } else if (source.site.address) {
      account.message = source.array != nullptr
                            ? source.array->complaint(warp, *source.site.address, false)
                            : fmt::format("read of {} memory that nothing has written",
                                          name_of(space_of(*source.site.address)));
    }
    if (use.pc != pc) account.parties.push_back({use, std::string(what)});
    return account;
  });
}

}  // namespace flatir::sim
