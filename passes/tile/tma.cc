// TMA moves a box of a global tensor to or from dense rows in shared memory. The box is the largest
// that the shared layout keeps dense, and the slice takes as many boxes as cover it.

#include <flatir/ir/operators/tile_operations.h>
#include <flatir/passes/tile/fragment.h>
#include <flatir/passes/tile/tensor_map.h>

#include <algorithm>

namespace flatir::passes {

using namespace ir;

namespace {

constexpr std::int64_t kMaxBoxExtent = 256;
constexpr std::int64_t kGatheredRows = 4;

Result<Box> largest_box(Tile& tile, const Slice& shared) {
  const std::int64_t element = shared.dtype().bytes();
  const SliceLayout layout = TRY(tile.layout(shared));
  Box box{std::vector<std::int64_t>(layout.size(), 1), 0, kTmaAlignmentBytes / element};
  if (const std::optional<Swizzle> swizzle = swizzle_of(shared.type())) {
    if (element << swizzle->per_element != kWidestAccessBytes || swizzle->atom_length != 3 ||
        swizzle->length > 3) {
      return refuse("the swizzle of `{}` is not one of the hardware's", shared.name());
    }
    box.swizzle_bytes = kWidestAccessBytes << swizzle->length;
    box.alignment = swizzle->period();
  }

  std::int64_t dense = 1;
  for (std::size_t i = layout.size(); i-- > 0;) {
    if (layout[i].empty() || layout[i].back().stride != dense) continue;
    const std::int64_t run = layout[i].back().extent;
    const bool is_strip = box.swizzle_bytes != 0 && i + 1 == layout.size();
    std::int64_t& extent = box.extents[i];
    extent = std::min(run, is_strip ? box.swizzle_bytes / element : kMaxBoxExtent);
    while (run % extent != 0) --extent;
    dense *= extent;
  }
  const std::int64_t row_bytes = box.extents.back() * element;
  if (box.swizzle_bytes != 0 ? row_bytes != box.swizzle_bytes
                             : row_bytes % kWidestAccessBytes != 0) {
    return refuse("the rows of the slice of `{}` must be runs of {} adjacent bytes", shared.name(),
                  std::max<std::int64_t>(box.swizzle_bytes, kWidestAccessBytes));
  }
  if (tile.facts.origin(shared.tensor).alignment < box.alignment * element)
    return refuse("`{}` is not aligned to {} bytes", shared.name(), box.alignment * element);
  return box;
}

/// The operands of a load that follow its map: the barrier and the blocks to deliver to.
Result<Operands> load_options(Tile& tile) {
  const Expr barrier = TRY(barrier_of(tile));
  const Expr mask = tile.call.attrs().find("cta_mask").value_or(tile.out.expr(0));
  if (!mask.dtype().is_integer() || !mask.dtype().is_scalar())
    return refuse("cta_mask must be an integer");
  return Operands{barrier, mask};
}

Result<> for_each_box(Tile& tile, const Slice& slice, const Box& box, const Point& corner,
                      const Visit& visit) {
  const std::size_t i = corner.size();
  if (i == box.extents.size()) return visit(corner);
  return tile.loop("box", tile.simplify(floordiv(slice.extents[i], box.extents[i])),
                   [&](Expr index) {
                     Point extended = corner;
                     extended.push_back(index * box.extents[i]);
                     return for_each_box(tile, slice, box, extended, visit);
                   });
}

/// For a box that may start within the pattern of a swizzle, which the hardware applies itself.
Expr unswizzled_pointer(Tile& tile, const Slice& shared, const Point& corner) {
  Builder& out = tile.out;
  const TensorType flat = out.tensor_type({Layout::of(shared.type()).value().span()},
                                          shared.dtype(), {.scope = shared.type().scope()});
  return out.address_of(out.view(shared.name(), flat, out.data(shared.tensor)),
                        {tile.coordinate(shared, corner)});
}

std::vector<Expr> fields_of(Expr list) {
  return list.is<Tuple>() ? list.to<Tuple>().fields().to_vector() : std::vector<Expr>();
}

/// The operand of a store that follows its source: how it combines with what is there, if it does.
Result<Operands> store_options(const Tile& tile, DType dtype) {
  static const std::array<std::pair<std::vector<std::string_view>, std::vector<DType>>, 4> allowed{{
      {{"add"}, {uint32, int32, uint64, float32, float16, bfloat16}},
      {{"min", "max"}, {uint32, int32, uint64, int64, float16, bfloat16}},
      {{"inc", "dec"}, {uint32}},
      {{"and", "or", "xor"}, {uint32, int32, uint64, int64}},
  }};
  const Attrs attrs = tile.call.attrs();
  for (const std::string_view option : {"mbar", "cta_mask"}) {
    if (attrs.find(option))
      return refuse("a store takes no barrier or mask; it joins the thread's bulk group");
  }
  for (const std::string_view option : {"oob", "gather4", "src_selector"}) {
    if (attrs.find(option)) return refuse("`{}` is for a load", option);
  }
  if (!attrs.find("use_tma_reduce")) return Operands();
  const std::string_view combine = attrs.string("use_tma_reduce").value_or("");
  for (const auto& [names, dtypes] : allowed) {
    if (std::ranges::count(names, combine) != 0 && std::ranges::count(dtypes, dtype) != 0)
      return Operands{combine};
  }
  return refuse("it has no reduction \"{}\" of {}", combine, to_string(dtype));
}

/// With `gather4`, the slice names the columns of row 0, and the option the rows to take instead.
Result<Point> gathered_rows(Tile& tile, Slice& global) {
  const std::optional<Expr> option = tile.call.attrs().find("gather4");
  if (!option) return Point();
  const Point rows = fields_of(*option);
  const auto is_index = [](Expr row) {
    return row.dtype().is_integer() && row.dtype().is_scalar();
  };
  if (std::ssize(rows) != kGatheredRows || !std::ranges::all_of(rows, is_index))
    return refuse("gather4 must be the numbers of four rows");
  if (global.begins.size() != 2 || global.axes != std::vector<std::size_t>{1} ||
      global.begins[0].as_int() != 0 || global.type().layout()) {
    return refuse("with gather4, the source is a slice of row 0 of a row-major matrix");
  }
  global.axes = {0, 1};
  global.extents.insert(global.extents.begin(), tile.out.expr(kGatheredRows));
  return rows;
}

Result<> copy_boxes(Tile& tile, Slice global, Slice shared, bool loads) {
  const Operands options = TRY(loads ? load_options(tile) : store_options(tile, global.dtype()));
  const Point rows = TRY(gathered_rows(tile, global));
  TRY(loads ? tile.require_alike(shared, global) : tile.require_alike(global, shared));
  TRY(order_by_stride(tile, global, shared));
  if (shared.axes.empty()) return refuse("it cannot move a single element");
  Box box = TRY(largest_box(tile, shared));
  Box mapped = box;
  if (!rows.empty()) {
    if (std::exchange(mapped.extents[0], 1) != kGatheredRows)
      return refuse("the four rows of `{}` must follow one another in memory", shared.name());
    box.alignment = kTmaAlignmentBytes / shared.dtype().bytes();
  }
  const Var map = TRY(tensor_map(tile, global, mapped));

  const bool in_pair = TRY(cta_group_of(tile)) == 2;
  const std::string instruction =
      !loads
          ? fmt::format("tirx.ptx.tma.{}_{}d", options.empty() ? "store" : "reduce",
                        global.begins.size())
          : fmt::format("tirx.ptx.tma.{}{}", in_pair ? "pair_" : "",
                        rows.empty() ? fmt::format("load_{}d", global.begins.size()) : "gather4");
  return for_each_box(tile, shared, box, {}, [&](const Point& corner) -> Result<> {
    if (tile.facts.range(offset_for_proofs(tile, shared, corner)).modulo(box.alignment) != 0) {
      return refuse("each box of the slice of `{}` must start at a multiple of {} elements",
                    shared.name(), box.alignment);
    }
    const Expr place =
        rows.empty() ? tile.address(shared, corner) : unswizzled_pointer(tile, shared, corner);
    Operands args{loads ? place : map, loads ? map : place};
    args.insert(args.end(), options.begin(), options.end());
    const Point coordinates = global.at(corner);
    for (std::size_t axis = coordinates.size(); axis-- > (rows.empty() ? 0 : 1);)
      args.emplace_back(tile.simplify(coordinates[axis]));
    args.insert(args.end(), rows.begin(), rows.end());
    if (const std::optional<Expr> hint = tile.call.attrs().find("cache_hint"))
      args.emplace_back(*hint);
    tile.emit_call(instruction, args);
    return {};
  });
}

/// Loads from the tensor of the first (condition, tensor) whose condition holds, or else `global`.
Result<> load_selected(Tile& tile, const Slice& global, const Slice& shared,
                       std::span<const Expr> choices) {
  if (choices.empty()) return copy_boxes(tile, global, shared, /*loads=*/true);
  const std::vector<Expr> choice = fields_of(choices[0]);
  const auto tensor = choice.size() == 2 ? choice[1].as<Var>() : std::nullopt;
  if (!tensor || choice[0].dtype() != boolean || !tensor->is_tensor() ||
      tensor->tensor_type().scope() != MemoryScope::Global ||
      tensor->tensor_type().shape().size() != global.begins.size()) {
    return refuse("src_selector must be pairs of a condition and a global tensor like `{}`",
                  global.name());
  }
  Slice other = global;
  other.tensor = *tensor;
  std::array<Result<>, 2> outcomes;
  tile.out.if_scope(
      choice[0], [&] { outcomes[0] = load_selected(tile, other, shared, {}); },
      [&] { outcomes[1] = load_selected(tile, global, shared, choices.subspan(1)); });
  return outcomes[outcomes[0] ? 1 : 0];
}

}  // namespace

Result<> lower_tma(Tile& tile) {
  tile.always_clip();
  const CopyOperands operands(tile.call);
  const Slice dst = TRY(tile.slice(operands.dst));
  const Slice src = TRY(tile.slice(operands.src));
  if (!dst.bounds.empty() || !src.bounds.empty())
    return refuse("it clips only at a tensor's edges; view the tensor with a smaller shape");
  const bool loads = src.is_in(MemoryScope::Global);
  const Slice& global = loads ? src : dst;
  const Slice& shared = loads ? dst : src;
  if (!global.is_in(MemoryScope::Global) || !is_shared(shared.type().scope()) ||
      is_fragment(shared)) {
    return refuse("it copies between global and shared memory, not from {} to {}",
                  to_string(src.type().scope()), to_string(dst.type().scope()));
  }
  if (!loads) return copy_boxes(tile, global, shared, /*loads=*/false);
  if (tile.call.attrs().find("use_tma_reduce")) return refuse("`use_tma_reduce` is for a store");
  const std::optional<Expr> selector = tile.call.attrs().find("src_selector");
  if (selector && !selector->is<Tuple>()) return refuse("src_selector must be a list");
  return load_selected(tile, global, shared, selector ? fields_of(*selector) : Point());
}

}  // namespace flatir::passes
