#include <flatir/ir/operators/tile_operations.h>
#include <flatir/passes/tile/reduction.h>

#include <algorithm>
#include <cmath>

namespace flatir::passes {

using namespace ir;

namespace {

/// For each dimension of the source, whether `axes` names it.
Result<std::vector<bool>> folded_dimensions(const Slice& src, Expr axes) {
  const auto rank = std::ssize(src.begins);
  std::vector<bool> folded(src.axes.size());
  for (const Expr given : items_of(axes)) {
    const std::int64_t axis = given.as_int().value_or(rank);
    if (axis < -rank || axis >= rank)
      return refuse("`axes` must be constants from {} to {}", -rank, rank - 1);
    const auto found = std::ranges::find(src.axes, static_cast<std::size_t>((axis + rank) % rank));
    if (found != src.axes.end()) folded[found - src.axes.begin()] = true;
  }
  return folded;
}

Operand identity_of(const Reduction& reduction) {
  if (reduction.op == BinaryOp::Add) return 0;
  const DType working = reduction.working;
  const bool lowest = reduction.op == BinaryOp::Max;
  if (working.is_float()) return lowest ? -HUGE_VAL : HUGE_VAL;
  const DType stored = reduction.dst.dtype().is_float() ? working : reduction.dst.dtype();
  return lowest ? std::max(min_of(stored), min_of(working))
                : std::min(max_of(stored), max_of(working));
}

}  // namespace

Result<Reduction> Reduction::of(Tile& tile) {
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
  const std::string_view name = tile.call.op_name();
  const DType working = TRY(tile.working_dtype(usual_working_dtype(name, dst.dtype())));
  if (working.bits() < 32) return refuse("a reduction works in at least 32 bits");
  return Reduction{
      tile,   dst, src, find_reduction(name)->combine, operands.accumulates, std::move(folded),
      working};
}

Point Reduction::merge(const Point& row, const Point& column) const {
  Point point;
  std::array next{row.begin(), column.begin()};
  for (const bool is_folded : folded) point.push_back(*next[is_folded ? 1 : 0]++);
  return point;
}

bool Reduction::fills() const { return tile.are_equal(dst.extents, select(src.extents, false)); }

Diagnostic Reduction::misfit() const {
  return refuse("the rows of {} do not fill {}", src.shape_text(), dst.shape_text());
}

Expr Reduction::combine(Expr a, Expr b) const { return tile.checked(tile.out.binary(op, a, b)); }

Result<Expr> Reduction::fold(const Elements& elements, const Digits& lanes) const {
  Builder& out = tile.out;
  const Scalar total = out.scalar("total", working, identity_of(*this));
  TRY(elements([&](const Point& point) -> Result<> {
    const Expr element = out.load(src.tensor, TRY(tile.indices(src, point, 1)));
    total.set_as(combine(total, out.convert(element, working)));
    return {};
  }));
  for (const Layout::Iter& digit : lanes) {
    for (std::int64_t mask = digit.stride; mask < digit.stride * digit.extent; mask *= 2)
      total.set_as(
          combine(total, out.bind("other", out.call("tirx.cuda.shfl_xor", {total, mask}))));
  }
  return Expr(total);
}

Result<> Reduction::store(const Point& row, Expr total, Expr writes) const {
  const DType stored = dst.dtype();
  const TensorLoad place = tile.out.load(dst.tensor, TRY(tile.indices(dst, row, 1)));
  return tile.when(writes, [&]() -> Result<> {
    Expr result = accumulates ? combine(tile.out.convert(place, working), total) : total;
    // Floats saturate on their way to an integer, however many steps that takes.
    if (src.dtype().is_float() && working.is_integer() && stored.is_integer() &&
        stored.bits() < working.bits()) {
      result = max(min(result, max_of(stored)), std::max(min_of(stored), min_of(working)));
    }
    Element{place} = result;
    return {};
  });
}

}  // namespace flatir::passes
