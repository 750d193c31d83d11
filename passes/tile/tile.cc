#include <flatir/ir/builtins.h>
#include <flatir/ir/script.h>
#include <flatir/passes/tile/tile.h>

namespace flatir::passes {

using namespace ir;

namespace {

/// Registers can be indexed only by constants, and a thread has no more than this many.
constexpr std::int64_t kMaxUnrolled = 256;

/// The iters that `extent` steps from `begin` run through, if they form a box.
std::optional<std::vector<Layout::Iter>> restrict(Tile& tile, std::span<const Layout::Iter> iters,
                                                  Expr begin, std::int64_t extent) {
  std::vector<Layout::Iter> kept;
  for (std::size_t i = iters.size(); i-- > 0 && extent > 1;) {
    const Layout::Iter& iter = iters[i];
    const Range first =
        i == 0 ? Range::point(0) : tile.facts.range(tile.simplify(begin % iter.extent));
    const std::int64_t taken = std::min(extent, iter.extent);
    if (extent % taken != 0 || first.max + taken > iter.extent) return std::nullopt;
    kept.insert(kept.begin(), {taken, iter.stride, iter.axis});
    extent /= taken;
    begin = floordiv(begin, iter.extent);
  }
  return extent == 1 ? std::optional(kept) : std::nullopt;
}

}  // namespace

std::vector<Expr> Slice::at(std::span<const Expr> point) const {
  std::vector<Expr> indices = begins;
  for (std::size_t i = 0; i < axes.size(); ++i) indices[axes[i]] = begins[axes[i]] + point[i];
  return indices;
}

std::string_view Tile::scope() const {
  return call.attrs().string(attr::kScope).value_or("thread");
}

Result<std::int64_t> Tile::threads() const {
  if (scope() == "thread") return 1;
  if (scope() == "cluster") return refuse("it does not work across a cluster");
  if (!facts.block()) return refuse("the size of the block is not a constant");
  const auto [x, y, z] = facts.block().value();
  const auto block = static_cast<std::int64_t>(std::min<Wide>(Wide{x} * y * z, INT32_MAX));
  const std::int64_t count = scope() == "warp" ? 32 : scope() == "warpgroup" ? 128 : block;
  if (block % count != 0)
    return refuse("a block of {} threads is not made of whole {}s", block, scope());
  return count;
}

Result<Expr> Tile::thread() { return simplify(out.call(op::kThreadRank) % TRY(threads())); }

Result<Slice> Tile::slice(std::size_t operand) {
  const auto region = call.args()[operand].to<TensorRegion>();
  Slice slice{region.source(), region.begins().to_vector()};
  for (std::size_t axis = 0; axis < slice.begins.size(); ++axis) {
    const Expr extent = simplify(region.extents()[axis]);
    const Range begin = facts.range(slice.begins[axis]);
    const Expr whole = slice.type().shape()[axis];
    if (begin.max < 0 || begin.min + facts.range(extent).min > facts.range(whole).max) {
      return refuse("the slice of `{}` leaves its axis {}, of extent {}", slice.tensor.name(), axis,
                    print_script(whole));
    }
    if (extent.as_int() == 1) continue;
    slice.axes.push_back(axis);
    slice.extents.push_back(extent);
  }
  return slice;
}

Result<SliceLayout> Tile::layout(const Slice& slice) {
  const std::optional<Layout> whole = Layout::of(slice.type());
  if (!whole) return refuse("the shape or the layout of `{}` is not constant", slice.tensor.name());
  const auto groups = group_by_dimension(*whole, slice.type().static_shape().value());
  SliceLayout layout;
  for (std::size_t i = 0; i < slice.axes.size(); ++i) {
    const std::size_t axis = slice.axes[i];
    const std::optional<std::int64_t> extent = slice.extents[i].as_int();
    if (!extent)
      return refuse("the extents of the slice of `{}` are not constant", slice.tensor.name());
    auto iters =
        groups ? restrict(*this, (*groups)[axis], slice.begins[axis], *extent) : std::nullopt;
    if (!iters)
      return refuse("the slice of `{}` cuts across its layout on axis {}", slice.tensor.name(),
                    axis);
    layout.push_back(*std::move(iters));
  }
  return layout;
}

Result<> Tile::loop(std::string_view name, Expr extent, const std::function<Result<>(Expr)>& body) {
  const Expr zero = out.convert(0, extent.dtype());
  if (extent.as_int() == 1) return body(zero);
  LoopOptions options;
  if (extent.as_int().value_or(INT64_MAX) <= kMaxUnrolled)
    options.annotations.emplace_back(attr::kPragmaUnroll, true);
  Result<> outcome;
  out.for_range(name, zero, extent, options, [&](Var index) {
    const Facts::Scope inside(&facts);
    facts.enter_loop(index, zero, extent, out.convert(1, extent.dtype()));
    outcome = body(index);
  });
  return outcome;
}

}  // namespace flatir::passes
