// copy, cast and fill. The two lowerings differ only in which thread takes which elements.

#include <flatir/ir/builtins.h>
#include <flatir/ir/equality.h>
#include <flatir/ir/script.h>
#include <flatir/passes/tile/tile.h>

#include <algorithm>

namespace flatir::passes {

using namespace ir;

namespace {

constexpr int kWidestAccessBytes = 16;
constexpr std::string_view kThreadAxis = "thread";

using Point = std::vector<Expr>;
/// Moves the elements from a point onward in the last dimension.
using Move = std::function<Result<>(const Point&)>;

std::string shape_text(const Slice& slice) {
  std::string text;
  for (const Expr extent : slice.extents) text += (text.empty() ? "" : ", ") + print_script(extent);
  return '(' + text + ')';
}

bool is_local(const Slice& slice) { return slice.type().scope() == MemoryScope::Local; }

/// Whether the layout spreads the elements over threads.
bool is_fragment(const Slice& slice) {
  const std::optional<LayoutNode> layout = slice.type().layout();
  return layout && any_of<Iter>(*layout, [](Iter iter) { return iter.axis() != axis::kMemory; });
}

/// The destination, and the source if there is one.
Result<std::vector<Slice>> operands_of(Tile& tile) {
  std::vector<Slice> slices{TRY(tile.slice(0))};
  if (tile.call.op_name() != op::kTileFill) slices.push_back(TRY(tile.slice(1)));
  const Slice& dst = slices.front();
  const Slice& src = slices.back();
  for (const Slice& slice : slices) {
    if (slice.type().scope() == MemoryScope::Tmem) {
      return refuse("`{}` is in tensor memory, which only copy_async reaches", slice.tensor.name());
    }
  }
  const auto equal = [&](Expr a, Expr b) { return same(a, b) || tile.facts.proves(a == b); };
  if (!std::ranges::equal(dst.extents, src.extents, equal)) {
    return refuse("the shapes {} and {} differ", shape_text(dst), shape_text(src));
  }
  if (tile.call.op_name() == op::kTileCopy && dst.type().dtype() != src.type().dtype()) {
    return refuse("the dtypes {} and {} differ; a cast converts", to_string(dst.type().dtype()),
                  to_string(src.type().dtype()));
  }
  return slices;
}

Result<> move_elements(Tile& tile, std::span<const Slice> slices, const Point& point, int width) {
  std::vector<TensorLoad> elements;
  for (const Slice& slice : slices) {
    std::vector<Expr> indices = slice.at(point);
    for (Expr& index : indices) index = tile.simplify(index);
    if (width > 1) {
      indices.back() = tile.out.ramp(indices.back(), 1, width);
      if (!is_local(slice) &&
          !tile.addressing.is_wide(slice.tensor, tile.addressing.offset(slice.type(), indices))) {
        return refuse("`{}` is not aligned", slice.tensor.name());
      }
    }
    elements.push_back(tile.out.load(slice.tensor, {indices.begin(), indices.end()}));
  }
  Element{elements.front()} = slices.size() > 1 ? Expr(elements.back()) : tile.call.args()[1];
  return {};
}

/// Emits `distribute(width, move)` for the widest vectors that every operand in memory allows.
Result<> with_widest(Tile& tile, std::span<const Slice> slices,
                     const std::function<Result<>(int, const Move&)>& distribute) {
  int width = 1;
  for (const Slice& slice : slices) {
    if (!is_local(slice))
      width = std::max(width, kWidestAccessBytes / slice.type().dtype().bytes());
  }
  for (const Slice& slice : slices) {
    if (slice.axes.empty() || slice.axes.back() + 1 != slice.begins.size() ||
        slice.type().dtype().is_vector())
      width = 1;
  }
  for (;; width /= 2) {
    Result<> outcome;
    const SeqStmt body = tile.out.body([&] {
      outcome = distribute(
          width, [&](const Point& point) { return move_elements(tile, slices, point, width); });
    });
    if (outcome) tile.out.emit(body);
    if (outcome || width == 1) return outcome;
  }
}

/// A slice's layout with every thread axis counted in threads of the scope.
struct Fragment {
  SliceLayout dimensions;
  std::vector<Layout::Iter> replicas;

  /// With no regard to where each thread keeps its elements.
  [[nodiscard]] SliceLayout ownership() const {
    SliceLayout owners;
    for (const std::vector<Layout::Iter>& dimension : dimensions) {
      std::vector<Layout::Iter>& iters = owners.emplace_back();
      for (const Layout::Iter& iter : dimension) {
        const bool own = iter.axis == axis::kMemory;
        if (own && !iters.empty() && iters.back().axis == axis::kMemory) {
          iters.back().extent *= iter.extent;
        } else {
          iters.push_back({iter.extent, own ? 0 : iter.stride, iter.axis});
        }
      }
    }
    return owners;
  }
};

Result<Fragment> fragment_of(Tile& tile, const Slice& slice) {
  if (!is_local(slice))
    return refuse("`{}` has a layout over threads, but is not local", slice.tensor.name());
  Fragment fragment{TRY(tile.layout(slice)), Layout::of(slice.type()).value().replica};
  std::vector<Layout::Iter> owners;
  const auto count_threads = [&](Layout::Iter& iter) -> Result<> {
    if (iter.axis == axis::kMemory) return {};
    const bool warps = iter.axis == axis::kWarp || iter.axis == axis::kWarpInWarpgroup;
    const bool known = warps || iter.axis == axis::kLane || iter.axis == axis::kThreadInWarpgroup ||
                       iter.axis == axis::kThread;
    if (!known || iter.stride > 1024 ||
        tile.addressing.coordinate(slice.type(), slice.begins, iter.axis).as_int() != 0) {
      return refuse("the slice of `{}` does not start at thread 0 on the axis `{}`",
                    slice.tensor.name(), iter.axis);
    }
    iter = owners.emplace_back(
        Layout::Iter{iter.extent, iter.stride * (warps ? 32 : 1), std::string(kThreadAxis)});
    return {};
  };
  for (std::vector<Layout::Iter>& dimension : fragment.dimensions) {
    for (Layout::Iter& iter : dimension) TRY(count_threads(iter));
  }
  for (Layout::Iter& iter : fragment.replicas) TRY(count_threads(iter));

  std::ranges::sort(owners, {}, &Layout::Iter::stride);
  Wide covered = 1;
  for (const Layout::Iter& iter : owners)
    covered = iter.stride == covered ? covered * iter.extent : 0;
  const std::int64_t threads = TRY(tile.threads());
  if (covered != threads ||
      std::ranges::count(fragment.replicas, axis::kMemory, &Layout::Iter::axis) != 0) {
    return refuse("the slice of `{}` is not spread over exactly the {} threads of the scope",
                  slice.tensor.name(), threads);
  }
  return fragment;
}

/// Loops over the elements that one thread holds of a fragment.
class FragmentWalk {
 public:
  FragmentWalk(Tile& tile, const SliceLayout& layout, Expr thread, int width, const Move& move)
      : tile_(tile), layout_(layout), thread_(thread), width_(width), move_(move) {}

  Result<> from(std::size_t dimension, std::size_t position, Point point) {
    if (dimension == layout_.size()) return move_(point);
    if (position == 0) point.push_back(tile_.out.expr(0));
    if (position == layout_[dimension].size()) return from(dimension + 1, 0, point);

    const Layout::Iter& iter = layout_[dimension][position];
    const bool last = dimension + 1 == layout_.size() && position + 1 == layout_[dimension].size();
    const int step = last ? width_ : 1;
    const auto next = [&](Expr digit) {
      Point extended = point;
      extended.back() = point.back() * iter.extent + digit * step;
      return from(dimension, position + 1, extended);
    };
    if (iter.extent % step != 0 || (step > 1 && iter.axis != axis::kMemory))
      return refuse("too few adjacent elements");
    if (iter.axis != axis::kMemory) return next(floordiv(thread_, iter.stride) % iter.extent);
    return tile_.loop("part", tile_.out.expr(iter.extent / step), next);
  }

 private:
  Tile& tile_;
  const SliceLayout& layout_;
  Expr thread_;
  int width_;
  const Move& move_;
};

}  // namespace

/// Adjacent threads take adjacent vectors, so that their accesses coalesce.
Result<> lower_by_threads(Tile& tile) {
  const std::vector<Slice> slices = TRY(operands_of(tile));
  const std::int64_t threads = TRY(tile.threads());
  for (const Slice& slice : slices) {
    if (is_fragment(slice))
      return refuse("the layout of `{}` already assigns its elements to threads",
                    slice.tensor.name());
    if (is_local(slice) && threads > 1) {
      return refuse("`{}` belongs to one thread, and its layout does not spread it over the {}",
                    slice.tensor.name(), tile.scope());
    }
  }
  const Expr thread = TRY(tile.thread());
  return with_widest(tile, slices, [&](int width, const Move& move) -> Result<> {
    Point counts = slices.front().extents;
    if (width > 1 && tile.facts.range(counts.back()).modulo(width) != 0)
      return refuse("too few adjacent elements");
    if (width > 1) counts.back() = floordiv(counts.back(), width);
    Expr total = tile.out.convert(1, int64);
    for (const Expr count : counts) total = total * max(count, 0);
    total = tile.simplify(total);
    if (tile.facts.range(total).max <= INT32_MAX - threads)
      total = tile.simplify(tile.out.cast(total, int32));

    return tile.loop("step", tile.simplify(ceildiv(total, threads)), [&](Expr step) {
      const Expr position = step * threads + thread;
      Point point(counts.size());
      Expr rest = position;
      for (std::size_t i = counts.size(); i-- > 0;) {
        point[i] = (i == 0 ? rest : rest % counts[i]) * (i + 1 == counts.size() ? width : 1);
        rest = floordiv(rest, counts[i]);
      }
      if (tile.facts.range(total).modulo(threads) == 0) return move(point);
      Result<> outcome;
      tile.out.if_scope(tile.simplify(position < total), [&] { outcome = move(point); });
      return outcome;
    });
  });
}

/// Each thread moves the elements that the layout says it holds.
Result<> lower_by_fragments(Tile& tile) {
  const std::vector<Slice> slices = TRY(operands_of(tile));
  std::vector<Fragment> fragments;
  for (const Slice& slice : slices) {
    if (is_fragment(slice) || is_local(slice)) {
      if (!is_fragment(slice))
        return refuse("the layout of `{}` names no threads", slice.tensor.name());
      fragments.push_back(TRY(fragment_of(tile, slice)));
    }
  }
  if (fragments.empty()) return refuse("no operand is in registers");
  const Fragment& fragment = fragments.front();
  if (fragment.ownership() != fragments.back().ownership()) {
    return refuse("the two layouts give the elements to different threads");
  }

  // Of the threads that hold a copy, one writes it out.
  const Expr thread = TRY(tile.thread());
  Expr writes = tile.out.expr(true);
  for (const Layout::Iter& replica : fragment.replicas) {
    if (!is_local(slices.front()))
      writes = writes && floordiv(thread, replica.stride) % replica.extent == 0;
  }
  return with_widest(tile, slices, [&](int width, const Move& move) {
    Result<> outcome;
    const auto walk = [&] {
      outcome = FragmentWalk(tile, fragment.dimensions, thread, width, move).from(0, 0, {});
    };
    if (writes.is<IntImm>()) {
      walk();
    } else {
      tile.out.if_scope(writes, walk);
    }
    return outcome;
  });
}

}  // namespace flatir::passes
