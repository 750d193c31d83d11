// TMA moves a box of a global tensor to or from dense rows in shared memory. The box is the largest
// that the shared layout keeps dense, and the slice takes as many boxes as cover it.

#include <flatir/ir/builtins.h>
#include <flatir/ir/operators/tile_operations.h>
#include <flatir/passes/tile/fragment.h>

#include <algorithm>
#include <bit>

namespace flatir::passes {

using namespace ir;

namespace {

constexpr std::int64_t kMaxBoxExtent = 256;
constexpr std::size_t kMaxRank = 5;

struct Box {
  /// For each dimension of the slice.
  std::vector<std::int64_t> extents;
  /// 0 when there is no swizzle.
  std::int64_t swizzle_bytes = 0;
  /// In elements: where in shared memory a box may start.
  std::int64_t alignment = 0;
};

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
    if (layout[i].empty() || layout[i].back().stride != dense) break;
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

/// Refuses a tensor that no tensor map can describe. Run-time extents are checked at the launch.
Result<> check_mappable(Tile& tile, const Slice& global) {
  const TensorType type = global.type();
  const int element = type.dtype().bytes();
  if (global.tensor.id() >= tile.kernel().first_device_id)
    return refuse("the host makes the map of `{}`, so define it before T.device_entry",
                  global.name());
  if (type.dtype().is_packed())
    return refuse(
        "it moves whole bytes, so declare `{}` and its tile as uint8, or copy views of them",
        global.name());
  if (element > 8 || !std::has_single_bit(static_cast<unsigned>(element)))
    return refuse("it cannot move elements of {} bytes", element);
  if (!global.has_rows() || type.shape().size() > kMaxRank) {
    return refuse("`{}` must have at most {} axes, and be sliced along the last", global.name(),
                  kMaxRank);
  }
  const std::int64_t row_bytes =
      type.shape().back().as_int().value_or(0) % kWidestAccessBytes * element;
  if (!type.layout() && type.shape().size() > 1 && row_bytes % kWidestAccessBytes != 0)
    return refuse("the rows of `{}` must be a multiple of {} bytes", global.name(),
                  kWidestAccessBytes);
  return {};
}

/// Copies of one tensor by one box share a map, which goes by the tensor's name.
Var tensor_map(Tile& tile, const Slice& global, const Box& box) {
  std::vector<std::int64_t> key{global.tensor.id(), box.swizzle_bytes};
  key.resize(2 + global.begins.size(), 1);
  for (std::size_t i = 0; i < global.axes.size(); ++i) key[2 + global.axes[i]] = box.extents[i];
  const auto [entry, is_new] = tile.kernel().tensor_maps.try_emplace(key);
  if (is_new) {
    Operands args(key.begin(), key.end());
    args[0] = global.tensor;
    const Expr map = tile.out.call(op::kTensorMap, args);
    entry->second = tile.out.make<Bind>(tile.out.var(global.name(), map.type()), map);
  }
  return entry->second.var();
}

/// The operands of a load that follow its map: the barrier and the blocks to deliver to.
Result<Operands> load_options(Tile& tile) {
  const std::optional<Expr> barrier = tile.call.attrs().find("mbar");
  const auto pointer = barrier ? barrier->type().as<PtrType>() : std::nullopt;
  if (!pointer || !is_shared(pointer->scope()))
    return refuse("a load needs `mbar`, a pointer to the barrier that counts its bytes");
  const Expr mask = tile.call.attrs().find("cta_mask").value_or(tile.out.expr(0));
  if (!mask.dtype().is_integer() || !mask.dtype().is_scalar())
    return refuse("cta_mask must be an integer");
  return Operands{*barrier, mask};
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

}  // namespace

Result<> lower_tma(Tile& tile) {
  tile.always_clip();
  const CopyOperands operands(tile.call);
  const Slice dst = TRY(tile.slice(operands.dst));
  const Slice src = TRY(tile.slice(operands.src));
  const bool loads = src.is_in(MemoryScope::Global);
  const Slice& global = loads ? src : dst;
  const Slice& shared = loads ? dst : src;
  if (!global.is_in(MemoryScope::Global) || !is_shared(shared.type().scope()) ||
      is_fragment(shared)) {
    return refuse("it copies between global and shared memory, not from {} to {}",
                  to_string(src.type().scope()), to_string(dst.type().scope()));
  }
  TRY(tile.require_alike(dst, src));
  TRY(check_mappable(tile, global));
  const Attrs attrs = tile.call.attrs();
  const std::int64_t group = TRY(cta_group_of(tile));
  if (!loads && (attrs.find("mbar") || attrs.find("cta_mask")))
    return refuse("a store takes no barrier or mask; it joins the thread's bulk group");
  const Operands options = loads ? TRY(load_options(tile)) : Operands();
  const Box box = TRY(largest_box(tile, shared));

  const Var map = tensor_map(tile, global, box);
  if (attrs.flag("prefetch_tensormap")) tile.kernel().prefetched.emplace(map.id(), map);
  const std::string instruction = fmt::format("tirx.ptx.tma.{}_{}d",
                                              !loads       ? "store"
                                              : group == 2 ? "pair_load"
                                                           : "load",
                                              global.begins.size());
  return for_each_box(tile, shared, box, {}, [&](const Point& corner) -> Result<> {
    if (tile.facts.range(offset_for_proofs(tile, shared, corner)).modulo(box.alignment) != 0) {
      return refuse("each box of the slice of `{}` must start at a multiple of {} elements",
                    shared.name(), box.alignment);
    }
    const Expr place = tile.address(shared, corner);
    Operands args{loads ? place : map, loads ? map : place};
    args.insert(args.end(), options.begin(), options.end());
    const Point coordinates = global.at(corner);
    for (std::size_t axis = coordinates.size(); axis-- > 0;)
      args.emplace_back(tile.simplify(coordinates[axis]));
    if (const std::optional<Expr> hint = attrs.find("cache_hint")) args.emplace_back(*hint);
    tile.emit_call(instruction, args);
    return {};
  });
}

}  // namespace flatir::passes
