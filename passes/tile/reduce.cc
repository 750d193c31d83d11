// Sums, maxima and minima. The elements that fold into one result are a row, along whichever axes.
// Each thread folds its part of a row, and the lanes that share the row then exchange their
// results.

#include <flatir/ir/operators/tile_operations.h>
#include <flatir/ir/operators/tile_slices.h>
#include <flatir/passes/tile/fragment.h>

#include <algorithm>
#include <bit>
#include <cmath>

namespace flatir::passes {

using namespace ir;

namespace {

/// For each dimension of the source, whether `axes` names it.
Result<std::vector<bool>> folded_dimensions(const Slice& src, Expr axes) {
  const auto rank = std::ssize(src.begins);
  std::vector<bool> folded(src.axes.size());
  for (const Expr given : axes.is<Tuple>() ? axes.to<Tuple>().fields().to_vector() : Point{axes}) {
    const std::int64_t axis = given.as_int().value_or(rank);
    if (axis < -rank || axis >= rank)
      return refuse("`axes` must be constants from {} to {}", -rank, rank - 1);
    const auto found = std::ranges::find(src.axes, static_cast<std::size_t>((axis + rank) % rank));
    if (found != src.axes.end()) folded[found - src.axes.begin()] = true;
  }
  return folded;
}

class Reduction {
 public:
  static Result<Reduction> of(Tile& tile) {
    const ReductionOperands operands(tile.call);
    const Slice dst = TRY(tile.slice(operands.dst));
    const Slice src = TRY(tile.slice(operands.src));
    std::vector<bool> folded = TRY(folded_dimensions(src, operands.axes));
    // An index that ends the slice drops its axis, so -1 is the one before it.
    const auto list = operands.axes.as<Tuple>();
    const Expr only = list && list->fields().size() == 1 ? list->fields()[0] : operands.axes;
    if (only.as_int() == -1 && dst.axes.size() < src.axes.size()) folded.back() = true;
    for (const Slice* slice : {&dst, &src}) {
      const DType dtype = slice->type().dtype();
      if (slice->is_in(MemoryScope::Tmem) || dtype.is_vector() || dtype.is_bool())
        return refuse("`{}` must hold numbers that a thread can reach", slice->name());
    }
    return Reduction{tile,
                     dst,
                     src,
                     find_reduction(tile.call.op_name())->combine,
                     operands.accumulates,
                     std::move(folded)};
  }

  /// Of something for each dimension of the source, those that are folded or those that are not.
  template <class T>
  [[nodiscard]] std::vector<T> select(const std::vector<T>& all, bool is_folded) const {
    std::vector<T> some;
    for (std::size_t i = 0; i < all.size(); ++i) {
      if (folded[i] == is_folded) some.push_back(all[i]);
    }
    return some;
  }

  /// The point of the source at one column of one row.
  [[nodiscard]] Point merge(const Point& row, const Point& column) const {
    Point point;
    std::array next{row.begin(), column.begin()};
    for (const bool is_folded : folded) point.push_back(*next[is_folded ? 1 : 0]++);
    return point;
  }

  [[nodiscard]] bool fills() const {
    return tile.are_equal(dst.extents, select(src.extents, false));
  }
  [[nodiscard]] Diagnostic misfit() const {
    return refuse("the rows of {} do not fill {}", src.shape_text(), dst.shape_text());
  }

  /// Computes one point of the destination. `for_each_element` visits this thread's part of the
  /// row, and `lanes` are the digits that tell apart the threads which share it.
  [[nodiscard]] Result<> emit_row(
      const Point& row, const Digits& lanes, Expr writes,
      const std::function<Result<>(const Visit&)>& for_each_element) const {
    Builder& out = tile.out;
    const DType stored = dst.dtype();
    const DType dtype = TRY(tile.working_dtype(usual_working_dtype(tile.call.op_name(), stored)));
    if (dtype.bits() < 32) return refuse("a reduction works in at least 32 bits");
    const Scalar total = out.scalar("total", dtype, identity(dtype));
    TRY(for_each_element([&](const Point& point) -> Result<> {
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
  std::vector<bool> folded;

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

Digits thread_digits(const SliceLayout& layout) {
  Digits threads;
  for (const Digits& digits : layout) {
    std::ranges::copy_if(digits, std::back_inserter(threads),
                         [](const Layout::Iter& digit) { return digit.axis == kThreadAxis; });
  }
  return threads;
}

Result<> check_shuffles(const Reduction& reduction, const Digits& lanes) {
  for (const Layout::Iter& digit : lanes) {
    const auto span = static_cast<std::uint64_t>(digit.stride * digit.extent);
    if (span > kWarpThreads || !std::has_single_bit(span) ||
        TRY(reduction.tile.threads()) % kWarpThreads != 0)
      return refuse("a row of `{}` must lie within one whole warp", reduction.src.name());
  }
  return {};
}

/// Each row has one result.
Result<> reduce_rows(const Reduction& reduction, const Fragment& source) {
  Tile& tile = reduction.tile;
  const Slice& dst = reduction.dst;
  const SliceLayout rows = reduction.select(source.dimensions, false);
  const SliceLayout columns = reduction.select(source.dimensions, true);
  const Digits lanes = thread_digits(columns);
  TRY(check_shuffles(reduction, lanes));
  const bool in_registers = dst.is_in(MemoryScope::Local);
  if ((in_registers && !dst.axes.empty()) || is_fragment(dst)) {
    if (!std::ranges::equal(TRY(Fragment::of(tile, dst)).dimensions, rows, {}, owners_of,
                            owners_of))
      return refuse("the layouts give the rows to different threads");
  }
  const Expr thread = TRY(tile.thread());
  const Expr writes = in_registers ? tile.out.expr(true)
                                   : is_first(tile.out, thread, lanes) &&
                                         is_first(tile.out, thread, source.replicas);
  return for_each_held(tile, rows, 1, [&](const Point& row) {
    return reduction.emit_row(row, lanes, writes, [&](const Visit& visit) {
      return for_each_held(tile, columns, 1, [&](const Point& column) {
        return visit(reduction.merge(row, column));
      });
    });
  });
}

/// The source's layout, with only the digits of threads left in each folded dimension.
SliceLayout result_for_each_thread(const Reduction& reduction, SliceLayout layout) {
  for (std::size_t i = 0; i < layout.size(); ++i) {
    if (reduction.folded[i]) layout[i] = thread_digits({layout[i]});
  }
  return layout;
}

/// Each row has a result for each thread that shares it: of that thread's part, or with
/// `thread_reduce` of the whole row.
Result<> reduce_parts(const Reduction& reduction, const Fragment& source) {
  Tile& tile = reduction.tile;
  const SliceLayout columns = reduction.select(source.dimensions, true);
  const Digits lanes = tile.call.attrs().flag("thread_reduce") ? thread_digits(columns) : Digits();
  TRY(check_shuffles(reduction, lanes));
  const SliceLayout results = result_for_each_thread(reduction, source.dimensions);
  return for_each_held(tile, results, 1, [&](const Point& point) {
    Point place;
    for (std::size_t i = 0; i < point.size(); ++i) {
      if (!results[i].empty()) place.push_back(point[i]);
    }
    const Point row = reduction.select(point, false);
    return reduction.emit_row(place, lanes, tile.out.expr(true), [&](const Visit& visit) {
      return for_each_held(tile, columns, 1, [&](const Point& column) {
        return visit(reduction.merge(row, column));
      });
    });
  });
}

std::int64_t count_held(const SliceLayout& layout) {
  std::int64_t count = 1;
  for (const Digits& digits : layout) count *= Layout{digits}.size();
  return count / Layout{thread_digits(layout)}.size();
}

/// The point of the element that comes at `position` among those of this thread.
Point held_at(const SliceLayout& layout, Expr thread, Expr position) {
  Point point(layout.size(), builder_of(thread).expr(0));
  for (std::size_t dimension = layout.size(); dimension-- > 0;) {
    std::int64_t weight = 1;
    for (std::size_t i = layout[dimension].size(); i-- > 0;) {
      const auto& [extent, stride, axis] = layout[dimension][i];
      const Expr digits = axis == kThreadAxis ? floordiv(thread, stride)
                                              : std::exchange(position, floordiv(position, extent));
      point[dimension] = point[dimension] + digits % extent * weight;
      weight *= extent;
    }
  }
  return point;
}

/// The threads that hold copies of a result each give one element to it.
Result<> reduce_into_replicas(const Reduction& reduction, const Fragment& source,
                              const Fragment& results) {
  Tile& tile = reduction.tile;
  TRY(check_shuffles(reduction, results.replicas));
  const Expr thread = TRY(tile.thread());
  return tile.loop("part", tile.out.expr(count_held(source.dimensions)), [&](Expr position) {
    return reduction.emit_row(
        held_at(results.dimensions, thread, position), results.replicas, tile.out.expr(true),
        [&](const Visit& visit) { return visit(held_at(source.dimensions, thread, position)); });
  });
}

}  // namespace

Result<> lower_fragment_reduction(Tile& tile) {
  const Reduction reduction = TRY(Reduction::of(tile));
  if (!reduction.fills() && !is_fragment(reduction.dst)) return reduction.misfit();
  const Fragment source = TRY(Fragment::of(tile, reduction.src));
  if (reduction.fills()) return reduce_rows(reduction, source);

  const Fragment results = TRY(Fragment::of(tile, reduction.dst));
  SliceLayout parts = result_for_each_thread(reduction, source.dimensions);
  std::erase(parts, Digits());
  if (std::ranges::equal(results.dimensions, parts, {}, owners_of, owners_of))
    return reduce_parts(reduction, source);
  if (source.replicas.empty() && !results.replicas.empty() &&
      count_held(source.dimensions) == count_held(results.dimensions)) {
    return reduce_into_replicas(reduction, source, results);
  }
  return reduction.misfit();
}

/// Each warp takes whole rows.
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
  return tile.distribute(
      dst.extents, 1, floordiv(thread, lanes), threads / lanes, [&](const Point& row) {
        return reduction.emit_row(row, {{lanes, 1}}, writes, [&](const Visit& visit) {
          return tile.distribute(
              reduction.select(src.extents, true), 1, lane, lanes,
              [&](const Point& column) { return visit(reduction.merge(row, column)); });
        });
      });
}

}  // namespace flatir::passes
