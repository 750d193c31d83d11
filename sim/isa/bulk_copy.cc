#include <flatir/sim/check/checker.h>
#include <flatir/sim/isa/bulk_copy.h>
#include <flatir/sim/isa/copy_plan.h>
#include <flatir/sim/isa/mbarrier.h>

#include <algorithm>
#include <memory>

namespace flatir::sim {
namespace {

constexpr u32 kBytesPerStep = 128;
/// `gather4` and `scatter4` take a column, and then this many rows.
constexpr u32 kGatheredRows = 4;

struct BulkCopy {
  bool stores = false;
  /// `gather4` or `scatter4`.
  bool gathers = false;
  /// The tile, and the other end: a tensor map with coordinates, or an address with a size.
  Address tile;
  Address other;
  std::vector<Reg> coordinates;
  Reg size;
  Address barrier;
  std::optional<Reg> multicast;
  bool signals_pair = false;
  std::string_view reduction;
  std::optional<Type> reduced_type;

  Step operator()(Warp& warp) const {
    const LaneMask lanes = warp.active;
    for (const u32 lane : Each(stores ? 0 : lanes)) {
      if (const auto step = await_barriers(warp, lane)) return *step;
    }
    for (const u32 lane : Each(lanes)) {
      warp.active = lane_bit(lane);
      auto plan = std::make_shared<CopyPlan>();
      if (!(coordinates.empty() ? plan_range(warp, lane, *plan) : plan_box(warp, lane, *plan)))
        return Step::Fault;
      // A swizzle moves chunks within their 128-byte line.
      const Extent extent{round_up(plan->tile_bytes, plan->swizzle.span),
                          coordinates.empty() ? kChunk : 128, !stores};
      if (locate(warp, lane, tile.window, tile.of(warp, lane), extent) == nullptr)
        return Step::Fault;
      check_tile_bounds(warp, lane, *plan);
      for (const CopyPlan::Run& run : plan->runs) count_range(warp, run.address, run.bytes, stores);
      warp.cluster->steps += plan->tile_bytes / kBytesPerStep;
      stores ? issue_store(warp, lane, plan) : issue_load(warp, lane, plan);
    }
    return Step::Next;
  }

  void check_tile_bounds(const Warp& warp, u32 lane, const CopyPlan& plan) const {
    const SharedArray* array = array_of(warp, tile);
    const u64 start = tile.of(warp, lane);
    if (array == nullptr || array->holds(warp, start, plan.tile_bytes) ||
        (stores && plan.is_clipped))
      return;
    warp.report(Rule::ArrayBounds, warp.site(lane, start), array->complaint(warp, start, !stores));
  }

  /// The map is in use for as long as the copy reads.
  void check_map(Warp& warp, u32 lane, Stamp stamp) const {
    if (coordinates.empty()) return;
    Touch read{{&warp, 1}, warp.active, stamp, {.of_map = true}};
    warp.checker->touch(read, other.of(warp, lane), TensorMap::kBytes);
  }

  static Use writing(const CopyPlan& plan) {
    return {.writes = true,
            .async_proxy = true,
            .strong_bytes = static_cast<u8>(plan.reduction ? plan.reduction->bytes() : 0)};
  }

  /// A bit for the rank of each block that a load writes to.
  [[nodiscard]] u32 targets(const Warp& warp, u32 lane) const {
    return multicast ? warp.get<u16>(*multicast, lane) : 1U << rank_of(tile.of(warp, lane)) % 32;
  }

  [[nodiscard]] u64 barrier_for(const Warp& warp, u32 lane, u32 target) const {
    const u64 named = barrier.of(warp, lane);
    if (!multicast) return named;
    return shared_address(signals_pair ? (target & ~1U) | (rank_of(named) & 1) : target,
                          offset_of(named));
  }

  std::optional<Step> await_barriers(Warp& warp, u32 lane) const {
    if (multicast &&
        (targets(warp, lane) == 0 || targets(warp, lane) >> warp.cluster->blocks.size() != 0)) {
      return warp.fail(Kind::Misuse, "the multicast mask {:#x} does not fit a cluster of {}",
                       targets(warp, lane), warp.cluster->blocks.size());
    }
    for (const u32 target : Each(targets(warp, lane))) {
      const u64 at = barrier_for(warp, lane, target);
      if (const auto step = await_mbarrier(warp, lane, Window::SharedCluster, at)) return step;
      if (target < warp.cluster->blocks.size() &&
          (rank_of(at) ^ target) > (signals_pair ? 1U : 0U)) {
        return warp.fail(Kind::Misuse,
                         "a copy to the block of rank {} cannot signal an mbarrier in rank {}{}",
                         target, rank_of(at), signals_pair ? "" : " without .cta_group::2");
      }
    }
    return std::nullopt;
  }

  bool add_run(Warp& warp, u32 lane, CopyPlan& plan, Window window, CopyPlan::Run run) const {
    run.data = locate(warp, lane, window, run.address, {run.bytes, kChunk, stores});
    plan.runs.push_back(run);
    return run.data != nullptr;
  }

  bool plan_reduction(Warp& warp, CopyPlan& plan, const Type& type) const {
    plan.reduction = Reduction::of(reduction, type);
    if (!plan.reduction)
      warp.fail(Kind::Misuse, "there is no .{} reduction of {}", reduction, type.name);
    return plan.reduction.has_value();
  }

  bool plan_range(Warp& warp, u32 lane, CopyPlan& plan) const {
    plan.tile_bytes = warp.get(size, lane);
    if (plan.tile_bytes % kChunk != 0) {
      warp.fail(Kind::Misaligned, "a bulk copy of {} bytes is not of a multiple of 16",
                plan.tile_bytes);
      return false;
    }
    if (reduced_type && !plan_reduction(warp, plan, *reduced_type)) return false;
    // The manual says so of this form. Through a tensor map, flushing is a type of its own.
    plan.reduction_flushes = reduced_type && reduced_type->name == "f32";
    return add_run(warp, lane, plan, other.window,
                   {.address = other.of(warp, lane), .bytes = plan.tile_bytes});
  }

  std::optional<TensorMap> read_map(Warp& warp, u32 lane) const {
    const u64 address = other.of(warp, lane);
    const std::byte* bytes =
        locate(warp, lane, other.window, address, {TensorMap::kBytes, TensorMap::kAlignment});
    if (bytes == nullptr) return std::nullopt;
    const TensorMap map = TensorMap::read(bytes);
    if (!map.is_intact()) {
      warp.fail(Kind::Misuse, "the operand is not a valid tensor map");
    } else if (gathers && (map.rank != 2 || map.box[1] != 1)) {
      warp.fail(Kind::Misuse, "four rows need a tensor map of rank 2 whose box has one row");
    } else if (!gathers && map.rank != coordinates.size()) {
      warp.fail(Kind::Misuse, "{} coordinates for a tensor map of rank {}", coordinates.size(),
                map.rank);
    } else if (stores && map.element().name == "b4x16_p64") {
      warp.fail(Kind::Misuse, "a tensor map of b4x16_p64 can only be loaded from");
    } else if (!stores && map.element().is_padded() && map.pattern().atom == 64) {
      warp.fail(Kind::Misuse, "a padded type cannot be loaded with swizzle atoms of 64 bytes");
    } else if (tile.window == Window::SharedCluster &&
               warp.cluster->launch.chip.packed_loads_need_cta &&
               (map.element().bits < 8 || map.swizzle > TensorMap::kWidestSwizzle)) {
      warp.fail(Kind::Misuse,
                "on this card, packed types and wide swizzle atoms need .shared::cta");
    } else if (reduction == "add" && is_among(map.element().name, "s64 f64")) {
      warp.fail(Kind::Misuse, "there is no .add reduction through a tensor map of {}",
                map.element().name);
    } else if (stores && is_among(map.element().name, "f32.ftz tf32 tf32.ftz")) {
      warp.fail(Kind::Unsupported, "a store through a tensor map of {} is not modelled",
                map.element().name);
    } else if (map.swizzle != 0 && map.row_bytes() != map.pattern().span) {
      warp.fail(Kind::Unsupported, "a box {} bytes wide under a swizzle of {} is not modelled",
                map.row_bytes(), map.pattern().span);
    } else {
      return map;
    }
    return std::nullopt;
  }

  bool plan_box(Warp& warp, u32 lane, CopyPlan& plan) const {
    const std::optional<TensorMap> found = read_map(warp, lane);
    if (!found) return false;
    const TensorMap& map = *found;
    const TensorMap::ElementType& element = map.element();
    if (!reduction.empty() && !plan_reduction(warp, plan, Type::named(element.name))) return false;
    std::array<s64, TensorMap::kMaxRank> corner{};
    for (std::size_t at = 0; at < coordinates.size(); ++at)
      corner[at] = warp.get<s32>(coordinates[at], lane);
    if (stores && std::ranges::min(corner) < 0) {
      warp.fail(Kind::Misuse, "a tensor store cannot start at a negative coordinate");
      return false;
    }
    if (const s64 bytes = element.is_padded() ? 16 * element.bits : kChunk;
        corner[0] * element.bits % (8 * bytes) != 0) {
      warp.fail(Kind::Misaligned,
                "the box starts at element {} of a row, which is not at a multiple of {} bytes",
                corner[0], bytes);
      return false;
    }
    const auto rows = gathers ? kGatheredRows : static_cast<u32>(map.box_bytes() / map.row_bytes());
    plan.tile_bytes = rows * map.row_bytes();
    plan.swizzle = map.pattern();
    plan.element = &element;
    plan.fills_with_nan = map.fills_with_nan != 0;
    plan.runs.reserve(rows);

    const s64 first = std::max<s64>(corner[0], 0);
    const s64 width = std::min(corner[0] + map.box[0], static_cast<s64>(map.extents[0])) - first;
    for (u32 row = 0; row < rows && width > 0; ++row) {
      CopyPlan::Run run{.address = map.address + static_cast<u64>(first) * element.bits / 8,
                        .offset = row * map.row_bytes() +
                                  static_cast<u32>(first - corner[0]) * element.shared_bits / 8,
                        .bytes = static_cast<u32>(width) * element.bits / 8};
      bool inside = true;
      for (u32 axis = 1, rest = row; axis < map.rank; rest /= map.count(axis++)) {
        const auto at = static_cast<u64>(gathers ? corner[1 + row]
                                                 : corner[axis] + s64{rest % map.count(axis)} *
                                                                      map.steps[axis]);
        inside &= at < map.extents[axis];
        run.address += at * map.strides[axis];
      }
      if (inside && !add_run(warp, lane, plan, Window::Global, run)) return false;
    }
    if (stores && !plan.runs.empty() && plan.runs[0].bytes % kChunk != 0) {
      warp.report(
          Rule::RaggedStore, warp.site(lane, plan.runs[0].address),
          fmt::format("the tensor's rows end {} bytes past a multiple of 16, and a card is "
                      "reported to store on to the next; pad them, or store the tail otherwise",
                      plan.runs[0].bytes % kChunk));
    }
    plan.is_clipped = plan.runs.size() != rows || width != map.box[0];
    return true;
  }

  void issue_load(Warp& warp, u32 lane, const std::shared_ptr<CopyPlan>& plan) const {
    const u32 offset = offset_of(tile.of(warp, lane));
    bool has_read = false;
    for (const u32 target : Each(targets(warp, lane))) {
      const Stamp stamp = deliver(
          warp,
          {.barrier = barrier_for(warp, lane, target),
           .address = shared_address(target, offset),
           .bytes = plan->tile_bytes,
           .use = writing(*plan),
           .counted_bytes = plan->unpadded_bytes()},
          [=, &block = warp.cluster->blocks[target]] { plan->load(block.shared.data(), offset); });
      if (warp.checker == nullptr || std::exchange(has_read, true)) continue;
      Touch read{{&warp, 1}, warp.active, stamp, {.async_proxy = true}};
      for (const CopyPlan::Run& run : plan->runs) warp.checker->touch(read, run.address, run.bytes);
      if (read.unwritten && !plan->reduction) {
        warp.checker->undefined.copy(warp, shared_address(target, offset), plan->runs[0].address,
                                     plan->tile_bytes);
      } else {
        warp.checker->undefined.require_written(read);
      }
      check_map(warp, lane, stamp);
    }
  }

  void issue_store(Warp& warp, u32 lane, const std::shared_ptr<CopyPlan>& plan) const {
    const u32 offset = offset_of(tile.of(warp, lane));
    const Ticket ticket = warp.queue(Work::BulkRead).push([=, &warp] {
      plan->store(warp.block->shared.data(), offset);
    });
    warp.queue(Work::BulkWrite).push([ticket, &warp] {
      warp.queue(Work::BulkRead).perform_through(ticket);
    });
    warp.bulk_store_pc = warp.pc;
    Checker* checker = warp.checker;
    if (checker == nullptr) return;
    Touch read{{&warp, 1},
               warp.active,
               checker->order.queued(warp, Work::BulkRead, ticket),
               {.async_proxy = true}};
    Touch write{{&warp, 1},
                warp.active,
                checker->order.queued(warp, Work::BulkWrite, ticket),
                writing(*plan)};
    plan->for_each_piece(offset, [&](std::byte*, u32 at, u32 bytes) {
      checker->touch(read, shared_address(warp.block->rank, at),
                     plan->element->is_padded() ? kChunk : bytes);
    });
    for (const CopyPlan::Run& run : plan->runs) checker->touch(write, run.address, run.bytes);
    checker->undefined.require_written(read);
    check_map(warp, lane, read.stamp);
  }
};

void transfer(Decoder& d) {
  BulkCopy copy;
  const u32 rank = d.take("tensor") ? static_cast<u32>(d.require("1d 2d 3d 4d 5d")[0] - '0') : 0;
  const Window to = d.window("global shared::cta shared::cluster");
  const Window from = d.window(to == Window::Global ? "shared::cta"
                               : rank != 0          ? "global"
                                                    : "global shared::cta");
  if (to == Window::Generic || from == Window::Generic) d.reject("it has no such direction");
  copy.stores = to == Window::Global;
  d.require(copy.stores ? "bulk_group" : "mbarrier::complete_tx::bytes");
  if (rank != 0) d.ignore("tile");
  copy.gathers = rank == 2 && d.take(copy.stores ? "tile::scatter4" : "tile::gather4");
  if (copy.gathers && to == Window::SharedCluster) d.needs(Feature::Tcgen05);
  if (from == Window::Shared && !copy.gathers && d.take("reduce")) {
    copy.reduction = d.require("add min max inc dec and or xor");
    d.ignore("noftz");
    if (rank == 0) {
      copy.reduced_type =
          d.type(copy.stores ? "u32 s32 u64 s64 b32 b64 f32 f64 f16 bf16" : "u32 s32 u64 b32");
    }
  }

  const auto read_other = [&] {
    copy.other = d.address(rank != 0 ? Window::Generic : copy.stores ? to : from);
    copy.coordinates = d.coordinates(copy.gathers ? 1 + kGatheredRows : rank);
  };
  if (copy.stores) read_other();
  copy.tile = d.address(copy.stores ? from : to);
  if (!copy.stores) read_other();
  if (rank == 0) copy.size = d.source("u32");
  if (!copy.stores) {
    copy.barrier = d.address(Window::SharedCluster);
    if (d.take("multicast::cluster")) copy.multicast = d.source("b16");
    copy.signals_pair = d.choose("cta_group::1 cta_group::2") == "cta_group::2";
  }
  if (d.take("L2::cache_hint")) d.operand();
  d.emit(copy).communicates = copy.stores && !copy.reduction.empty();
}

}  // namespace

void decode_bulk_copy(Decoder& d) {
  if (d.take("commit_group")) {
    d.emit([](Warp& warp) {
      warp.queue(Work::BulkRead).commit(warp.active);
      warp.queue(Work::BulkWrite).commit(warp.active);
      return Step::Next;
    });
  } else if (d.take("wait_group")) {
    const bool only_reads = d.take("read");
    d.emit([only_reads, left = static_cast<u64>(d.immediate())](Warp& warp) {
      warp.finish_wait(Work::BulkRead, warp.queue(Work::BulkRead).wait(warp.active, left));
      if (!only_reads)
        warp.finish_wait(Work::BulkWrite, warp.queue(Work::BulkWrite).wait(warp.active, left));
      return Step::Next;
    });
  } else if (d.take("prefetch")) {
    d.ignore("tensor 1d 2d 3d 4d 5d L2 global tile tile::gather4 L2::cache_hint");
    while (d.has_operand()) d.operand();
    d.emit_nothing();
  } else {
    transfer(d);
  }
}

}  // namespace flatir::sim
