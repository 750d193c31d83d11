#include <flatir/passes/tile/tensor_memory.h>

#include <algorithm>

namespace flatir::passes {

using namespace ir;

Result<TmemSlice> TmemSlice::of(Tile& tile, const Slice& slice) {
  constexpr std::int64_t kColumns = 512;
  const auto base = tile.kernel().tmem_addresses.find(slice.tensor.id());
  if (base == tile.kernel().tmem_addresses.end())
    return refuse("`{}` is not in tensor memory", slice.name());
  if (32 % slice.dtype().total_bits() != 0)
    return refuse("the elements of `{}` do not fit a column of 32 bits", slice.name());
  SliceLayout layout = TRY(tile.layout(slice));
  TmemSlice self{slice, std::move(layout), {}, 32 / slice.dtype().total_bits(), base->second};
  const Layout whole = Layout::of(slice.type()).value();
  for (const Layout::Iter& iter : whole.replica) {
    if (iter.extent > 1) self.replicas.push_back(iter);
  }
  const auto is_elsewhere = [](const Layout::Iter& digit) {
    return digit.extent > 1 && digit.axis != axis::kTmemLane && digit.axis != axis::kTmemColumn;
  };
  const bool leaves_memory = std::ranges::any_of(
      self.layout, [&](const Digits& digits) { return std::ranges::any_of(digits, is_elsewhere); });
  if (leaves_memory || whole.swizzle || whole.span(axis::kMemory) > 1 ||
      whole.span(axis::kTmemLane) > kTmemLanes ||
      Layout{self.layout.empty() ? Digits() : self.layout.back()}.span(axis::kTmemColumn) >
          kColumns * self.per_column) {
    return refuse("`{}` must be laid out on {} lanes of TLane by {} columns of TCol", slice.name(),
                  kTmemLanes, kColumns);
  }
  return self;
}

Result<Expr> TmemSlice::address(Tile& tile, const Point& point, std::int64_t lane_step,
                                std::int64_t lane_limit, std::int64_t columns) const {
  const Expr lane = tile.coordinate(slice, point, axis::kTmemLane);
  const Range lanes = tile.facts.range(lane);
  if (lanes.min < 0 || lanes.max >= lane_limit || lanes.modulo(lane_step) != 0) {
    return lane_step >= lane_limit
               ? refuse("each instruction must start at lane 0 of `{}`", slice.name())
               : refuse(
                     "each instruction must start at a lane of `{}` that is below {} and a "
                     "multiple of {}",
                     slice.name(), lane_limit, lane_step);
  }
  const Expr element = tile.coordinate(slice, point, axis::kTmemColumn);
  if (tile.facts.range(element).modulo(per_column * columns) != 0) {
    return refuse("each instruction must start at a multiple of {} elements along a lane of `{}`",
                  per_column * columns, slice.name());
  }
  const Expr offset = tile.simplify(lane * kTmemLaneStride + floordiv(element, per_column));
  return base + tile.out.convert(offset, uint32);
}

}  // namespace flatir::passes
