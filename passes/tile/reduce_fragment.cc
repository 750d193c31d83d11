// Reductions of a fragment. Lanes exchange their results by shuffles, and warps through shared
// memory.

#include <flatir/ir/builtins.h>
#include <flatir/passes/tile/reduction.h>

#include <algorithm>
#include <bit>

namespace flatir::passes {

using namespace ir;

namespace {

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
      return refuse("a row of `{}` must lie on a power of two of the lanes of a whole warp",
                    reduction.src.name());
  }
  return {};
}

Elements held_of_row(const Reduction& reduction, const SliceLayout& columns, const Point& row) {
  return [&](const Visit& visit) {
    return for_each_held(reduction.tile, columns, 1,
                         [&](const Point& column) { return visit(reduction.merge(row, column)); });
  };
}

/// The digits that tell apart the threads of a row, cut where a warp ends.
struct Sharers {
  Digits lanes;
  Digits warps;

  explicit Sharers(const Digits& threads) {
    for (Layout::Iter digit : threads) {
      const std::int64_t in_warp = kWarpThreads / digit.stride;
      if (in_warp > 1 && digit.extent > in_warp && digit.extent % in_warp == 0) {
        warps.push_back({digit.extent / in_warp, digit.stride * in_warp, digit.axis});
        digit.extent = in_warp;
      }
      (digit.stride % kWarpThreads == 0 ? warps : lanes).push_back(digit);
    }
  }
};

Result<> emit_barrier(Tile& tile) {
  const std::optional<Expr> number = tile.call.attrs().find("barrier");
  if (tile.scope() == Scope::Cta) {
    tile.emit_call("tirx.cuda.cta_sync", {});
  } else if (number && number->dtype().is_integer() && number->dtype().is_scalar()) {
    tile.emit_call("tirx.cuda.warpgroup_sync", {*number});
  } else {
    return refuse(
        "a row spans warps, so `barrier=` must number a barrier that only this "
        "warpgroup is using");
  }
  return {};
}

/// Each warp leaves its part of each row in shared memory, where all then fold them in one order.
Result<> reduce_across_warps(const Reduction& reduction, const Fragment& source,
                             const Sharers& sharers, Expr writes) {
  Tile& tile = reduction.tile;
  Builder& out = tile.out;
  const SliceLayout rows = reduction.select(source.dimensions, false);
  const SliceLayout columns = reduction.select(source.dimensions, true);
  const Expr thread = TRY(tile.thread());
  const std::int64_t threads = TRY(tile.threads());
  const auto [x, y, z] = tile.facts.block().value();
  const std::int64_t parts = Layout{sharers.warps}.size();

  Operands shape{x * y * z / threads, parts};
  for (const Digits& digits : rows) shape.emplace_back(Layout{digits}.size());
  const Tensor scratch =
      out.alloc("parts", out.tensor_type(shape, reduction.working, {.scope = MemoryScope::Shared}));
  const auto slot = [&](Expr part, const Point& row) {
    Operands indices{tile.simplify(floordiv(out.call(op::kThreadRank), threads)), part};
    for (const Expr index : row) indices.emplace_back(tile.simplify(index));
    return Element(out.load(scratch, indices));
  };

  Expr own = out.expr(0);
  for (const Layout::Iter& digit : sharers.warps)
    own = own * digit.extent + floordiv(thread, digit.stride) % digit.extent;
  const Expr leaves =
      is_first(out, thread, sharers.lanes) && is_first(out, thread, source.replicas);
  TRY(for_each_held(tile, rows, 1, [&](const Point& row) -> Result<> {
    const Expr part = TRY(reduction.fold(held_of_row(reduction, columns, row), sharers.lanes));
    out.if_scope(tile.simplify(leaves), [&] { slot(tile.simplify(own), row) = part; });
    return {};
  }));
  TRY(emit_barrier(tile));
  TRY(for_each_held(tile, rows, 1, [&](const Point& row) {
    const Scalar total = out.scalar("total", reduction.working, slot(out.expr(0), row));
    for (std::int64_t part = 1; part < parts; ++part)
      total.set_as(reduction.combine(total, slot(out.expr(part), row)));
    return reduction.store(row, total, writes);
  }));
  // In a loop, the next parts must not overtake these reads.
  return emit_barrier(tile);
}

/// Each row has one result.
Result<> reduce_rows(const Reduction& reduction, const Fragment& source) {
  Tile& tile = reduction.tile;
  const Slice& dst = reduction.dst;
  const SliceLayout rows = reduction.select(source.dimensions, false);
  const SliceLayout columns = reduction.select(source.dimensions, true);
  const Sharers sharers(thread_digits(columns));
  TRY(check_shuffles(reduction, sharers.lanes));
  const bool in_registers = dst.is_in(MemoryScope::Local);
  if ((in_registers && !dst.axes.empty()) || is_fragment(dst)) {
    if (!std::ranges::equal(TRY(Fragment::of(tile, dst)).dimensions, rows, {}, owners_of,
                            owners_of))
      return refuse("the layouts give the rows to different threads");
  }
  const Expr thread = TRY(tile.thread());
  const Expr writes = in_registers ? tile.out.expr(true)
                                   : is_first(tile.out, thread, thread_digits(columns)) &&
                                         is_first(tile.out, thread, source.replicas);
  if (!sharers.warps.empty()) return reduce_across_warps(reduction, source, sharers, writes);
  return for_each_held(tile, rows, 1, [&](const Point& row) -> Result<> {
    const Expr total = TRY(reduction.fold(held_of_row(reduction, columns, row), sharers.lanes));
    return reduction.store(row, total, writes);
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
  return for_each_held(tile, results, 1, [&](const Point& point) -> Result<> {
    Point place;
    for (std::size_t i = 0; i < point.size(); ++i) {
      if (!results[i].empty()) place.push_back(point[i]);
    }
    const Point row = reduction.select(point, false);
    const Expr total = TRY(reduction.fold(held_of_row(reduction, columns, row), lanes));
    return reduction.store(place, total, tile.out.expr(true));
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
  const Expr count = tile.out.expr(count_held(source.dimensions));
  return tile.loop("part", count, [&](Expr position) -> Result<> {
    const Elements one = [&](const Visit& visit) {
      return visit(held_at(source.dimensions, thread, position));
    };
    const Expr total = TRY(reduction.fold(one, results.replicas));
    return reduction.store(held_at(results.dimensions, thread, position), total,
                           tile.out.expr(true));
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

}  // namespace flatir::passes
