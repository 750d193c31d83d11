#include <flatir/sim/check/checker.h>
#include <flatir/sim/isa/floating.h>
#include <flatir/sim/isa/tensor_memory.h>
#include <flatir/sim/machine/cluster.h>

#include <algorithm>
#include <charconv>
#include <cstring>

namespace flatir::sim {
namespace {

using Allocation = TensorMemory::Allocation;

std::optional<Step> check_columns(const Warp& warp, u32 columns) {
  if (std::has_single_bit(columns) && columns >= 32 && columns <= TensorMemory::kColumns)
    return std::nullopt;
  return warp.fail(Kind::TensorMemory,
                   "tensor memory comes in powers of two from 32 to 512 columns, not {}", columns);
}

std::optional<u32> find_room(const TensorMemory& memory, u32 columns) {
  for (u32 column = 0; column < TensorMemory::kColumns; column += columns) {
    const auto overlaps = [&](const Allocation& it) {
      return column < it.column + it.columns && it.column < column + columns;
    };
    if (std::ranges::none_of(memory.allocated, overlaps)) return column;
  }
  return std::nullopt;
}

Step allocate(Warp& warp, const Address& result, u32 columns) {
  TensorMemory& memory = warp.block->tensor;
  if (const auto step = check_columns(warp, columns)) return *step;
  if (memory.relinquished)
    return warp.fail(Kind::TensorMemory, "the block allocates after giving up its permit");
  for (const auto* list : {&memory.allocated, &memory.freed}) {
    if (std::ranges::any_of(*list, [&](const Allocation& it) { return it.columns < columns; })) {
      return warp.fail(Kind::TensorMemory, "an allocation of {} columns follows a smaller one",
                       columns);
    }
  }
  const u64 address = result.of(warp, 0);
  std::byte* const data = locate(warp, 0, Window::Shared, address, {4, 4, true});
  if (data == nullptr) return Step::Fault;
  const std::optional<u32> column = find_room(memory, columns);
  if (!column) {
    return warp.hold(kAllLanes, [&] {
      return fmt::format("waits for {} free columns of tensor memory", columns);
    });
  }

  memory.cells.resize(std::size_t{TensorMemory::kRows} / kStripRows * TensorMemory::kColumns);
  for (u32 lane = 0; lane < TensorMemory::kRows; lane += kStripRows) {
    std::memset(memory.strip(lane, *column), kPoison, columns * sizeof(Strip));
  }
  memory.allocated.push_back(
      {*column, columns, warp.site(0, tensor_address(warp.block->rank, 0, *column))});
  std::memcpy(data, &*column, 4);
  if (Checker* checker = warp.checker) {
    checker->forget_tensor(warp.block->rank, *column, columns);
    Touch touch =
        checker->by(warp, kAllLanes, {.writes = true, .collective = true, .by_each_lane = true});
    checker->touch(touch, address, 4);
  }
  return Step::Next;
}

Step deallocate(Warp& warp, u32 address, u32 columns) {
  TensorMemory& memory = warp.block->tensor;
  const auto is_it = [&](const Allocation& it) {
    return it.column == address && it.columns == columns;
  };
  const auto found = std::ranges::find_if(memory.allocated, is_it);
  if (found == memory.allocated.end()) {
    const auto freed = std::ranges::find_if(memory.freed, is_it);
    if (freed == memory.freed.end()) {
      return warp.fail(Kind::TensorMemory,
                       "no allocation of {} columns starts at tensor address {:#x}", columns,
                       address);
    }
    warp.cluster->report.add(Rule::DoubleFree, warp.pc, freed->site.pc, [&] {
      return Report::Account{"tensor memory is freed twice",
                             {{warp.site(0, freed->site.address)}, {freed->site}}};
    });
    return Step::Next;
  }
  std::erase_if(memory.freed, is_it);
  memory.freed.push_back({address, columns, warp.site(0, found->site.address)});
  memory.allocated.erase(found);
  warp.cluster->signal();
  if (Checker* checker = warp.checker) {
    Touch touch = checker->by(warp, kAllLanes, {.writes = true, .collective = true});
    for (u32 lane = 0; lane < TensorMemory::kRows; lane += kStripRows) {
      checker->touch_tensor(touch, warp.block->rank, lane, address, columns);
    }
  }
  return Step::Next;
}

/// Does this block's half of what a pair does together. The manual lets a warp wait for its peer's,
/// so here it always does, and neither goes on before both halves are done.
template <class Half>
Step with_peer(Warp& warp, std::string_view operation, const Half& half) {
  const u32 rank = warp.block->rank ^ 1;
  auto& mine = warp.block->tensor.pair_steps;
  const auto& theirs = warp.cluster->blocks[rank].tensor.pair_steps;
  if (warp.pair_step == 0) {
    mine.push_back({operation});
    warp.pair_step = static_cast<u32>(mine.size());
    warp.cluster->signal();
    if (warp.checker != nullptr && operation == "alloc")
      warp.checker->need_started(warp, kAllLanes, rank, Rule::PeerAssumed, warp.site());
  }
  const u32 at = warp.pair_step - 1;
  if (at < theirs.size() && !mine[at].is_done) {
    if (theirs[at].operation != operation)
      return warp.fail(Kind::TensorMemory, "one block of a pair allocates where the other frees");
    if (const Step step = half(warp); step != Step::Next) return step;
    mine[at].is_done = true;
    warp.cluster->signal();
  }
  if (at >= theirs.size() || !theirs[at].is_done) {
    return warp.hold(kAllLanes, [&] {
      return fmt::format("waits for the block of rank {} to join its pair's tcgen05.{}", rank,
                         operation);
    });
  }
  warp.pair_step = 0;
  return Step::Next;
}

/// Which cell each thread's registers stand for. The manual shows these only as pictures; they are
/// CuTe's `Copy_Traits` for the same instructions.
struct Shape {
  std::string_view name;
  u32 lanes;
  /// For `.x1`.
  u32 registers;
  u32 columns;
  TensorPlace (*cell)(u32 thread, u32 reg);
};

constexpr Shape kShapes[] = {
    {"32x32b", 32, 1, 1, [](u32 t, u32 r) { return TensorPlace{t, r}; }},
    {"16x32bx2", 16, 1, 1, [](u32 t, u32 r) { return TensorPlace{t % 16, r}; }},
    {"16x64b", 16, 1, 2,
     [](u32 t, u32 r) { return TensorPlace{t / 4 + t % 2 * 8, 2 * r + t / 2 % 2}; }},
    {"16x128b", 16, 2, 4,
     [](u32 t, u32 r) { return TensorPlace{t / 4 + r % 2 * 8, r / 2 * 4 + t % 4}; }},
    {"16x256b", 16, 4, 8,
     [](u32 t, u32 r) {
       return TensorPlace{t / 4 + r / 2 % 2 * 8, r / 4 * 8 + t % 4 * 2 + r % 2};
     }},
};

/// `.red`: the least or the greatest of what each thread loads.
struct LoadReduction {
  enum class Of : u8 { Unsigned, Signed, Floats };

  Of type = Of::Unsigned;
  bool is_maximum = false;
  bool of_magnitudes = false;
  bool nan_wins = false;
  Reg result;

  static LoadReduction decode(Decoder& d) {
    const std::string_view type = d.require("f32 u32 s32");
    const bool is_float = type == "f32";
    return {is_float        ? Of::Floats
            : type == "s32" ? Of::Signed
                            : Of::Unsigned,
            d.require("min max") == "max", is_float && d.take("abs"), is_float && d.take("NaN")};
  }

  [[nodiscard]] u32 choose(u32 a, u32 b) const {
    if (type != Of::Floats) {
      const u32 flip = type == Of::Signed ? 0x80000000 : 0;
      return ((a ^ flip) < (b ^ flip)) == is_maximum ? b : a;
    }
    const auto number = [&](u32 bits) {
      const auto value = std::bit_cast<float>(of_magnitudes ? bits & 0x7FFFFFFF : bits);
      return is_maximum ? -value : value;
    };
    const float least = minimum(number(a), number(b), nan_wins);
    return std::isnan(least) ? nan_of(kFloat32) : std::bit_cast<u32>(is_maximum ? -least : least);
  }

  void operator()(Warp& warp, std::span<const Reg> regs) const {
    Row chosen = *warp[regs[0]];
    for (const Reg reg : regs.subspan(1)) {
      for (u32 lane = 0; lane < kLanes; ++lane)
        chosen[lane] = choose(chosen[lane], warp.get(reg, lane));
    }
    *warp[result] = chosen;
  }
};

/// `tcgen05.ld` and `tcgen05.st`.
struct Transfer {
  const Shape* shape;
  TensorAddress address;
  std::vector<Reg> regs;
  /// For `.16x32bx2`, how many columns further on the last sixteen threads are.
  u32 split = 0;
  bool stores = false;
  /// Whether a register stands for the low halves of two columns.
  bool packs = false;
  std::optional<LoadReduction> reduction;
  /// For each register and thread, where its cell lies after that of the address.
  std::vector<u32> offsets;

  void place_cells() {
    for (u32 at = 0; at < regs.size() * kLanes; ++at) {
      const TensorPlace cell = shape->cell(at % kLanes, at / kLanes);
      const u32 column = cell.column * (packs ? 2 : 1) + at % kLanes / 16 * split;
      offsets.push_back(TensorMemory::offset_of(cell.lane, column));
    }
  }

  void load(Warp& warp, const u32* cells) const {
    for (u32 at = 0; at < regs.size(); ++at) {
      Row& row = *warp[regs[at]];
      for (u32 thread = 0; thread < kLanes; ++thread) {
        const u32* const cell = cells + offsets[at * kLanes + thread];
        row[thread] = packs ? (cell[0] & 0xFFFF) | cell[kStripRows] << 16 : cell[0];
      }
    }
  }

  void store(std::span<const Row> values, u32* cells) const {
    for (u32 at = 0; at < offsets.size(); ++at) {
      const u32 value = values[at / kLanes][at % kLanes];
      u32* const cell = cells + offsets[at];
      cell[0] = packs ? value & 0xFFFF : value;
      if (packs) cell[kStripRows] = value >> 16;
    }
  }

  Step operator()(Warp& warp) const {
    if (const auto step = warp.gather_whole_warp()) return *step;
    if (!warp.is_uniform(address.operand.base)) {
      return warp.fail(Kind::TensorMemory, "the lanes of a warp name different tensor addresses");
    }
    const auto columns =
        static_cast<u32>(regs.size()) / shape->registers * shape->columns * (packs ? 2 : 1);
    const std::optional<TensorPlace> found =
        locate_tensor(warp, *warp.block, address.of(warp), split + columns);
    if (!found) return Step::Fault;
    TensorPlace place = *found;
    const u32 own = warp.index_in_block % 4 * kLanes;
    // Apache TVM gives every warp the address of the first one's lanes.
    if (place.lane < kLanes && own != 0) {
      warp.report(
          Rule::TensorLanes,
          warp.site(0, tensor_address(warp.block->rank, place.lane, place.column)),
          "the address names another warp's lanes of tensor memory; working kernels rely on "
          "getting the warp's own");
      place.lane += own;
    }
    if (place.lane < own || place.lane + shape->lanes > own + kLanes ||
        place.lane % kStripRows != 0) {
      return warp.fail(Kind::TensorMemory,
                       warp.site(0, tensor_address(warp.block->rank, place.lane, place.column)),
                       fmt::format("warp {} reaches lanes {} to {} of tensor memory, not {} to {}",
                                   warp.index_in_block, own, own + kLanes - 1, place.lane,
                                   place.lane + shape->lanes - 1));
    }

    const Work work = stores ? Work::TensorStore : Work::TensorLoad;
    std::vector<Row> values;
    for (const Reg reg : stores ? std::span(regs) : std::span<const Reg>())
      values.push_back(*warp[reg]);
    const Ticket ticket = warp.queue(work).issued() + 1;
    const auto origin =
        warp.checker != nullptr ? check(warp, work, ticket, place, columns) : std::nullopt;
    warp.queue(work).push([this, &warp, place, origin, values = std::move(values)] {
      u32* const cells = &warp.block->tensor.at(place.lane, place.column);
      stores ? store(values, cells) : load(warp, cells);
      if (reduction) (*reduction)(warp, regs);
      if (origin && !stores) warp.checker->undefined.mark_nans(warp, regs, packs, *origin);
    });
    if (!stores) warp.promise(regs, work, ticket);
    if (reduction) warp.promise({reduction->result}, work, ticket);
    return Step::Next;
  }

  /// Returns the origin of the undefined values that it may move.
  std::optional<Undefined::Origin> check(Warp& warp, Work work, Ticket ticket, TensorPlace place,
                                         u32 columns) const {
    Checker& checker = *warp.checker;
    Undefined& undefined = checker.undefined;
    const auto is_used = [&](Reg reg) {
      return stores || reduction || warp.kernel->used_rows[reg.row];
    };
    if (std::ranges::none_of(regs, is_used)) return std::nullopt;
    const auto stored = stores ? undefined.as_nan(warp, regs) : std::nullopt;
    Touch touch{{&warp, 1},
                kAllLanes,
                checker.order.queued(warp, work, ticket),
                {.writes = stores, .async_proxy = true, .collective = true}};
    for (u32 lane = place.lane; lane < place.lane + shape->lanes; lane += kStripRows) {
      for (u32 half = 0; half < (split != 0 ? 2 : 1); ++half) {
        const u32 column = place.column + half * split;
        checker.touch_tensor(touch, warp.block->rank, lane, column, columns);
        if (stored) undefined.spoil_tensor(warp.block->rank, lane, column, columns, *stored);
      }
    }
    // The least or the greatest of some values may pass over a NaN.
    return undefined.as_nan(touch, !reduction);
  }
};

}  // namespace

std::optional<TensorPlace> locate_tensor(Warp& warp, const Block& block, u32 address, u32 columns) {
  TensorPlace place{address >> 16, address & 0xFFFF};
  const Site site = warp.site(first_lane(warp.active),
                              tensor_address(block.rank, place.lane & 0xFF, place.column));
  if (place.lane >= 2 * TensorMemory::kRows) {
    warp.fail(Kind::TensorMemory, site,
              fmt::format("tensor memory has 128 lanes, and no lane {}", place.lane));
    return std::nullopt;
  }
  if (place.lane >= TensorMemory::kRows) {
    warp.report(Rule::TensorLanes, site,
                "tensor memory has 128 lanes; cards have been seen to ignore the next bit");
    place.lane -= TensorMemory::kRows;
  }
  u32 covered = 0;
  for (const Allocation& it : block.tensor.allocated) {
    const u32 start = std::max(it.column, place.column);
    covered += std::max(std::min(it.column + it.columns, place.column + columns), start) - start;
  }
  if (covered == columns) return place;
  warp.fail(
      Kind::TensorMemory, site,
      fmt::format("columns {} to {} of tensor memory are not all allocated{}", place.column,
                  place.column + columns - 1, &block == warp.block ? "" : " in the peer block"));
  return std::nullopt;
}

u32 decode_cta_group(Decoder& d) {
  const u32 size = d.require("cta_group::1 cta_group::2").ends_with('1') ? 1 : 2;
  u32& others = d.frame.assembly.cta_group;
  if (others != 0 && others != size)
    d.reject("all tcgen05 instructions of a kernel need the same .cta_group");
  return others = size;
}

/// In a pair, each block's warp manages its own half.
void decode_tensor_allocation(Decoder& d, std::string_view operation) {
  const u32 blocks = decode_cta_group(d);
  d.require("sync");
  d.require("aligned");
  const auto emit = [&](auto effect) {
    d.emit([=](Warp& warp) {
      if (warp.cluster->blocks.size() % blocks != 0) {
        return warp.fail(Kind::TensorMemory, ".cta_group::2 needs a cluster of pairs of blocks");
      }
      if (const auto step = warp.gather_whole_warp()) return *step;
      const bool meets = blocks == 2 && operation != "relinquish_alloc_permit";
      return meets ? with_peer(warp, operation, effect) : effect(warp);
    });
  };
  if (operation == "relinquish_alloc_permit") {
    return emit([](Warp& warp) {
      warp.block->tensor.relinquished = true;
      return Step::Next;
    });
  }
  d.require("b32");
  if (operation == "alloc") {
    const Address result = d.address(d.window("shared::cta"));
    emit([result, columns = d.source("u32")](Warp& warp) {
      return allocate(warp, result, warp.get(columns));
    });
  } else {
    const Reg address = d.source("u32");
    emit([address, columns = d.source("u32")](Warp& warp) {
      return deallocate(warp, warp.get(address), warp.get(columns));
    });
  }
}

void decode_tensor_transfer(Decoder& d, bool stores) {
  d.require("sync");
  d.require("aligned");
  std::optional<LoadReduction> reduction;
  if (!stores && d.take("red")) {
    reduction = LoadReduction::decode(d);
    if (d.has("x1 16x64b 16x128b 16x256b pack::16b")) d.reject(".red has no such shape");
  } else {
    d.require("b32");
  }
  const Shape& shape = *std::ranges::find(
      kShapes, d.require("32x32b 16x32bx2 16x64b 16x128b 16x256b"), &Shape::name);
  const std::string_view repeat = d.require("x1 x2 x4 x8 x16 x32 x64 x128");
  std::size_t count = 0;
  std::from_chars(repeat.data() + 1, repeat.data() + repeat.size(), count);
  count *= shape.registers;
  if (count > 128) d.reject("it would move more than 128 registers");

  std::vector<Reg> regs = stores ? std::vector<Reg>() : d.destinations(Type::named("b32"), count);
  if (reduction) reduction->result = d.destination("b32");
  const TensorAddress address(d);
  const u64 half_offset = shape.name == "16x32bx2" ? d.immediate() : 0;
  const auto split = static_cast<u16>(half_offset);
  if (split != half_offset) d.reject("a second half on other lanes is not modelled");
  if (stores) regs = d.carried(d.sources(Type::named("b32"), count));
  Transfer transfer{&shape,   address, std::move(regs),
                    split,    stores,  d.take(stores ? "unpack::16b" : "pack::16b"),
                    reduction};
  transfer.place_cells();
  d.emit(std::move(transfer));
}

}  // namespace flatir::sim
