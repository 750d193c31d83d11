// Reductions of what every thread can reach. Each warp takes whole rows.

#include <flatir/passes/tile/reduction.h>

namespace flatir::passes {

using namespace ir;

Result<> lower_memory_reduction(Tile& tile) {
  const Reduction reduction = TRY(Reduction::of(tile));
  const Slice& dst = reduction.dst;
  const Slice& src = reduction.src;
  if (!reduction.fills()) return reduction.misfit();
  const std::int64_t threads = TRY(tile.threads());
  const std::int64_t lanes = threads == 1 ? 1 : kWarpThreads;
  if (threads % lanes != 0) return refuse("the block is not made of whole warps");
  const bool in_registers = dst.is_in(MemoryScope::Local);
  if (is_fragment(dst) || is_fragment(src) || (threads > 1 && src.is_in(MemoryScope::Local)))
    return refuse("it works on memory that every thread of the scope can reach");
  if (in_registers && threads > 1 && (threads > lanes || !dst.axes.empty()))
    return refuse("only a warp can reduce one row into a scalar of each of its threads");

  const Expr thread = TRY(tile.thread());
  const Expr lane = thread % lanes;
  const Expr writes = in_registers ? tile.out.expr(true) : lane == 0;
  const auto reduce = [&](const Point& row) -> Result<> {
    const Elements elements = [&](const Visit& visit) {
      return tile.distribute(
          reduction.select(src.extents, true), 1, lane, lanes,
          [&](const Point& column) { return visit(reduction.merge(row, column)); });
    };
    return reduction.store(row, TRY(reduction.fold(elements, {{lanes, 1}})), writes);
  };
  return tile.distribute(dst.extents, 1, floordiv(thread, lanes), threads / lanes, reduce);
}

}  // namespace flatir::passes
