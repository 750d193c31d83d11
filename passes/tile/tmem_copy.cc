// tcgen05.ld and tcgen05.st. Each warp reaches its own quarter of the lanes of tensor memory, and a
// shape says which of its threads holds each 32-bit word of those.

#include <flatir/ir/operators/tile_operations.h>
#include <flatir/ir/operators/tile_slices.h>
#include <flatir/passes/tile/fragment.h>
#include <flatir/passes/tile/tensor_memory.h>

#include <bit>

namespace flatir::passes {

using namespace ir;

namespace {

constexpr std::int64_t kMaxRegistersPerCopy = 128;

Layout::Iter by_threads(std::int64_t extent, std::int64_t stride) {
  return {extent, stride, std::string(kThreadAxis)};
}

struct TmemShape {
  std::string_view name;
  /// Its rows are lanes, and its elements words. `.num` repeats it along the columns.
  MmaFragment words;
};

/// The PTX manual draws each.
std::span<const TmemShape> tmem_shapes() {
  static const auto shapes = std::to_array<TmemShape>({
      {"32x32b", {{by_threads(32, 1)}, {}}},
      {"16x256b", {{{2, 2}, by_threads(8, 4)}, {by_threads(4, 1), {2, 1}}}},
      {"16x128b", {{{2, 1}, by_threads(8, 4)}, {by_threads(4, 1)}}},
      {"16x64b", {{by_threads(2, 1), by_threads(8, 4)}, {by_threads(2, 2)}}},
  });
  return shapes;
}

/// Removes the digits that one instruction of each warp covers.
bool take_shape(DigitPairs& pairs, const TmemShape& shape, std::int64_t per_word,
                std::int64_t warps) {
  const auto take = [&](const Digits& digits, Stride in_tmem) {
    for (std::size_t i = digits.size(); i-- > 0;) {
      const auto& [extent, stride, axis] = digits[i];
      if (!pairs.take(extent, in_tmem, {axis == kThreadAxis ? stride : stride * per_word, axis}))
        return false;
      in_tmem = in_tmem * extent;
    }
    return true;
  };
  return pairs.take(per_word, along_lane(1), {1}) &&
         take({by_threads(warps, kWarpThreads)}, across_lanes(kWarpThreads)) &&
         take(shape.words.rows, across_lanes(1)) && take(shape.words.columns, along_lane(per_word));
}

/// Moves 64 adjacent lanes to the first 16 of each warp's quarter.
Result<> spread_over_warps(TmemSlice& tmem) {
  const std::string lane(axis::kTmemLane);
  if (tmem.layout.empty() || tmem.layout[0] != Digits{{64, 1, lane}})
    return refuse("`{}` needs a slice of 64 adjacent lanes", attr::kHalfLanes);
  tmem.layout[0] = {{4, kWarpThreads, lane}, {16, 1, lane}};
  return {};
}

/// A warp that copies alone names its own quarter. The simulator reports any other.
Result<> require_one_quarter(Tile& tile, const TmemSlice& tmem) {
  const Range first = tile.facts.range(tile.start(tmem.slice, axis::kTmemLane));
  // An instruction starts at a multiple of 16, so at worst in the middle of a quarter.
  std::int64_t last = first.modulo(kWarpThreads).value_or(kWarpThreads / 2);
  for (const Digits& digits : tmem.layout) last += Layout{digits}.span(axis::kTmemLane) - 1;
  if (last < kWarpThreads) return {};
  return refuse(
      "a warp reaches only its own quarter of the lanes of `{}`, from a multiple of {} on",
      tmem.slice.name(), kWarpThreads);
}

Result<> copy_words(Tile& tile, const TmemSlice& tmem, const Slice& registers, bool loads,
                    const TmemShape& shape, DigitPairs pairs) {
  const std::int64_t words = shape.words.elements();
  const std::int64_t lanes = Layout{shape.words.rows}.size();
  const std::vector<DigitPair> run = pairs.take_run(
      along_lane(Layout{shape.words.columns}.size() * tmem.per_column), {words * tmem.per_column});
  const Expr first_lane = floordiv(TRY(tile.thread()), kWarpThreads) * kWarpThreads;
  const std::int64_t lane_limit = tile.scope() == Scope::Warp ? kTmemLanes : kWarpThreads;
  const Expr quarter = tile.out.convert(first_lane * kTmemLaneStride, uint32);
  // The oldest shape has operators of its own.
  const bool is_plain = &shape == tmem_shapes().data();
  const std::string op =
      fmt::format("tirx.ptx.tcgen05.{}{}", loads ? "ld" : "st", is_plain ? "" : "_16_lanes");

  for (std::int64_t part = 0; part < count_of(pairs.rest()); ++part) {
    const Point start = advance(tmem.origin(tile), pairs.rest(), part);
    for (std::int64_t done = 0; done < count_of(run);) {
      const auto count = static_cast<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(
          std::min(count_of(run) - done, kMaxRegistersPerCopy / words))));
      const Point point = advance(start, run, done);
      const Expr address = TRY(tmem.address(tile, point, lanes, lane_limit)) + quarter;
      const Expr pointer = TRY(register_address(tile, registers, point));
      Operands args{loads ? pointer : address, loads ? address : pointer, count};
      if (!is_plain) args.emplace_back(shape.name);
      tile.emit_call(op, args);
      done += count;
    }
  }
  return {};
}

}  // namespace

Result<> lower_tmem_copy(Tile& tile) {
  const CopyOperands operands(tile.call);
  const Slice dst = TRY(tile.slice(operands.dst));
  const Slice src = TRY(tile.slice(operands.src));
  const bool loads = src.is_in(MemoryScope::Tmem);
  const Slice& registers = loads ? dst : src;
  if (!(loads ? src : dst).is_in(MemoryScope::Tmem) || !registers.is_in(MemoryScope::Local)) {
    return refuse("it copies between tensor memory and registers, not from {} to {}",
                  to_string(src.type().scope()), to_string(dst.type().scope()));
  }
  const bool is_alone = tile.scope() == Scope::Warp;
  if (!is_alone && tile.scope() != Scope::Warpgroup)
    return refuse("a warp or a warpgroup does it, not a {}", to_string(tile.scope()));
  TRY(tile.require_alike(dst, src));
  TmemSlice tmem = TRY(TmemSlice::of(tile, loads ? src : dst));
  if (!loads && !tmem.replicas.empty())
    return refuse("it cannot write the replicas of `{}`", dst.name());
  if (tile.call.attrs().flag(attr::kHalfLanes)) TRY(spread_over_warps(tmem));
  if (is_alone) TRY(require_one_quarter(tile, tmem));

  const DigitPairs pairs =
      TRY(DigitPairs::of(tmem.layout, TRY(Fragment::of(tile, registers)).dimensions));
  const std::int64_t warps = TRY(tile.threads()) / kWarpThreads;
  for (const TmemShape& shape : tmem_shapes()) {
    DigitPairs rest = pairs;
    if (!swizzle_of(registers.type()) && take_shape(rest, shape, tmem.per_column, warps))
      return copy_words(tile, tmem, registers, loads, shape, std::move(rest));
  }
  return refuse(
      "no shape of the instruction pairs the lanes of `{}` with the threads of `{}`; in the "
      "simplest, row r is on TLane r and {} r",
      tmem.slice.name(), registers.name(), is_alone ? "laneid" : "tid_in_wg");
}

}  // namespace flatir::passes
