// Sums, maxima and minima of rows. Each thread folds its part of a row, and the lanes that share
// the row then exchange their results.

#include <flatir/ir/operators/tile_operations.h>
#include <flatir/ir/operators/tile_slices.h>
#include <flatir/passes/tile/fragment.h>

#include <algorithm>
#include <bit>
#include <cmath>

namespace flatir::passes {

using namespace ir;

namespace {

class Reduction {
 public:
  static Result<Reduction> of(Tile& tile) {
    const ReductionOperands operands(tile.call);
    const Slice dst = TRY(tile.slice(operands.dst));
    const Slice src = TRY(tile.slice(operands.src));
    Expr axes = operands.axes;
    if (axes.is<Tuple>() && axes.to<Tuple>().fields().size() == 1)
      axes = axes.to<Tuple>().fields()[0];
    if (src.axes.empty() || (axes.as_int() != -1 && axes.as_int() != src.axes.back()))
      return refuse("it reduces along the last axis, whose extent must not be 1");
    if (!tile.are_equal(dst.extents, std::span(src.extents).first(src.extents.size() - 1)))
      return refuse("the rows of {} do not fill {}", src.shape_text(), dst.shape_text());
    for (const Slice* slice : {&dst, &src}) {
      const DType dtype = slice->type().dtype();
      if (slice->is_in(MemoryScope::Tmem) || dtype.is_vector() || dtype.is_bool())
        return refuse("`{}` must hold numbers that a thread can reach", slice->name());
    }
    return Reduction{tile, dst, src, find_reduction(tile.call.op_name())->combine,
                     operands.accumulates};
  }

  /// `for_each_column` visits this thread's part of the row, and `lanes` are the digits that tell
  /// apart the threads which share it.
  [[nodiscard]] Result<> emit_row(
      const Point& row, const Digits& lanes, Expr writes,
      const std::function<Result<>(const Visit&)>& for_each_column) const {
    Builder& out = tile.out;
    const DType stored = dst.dtype();
    const DType dtype = TRY(tile.working_dtype(usual_working_dtype(tile.call.op_name(), stored)));
    if (dtype.bits() < 32) return refuse("a reduction works in at least 32 bits");
    const Scalar total = out.scalar("total", dtype, identity(dtype));
    TRY(for_each_column([&](const Point& column) -> Result<> {
      Point point = row;
      point.push_back(column[0]);
      const Expr element = out.load(src.tensor, TRY(tile.indices(src, point, 1)));
      total.set_as(combine(total, out.convert(element, dtype)));
      return {};
    }));
    for (const Layout::Iter& digit : lanes) {
      for (std::int64_t mask = digit.stride; mask < digit.stride * digit.extent; mask *= 2)
        total.set_as(
            combine(total, out.bind("other", out.call("tirx.cuda.shfl_xor", {total, mask}))));
    }
    const TensorLoad place = out.load(dst.tensor, TRY(tile.indices(dst, row, 1)));
    return tile.when(writes, [&]() -> Result<> {
      Expr result = accumulates ? combine(out.convert(place, dtype), total) : Expr(total);
      // Floats saturate on their way to an integer, however many steps that takes.
      if (src.dtype().is_float() && dtype.is_integer() && stored.is_integer() &&
          stored.bits() < dtype.bits()) {
        result = max(min(result, max_of(stored)), std::max(min_of(stored), min_of(dtype)));
      }
      Element{place} = result;
      return {};
    });
  }

  Tile& tile;
  Slice dst;
  Slice src;
  BinaryOp op;
  bool accumulates;

 private:
  [[nodiscard]] Expr combine(Expr a, Expr b) const {
    return tile.checked(tile.out.binary(op, a, b));
  }

  [[nodiscard]] Operand identity(DType dtype) const {
    if (op == BinaryOp::Add) return 0;
    const bool lowest = op == BinaryOp::Max;
    if (dtype.is_float()) return lowest ? -HUGE_VAL : HUGE_VAL;
    const DType stored = dst.dtype().is_float() ? dtype : dst.dtype();
    return lowest ? std::max(min_of(stored), min_of(dtype))
                  : std::min(max_of(stored), max_of(dtype));
  }
};

}  // namespace

Result<> lower_fragment_reduction(Tile& tile) {
  const Reduction reduction = TRY(Reduction::of(tile));
  const Slice& dst = reduction.dst;
  Fragment rows = TRY(Fragment::of(tile, reduction.src));
  const Digits columns = rows.dimensions.back();
  rows.dimensions.pop_back();

  Digits lanes;
  for (const Layout::Iter& digit : columns) {
    if (digit.axis != kThreadAxis) continue;
    const auto span = static_cast<std::uint64_t>(digit.stride * digit.extent);
    if (span > kWarpThreads || !std::has_single_bit(span) ||
        TRY(tile.threads()) % kWarpThreads != 0)
      return refuse("a row of `{}` must lie within one whole warp", reduction.src.name());
    lanes.push_back(digit);
  }
  const bool in_registers = dst.is_in(MemoryScope::Local);
  if ((in_registers && !dst.axes.empty()) || is_fragment(dst)) {
    const SliceLayout results = TRY(Fragment::of(tile, dst)).dimensions;
    if (!std::ranges::equal(results, rows.dimensions, {}, owners_of, owners_of))
      return refuse("the layouts give the rows to different threads");
  }
  const Expr thread = TRY(tile.thread());
  const Expr writes =
      in_registers ? tile.out.expr(true)
                   : is_first(tile.out, thread, lanes) && is_first(tile.out, thread, rows.replicas);
  return for_each_held(tile, rows.dimensions, 1, [&](const Point& row) {
    return reduction.emit_row(row, lanes, writes, [&](const Visit& visit) {
      return for_each_held(tile, {columns}, 1, visit);
    });
  });
}

/// Each warp takes whole rows.
Result<> lower_memory_reduction(Tile& tile) {
  const Reduction reduction = TRY(Reduction::of(tile));
  const Slice& dst = reduction.dst;
  const Slice& src = reduction.src;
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
  return tile.distribute(
      dst.extents, 1, floordiv(thread, lanes), threads / lanes, [&](const Point& row) {
        return reduction.emit_row(row, {{lanes, 1}}, writes, [&](const Visit& visit) {
          return tile.distribute({src.extents.back()}, 1, lane, lanes, visit);
        });
      });
}

}  // namespace flatir::passes
