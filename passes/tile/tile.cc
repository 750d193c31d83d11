#include <flatir/ir/assembly/instruction.h>
#include <flatir/ir/equality.h>
#include <flatir/ir/operators/tile_slices.h>
#include <flatir/ir/script.h>
#include <flatir/passes/check/checks.h>
#include <flatir/passes/tile/tile.h>

#include <fmt/format.h>

#include <algorithm>

namespace flatir::passes {

using namespace ir;

namespace {

/// Registers can be indexed only by constants, and a thread has no more than this many.
constexpr std::int64_t kMaxUnrolled = 256;

constexpr auto kScopeNames =
    std::to_array<std::string_view>({"thread", "warp", "warpgroup", "cta", "cluster"});

/// The iters that `extent` steps from `begin` run through, if they form a box.
std::optional<std::vector<Layout::Iter>> restrict(const Tile& tile,
                                                  std::span<const Layout::Iter> iters, Expr begin,
                                                  std::int64_t extent) {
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

bool is_index(Expr expr) { return expr.dtype().is_integer() && expr.dtype().is_scalar(); }

/// Applies the options `clip` and `clamp` to a slice of a global tensor.
Result<> read_edges(Attrs attrs, Slice& slice) {
  const auto rank = std::ssize(slice.begins);
  const std::optional<Expr> clip = attrs.find("clip");
  slice.clipped = slice.clipped || attrs.flag("clip");
  if (const auto bounds = clip ? clip->as<Tuple>() : std::nullopt) {
    slice.clipped = true;
    slice.bounds = bounds->fields().to_vector();
    if (!std::ranges::all_of(slice.bounds, is_index))
      return refuse("the bounds that `clip` gives must be integers");
  }
  const std::optional<Expr> clamp = attrs.find("clamp");
  for (const Expr given : clamp ? items_of(*clamp) : Point()) {
    const std::int64_t axis = given.dtype().is_bool() ? rank : given.as_int().value_or(rank);
    if (axis < -rank || axis >= rank)
      return refuse("`clamp` must name axes from {} to {}", -rank, rank - 1);
    slice.clamped.push_back((axis + rank) % rank);
  }
  return {};
}

}  // namespace

Point items_of(Expr operand) {
  return operand.is<Tuple>() ? operand.to<Tuple>().fields().to_vector() : Point{operand};
}

std::string_view to_string(Scope scope) { return kScopeNames[static_cast<std::size_t>(scope)]; }

Scope scope_of(Call operation) {
  const std::optional<std::string_view> named = operation.attrs().string(attr::kScope);
  const auto* found = named ? std::ranges::find(kScopeNames, *named) : kScopeNames.end();
  return found != kScopeNames.end() ? static_cast<Scope>(found - kScopeNames.begin())
                                    : Scope::Thread;
}

std::optional<std::int64_t> threads_in(Scope scope) {
  switch (scope) {
    case Scope::Thread: return 1;
    case Scope::Warp: return kWarpThreads;
    case Scope::Warpgroup: return kWarpgroupThreads;
    case Scope::Cta:
    case Scope::Cluster: break;
  }
  return std::nullopt;
}

Point Slice::at(std::span<const Expr> point) const {
  std::vector<Expr> indices = begins;
  for (std::size_t i = 0; i < axes.size(); ++i) indices[axes[i]] = begins[axes[i]] + point[i];
  return indices;
}

Expr Slice::extent(std::size_t axis) const {
  const auto kept = std::ranges::find(axes, axis);
  return kept == axes.end() ? builder_of(tensor).expr(1) : extents[kept - axes.begin()];
}

Expr Slice::edge(std::size_t axis) const {
  const Expr whole = type().shape()[axis];
  const std::size_t from_end = begins.size() - axis;
  if (from_end > bounds.size()) return whole;
  const Expr bound = bounds[bounds.size() - from_end];
  if (same(bound, whole)) return whole;
  // Beside an unsigned bound, a negative index would turn into a large one.
  if (bound.dtype().is_signed()) return min(whole, bound);
  Builder& out = builder_of(bound);
  return out.convert(min(out.convert(whole, uint64), out.convert(bound, uint64)), whole.dtype());
}

bool Slice::is_clamped(std::size_t axis) const { return std::ranges::count(clamped, axis) != 0; }

std::string Slice::shape_text() const {
  std::vector<std::string> each;
  for (const Expr extent : extents) each.push_back(print_script(extent));
  return fmt::format("({})", fmt::join(each, ", "));
}

std::string_view Tile::name() const { return call.op_name().substr(op::kTilePrefix.size()); }

Scope Tile::scope() const { return scope_of(call); }

Expr Tile::simplify(Expr expr) const { return Simplifier(out, facts)(expr); }

Result<std::int64_t> Tile::threads() const {
  if (scope() == Scope::Thread) return 1;
  if (scope() == Scope::Cluster) return refuse("it does not work across a cluster");
  if (!facts.block()) return refuse("the size of the block is not a constant");
  const auto [x, y, z] = facts.block().value();
  const auto block = static_cast<std::int64_t>(std::min<Wide>(Wide{x} * y * z, INT32_MAX));
  const std::int64_t count = threads_in(scope()).value_or(block);
  if (block % count != 0)
    return refuse("a block of {} threads is not made of whole {}s", block, to_string(scope()));
  return count;
}

Result<Expr> Tile::thread() const { return simplify(out.call(op::kThreadRank) % TRY(threads())); }

Result<Slice> Tile::slice(Expr operand) const {
  if (!operand.is<TensorRegion>())
    return refuse("an operand must be a slice, not {}", describe(operand.type()));
  if (const auto clip = call.attrs().find("clip");
      clip && clip->as_int() != 0 && clip->as_int() != 1 && !clip->is<Tuple>())
    return refuse("clip must be True, False or a tuple of bounds");
  const auto region = operand.to<TensorRegion>();
  Slice slice{region.source(), region.begins().to_vector()};
  if (slice.is_in(MemoryScope::Global)) {
    slice.clipped = always_clips_;
    TRY(read_edges(call.attrs(), slice));
  }
  for (std::size_t axis = 0; axis < slice.begins.size(); ++axis) {
    const Expr extent = simplify(region.extents()[axis]);
    const Range begin = facts.range(slice.begins[axis]);
    const Expr whole = slice.type().shape()[axis];
    if (!slice.clipped && !slice.is_clamped(axis) &&
        (begin.max < 0 || begin.min + facts.range(extent).min > facts.range(whole).max)) {
      return refuse("{}", leaves_tensor(slice.tensor, axis));
    }
    if (extent.as_int() == 1) continue;
    slice.axes.push_back(axis);
    slice.extents.push_back(extent);
  }
  return slice;
}

bool Tile::is_ignored(Expr operand) const {
  return std::ranges::count(ignored_, operand.id()) != 0;
}

Expr Tile::coordinate(const Slice& slice, const Point& point, std::string_view axis) const {
  return Addressing(out, facts).coordinate(slice.type(), slice.at(point), axis);
}

Expr Tile::start(const Slice& slice, std::string_view axis) const {
  return Addressing(out, facts).coordinate(slice.type(), slice.begins, axis);
}

Expr offset_for_proofs(Tile& tile, Slice slice, const Point& point) {
  for (std::size_t axis = 0; axis < slice.begins.size(); ++axis) {
    Expr& begin = slice.begins[axis];
    const Expr last = tile.simplify(slice.type().shape()[axis] - slice.extent(axis));
    if (tile.facts.proves(begin >= 0 && begin <= last)) continue;
    const Var bounded = tile.out.var("begin", begin.type());
    tile.facts.define(bounded, std::exchange(begin, bounded));
    tile.facts.assume(bounded >= 0 && bounded <= tile.out.convert(last, bounded.dtype()));
  }
  return tile.coordinate(slice, point);
}

Result<std::int64_t> cta_group_of(const Tile& tile) {
  const std::optional<Expr> option = tile.call.attrs().find("cta_group");
  const std::int64_t group = option ? option->as_int().value_or(0) : 1;
  if (group != 1 && group != 2) return refuse("cta_group must be 1 or 2");
  return group;
}

Result<Expr> barrier_of(const Tile& tile) {
  const std::optional<Expr> barrier = tile.call.attrs().find("mbar");
  const auto pointer = barrier ? barrier->type().as<PtrType>() : std::nullopt;
  if (pointer && is_shared(pointer->scope())) return *barrier;
  return refuse("a load needs `mbar`, a pointer to the barrier that counts its bytes");
}

Result<> require_consent_to_tf32(const Tile& tile, DType input) {
  if (tile.call.attrs().flag("is_AB_tf32") == (input == float32)) return {};
  return refuse("is_AB_tf32=True goes with float32, of which the instruction reads only 19 bits");
}

Result<> lower_step(Tile& tile, Result<> (*lower)(Tile&), std::string_view op,
                    const Operands& operands) {
  const Expr call = tile.out.call(op, operands, {{"scope", to_string(tile.scope())}});
  Tile step(tile.out, tile.facts, call.to<Call>(), tile.kernel());
  return lower(step);
}

Expr temporary_like(Builder& out, std::string_view name, Expr slice, DType dtype) {
  const auto region = slice.to<TensorRegion>();
  const TensorType model = region.source().tensor_type();
  const TensorType type = out.tensor_type(model.shape().to_vector<Operand>(), dtype,
                                          {MemoryScope::Local, model.layout()});
  return out.region(out.alloc(name, type), region.begins().to_vector<Operand>(),
                    region.extents().to_vector<Operand>());
}

Result<> emit_ptx(Tile& tile, std::string opcode, const Operands& operands) {
  PtxInstruction instruction{std::move(opcode)};
  for (const Operand& operand : operands) instruction.operands.push_back({operand});
  tile.out.evaluate(TRY(call_ptx(tile.out, instruction)));
  return {};
}

Result<SliceLayout> Tile::layout(const Slice& slice) const {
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

bool Tile::are_equal(std::span<const Expr> a, std::span<const Expr> b) const {
  return std::ranges::equal(a, b,
                            [&](Expr x, Expr y) { return same(x, y) || facts.proves(x == y); });
}

Result<> Tile::require_alike(const Slice& dst, const Slice& src) const {
  if (!are_equal(dst.extents, src.extents))
    return refuse("the shapes {} and {} differ", dst.shape_text(), src.shape_text());
  return require_one_dtype(dst, src);
}

Result<> require_one_dtype(const Slice& dst, const Slice& src) {
  if (dst.dtype() == src.dtype()) return {};
  return refuse("the dtypes {} and {} differ; a cast converts", to_string(dst.dtype()),
                to_string(src.dtype()));
}

Result<Operands> Tile::indices(const Slice& slice, const Point& point, int width) const {
  Point all = slice.at(point);
  for (Expr& index : all) index = simplify(index);
  if (width > 1) {
    if (!slice.has_rows() || slice.dtype().is_vector())
      return refuse("the slice of `{}` does not run along its last axis", slice.name());
    const auto is_whole = [&](Expr expr) { return facts.range(expr).modulo(width) == 0; };
    const std::size_t last = all.size() - 1;
    const bool straddles = (slice.clipped || slice.is_clamped(last)) &&
                           !(is_whole(all.back()) && is_whole(slice.edge(last)));
    Addressing addressing(out, facts);
    all.back() = out.ramp(all.back(), 1, width);
    if (straddles || (!slice.is_in(MemoryScope::Local) &&
                      !addressing.is_wide(slice.tensor, addressing.offset(slice.type(), all)))) {
      return refuse("the slice of `{}` is not known to be made of aligned runs of {} elements",
                    slice.name(), width);
    }
  }
  return Operands(all.begin(), all.end());
}

Expr Tile::inside(const Slice& slice, const Point& point) const {
  Expr holds = out.expr(true);
  if (!slice.clipped) return holds;
  const Point all = slice.at(point);
  for (std::size_t axis = 0; axis < all.size(); ++axis) {
    if (!slice.is_clamped(axis)) holds = holds && all[axis] >= 0 && all[axis] < slice.edge(axis);
  }
  return simplify(holds);
}

Expr Tile::address(const Slice& slice, const Point& point) const {
  Operands all;
  for (const Expr index : slice.at(point)) all.emplace_back(simplify(index));
  return out.address_of(slice.tensor, all);
}

Result<> Tile::loop(std::string_view name, Expr extent, const std::function<Result<>(Expr)>& body) {
  const Expr zero = out.convert(0, extent.dtype());
  if (extent.as_int() == 1) return body(zero);
  LoopOptions options;
  if (extent.as_int().value_or(INT64_MAX) <= kMaxUnrolled)
    options.annotations.emplace_back(attr::kPragmaUnroll, true);
  if (kernel_.checks) options.annotations.emplace_back(attr::kCheckedSlices, true);
  Result<> outcome;
  out.for_range(name, zero, extent, options, [&](Var index) {
    const Facts::Scope inside(&facts);
    facts.enter_loop(index, zero, extent, out.convert(1, extent.dtype()));
    outcome = body(index);
  });
  return outcome;
}

Result<> Tile::distribute(Point extents, int width, Expr worker, std::int64_t workers,
                          const Visit& visit) {
  if (width > 1) {
    if (extents.empty() || facts.range(extents.back()).modulo(width) != 0)
      return refuse("the rows are not known to be whole runs of {} elements", width);
    extents.back() = floordiv(extents.back(), width);
  }
  Expr total = out.convert(1, int64);
  for (const Expr extent : extents) total = total * max(extent, 0);
  total = simplify(total);
  if (facts.range(total).max <= INT32_MAX - workers) total = simplify(out.cast(total, int32));

  return loop("step", simplify(ceildiv(total, workers)), [&](Expr step) {
    const Expr position = step * workers + worker;
    Point point(extents.size());
    Expr rest = position;
    for (std::size_t i = extents.size(); i-- > 0;) {
      point[i] = (i == 0 ? rest : rest % extents[i]) * (i + 1 == extents.size() ? width : 1);
      rest = floordiv(rest, extents[i]);
    }
    if (facts.range(total).modulo(workers) == 0) return visit(point);
    return when(position < total, [&] { return visit(point); });
  });
}

Result<> Tile::when(Expr condition, const std::function<Result<>()>& body) {
  condition = simplify(condition);
  if (condition.as_int() == 1) return body();
  Result<> outcome;
  out.if_scope(condition, [&] { outcome = body(); });
  return outcome;
}

Result<DType> Tile::working_dtype(DType usual) const {
  const std::optional<Expr> named = call.attrs().find(attr::kCompute);
  if (!named) return usual;
  const DType chosen = dtype_named_by(*named);
  if (!chosen.is_scalar() || chosen.is_bool() || !chosen.has_arithmetic())
    return refuse("`compute` must name a number type that has arithmetic");
  return chosen.with_lanes(usual.lanes);
}

Expr Tile::checked(Expr arithmetic) const {
  return kernel_.checks ? Checks(out, facts).arithmetic(arithmetic) : arithmetic;
}

Result<> Tile::with_widest(int widest, int narrowest, const std::function<Result<>(int)>& attempt) {
  for (int width = widest;; width /= 2) {
    Result<> outcome;
    const SeqStmt body = out.body([&] { outcome = attempt(width); });
    if (outcome) out.emit(body);
    if (outcome || width <= narrowest) return outcome;
  }
}

}  // namespace flatir::passes
