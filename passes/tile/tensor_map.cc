#include <flatir/ir/builtins.h>
#include <flatir/ir/operators/tile_operations.h>
#include <flatir/passes/tile/tensor_map.h>

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <numeric>

namespace flatir::passes {

using namespace ir;

namespace {

Result<> check_mappable(const Slice& global) {
  constexpr std::size_t kMaxRank = 5;
  const TensorType type = global.type();
  const int element = type.dtype().bytes();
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

/// The operands that `kTensorMapWithOptions` adds. None if the plain map will do.
Result<std::vector<std::int64_t>> map_options(const Tile& tile, DType dtype) {
  constexpr auto kPromotions =
      std::to_array<std::string_view>({"L2::none", "L2::64B", "L2::128B", "L2::256B"});
  const Attrs attrs = tile.call.attrs();
  std::int64_t promotion = std::ssize(kPromotions) - 1;
  if (const std::optional<Expr> given = attrs.find("tensormap_l2_promotion")) {
    const std::string_view name = attrs.string("tensormap_l2_promotion").value_or("");
    promotion = given->as_int().value_or(
        name == "none" ? 0 : std::ranges::find(kPromotions, name) - kPromotions.begin());
    if (promotion < 0 || promotion >= std::ssize(kPromotions))
      return refuse("tensormap_l2_promotion must be \"{}\"", fmt::join(kPromotions, "\" or \""));
  }
  const bool fills_nan = attrs.string("oob") == "nan";
  if (attrs.find("oob") && attrs.string("oob") != "zero" &&
      !(fills_nan && dtype.is_float() && dtype.is_scalar() && dtype.bits() >= 16)) {
    return refuse(R"(oob must be "zero", or for floats of 16 bits or more "nan")");
  }
  const bool rounds = attrs.find("tma_dtype").has_value();
  if (rounds && (dtype != float32 || (attrs.string("tma_dtype") != "tf32" &&
                                      attrs.string("tma_dtype") != "tfloat32"))) {
    return refuse(R"(tma_dtype must be "tf32", for a tensor of float32)");
  }
  if (!rounds && !fills_nan && promotion + 1 == kPromotions.size())
    return std::vector<std::int64_t>();
  return std::vector<std::int64_t>{promotion == 0 ? 0 : 32 << promotion, fills_nan, rounds};
}

/// Binds a value on the host, unless one with this key is bound already.
Var host_binding(Tile& tile, std::vector<std::int64_t> key, std::string_view name,
                 const std::function<Expr()>& make) {
  const auto [entry, is_new] = tile.kernel().tensor_maps.try_emplace(std::move(key));
  if (is_new) {
    const Expr value = make();
    entry->second = tile.out.make<Bind>(tile.out.var(name, value.type()), value);
  }
  return entry->second.var();
}

template <class T>
std::vector<T> reordered(const std::vector<T>& items, std::span<const std::size_t> order) {
  std::vector<T> result;
  for (const std::size_t position : order) result.push_back(items[position]);
  return result;
}

}  // namespace

Result<> order_by_stride(Tile& tile, Slice& global, Slice& shared) {
  const auto* of_host = tile.kernel().host_tensors;
  if (of_host == nullptr || !of_host->contains(global.tensor.id()))
    return refuse("the host makes the map of `{}`, so define it before T.device_entry",
                  global.name());
  const TensorType type = global.type();
  std::optional<Layout> layout = Layout::of(type);
  if (!layout || layout->shard.empty() || layout->shard.back().stride == 1 ||
      layout->shard.back().extent == 1 ||
      !std::ranges::equal(layout->shard, *type.static_shape(), {}, &Layout::Iter::extent)) {
    return {};
  }
  std::vector<std::size_t> order(layout->shard.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](std::size_t axis) {
    return layout->shard[axis].extent == 1 ? INT64_MAX : layout->shard[axis].stride;
  });
  layout->shard = reordered(layout->shard, order);

  Builder& out = tile.out;
  Slice view{host_binding(tile, {global.tensor.id()}, global.name(), [&] {
    const TensorType sorted =
        out.tensor_type(reordered(type.shape().to_vector<Operand>(), order), type.dtype(),
                        {type.scope(), out.layout(*layout), type.data_alignment()});
    return out.call(op::kDeclTensor, {out.data(global.tensor), 0}, {}, {sorted});
  })};
  view.begins = reordered(global.begins, order);
  view.clipped = global.clipped;
  std::vector<std::size_t> dimensions;
  for (std::size_t axis = 0; axis < order.size(); ++axis) {
    const auto kept = std::ranges::find(global.axes, order[axis]);
    if (kept == global.axes.end()) continue;
    view.axes.push_back(axis);
    dimensions.push_back(kept - global.axes.begin());
  }
  view.extents = reordered(global.extents, dimensions);
  global = std::move(view);
  shared.axes = reordered(shared.axes, dimensions);
  shared.extents = reordered(shared.extents, dimensions);
  return {};
}

Result<Var> tensor_map(Tile& tile, const Slice& global, const Box& box) {
  TRY(check_mappable(global));
  const std::vector<std::int64_t> options = TRY(map_options(tile, global.dtype()));
  std::vector<std::int64_t> key{global.tensor.id(), box.swizzle_bytes};
  key.insert(key.end(), options.begin(), options.end());
  const std::size_t first = key.size();
  key.resize(first + global.begins.size(), 1);
  for (std::size_t i = 0; i < global.axes.size(); ++i) key[first + global.axes[i]] = box.extents[i];
  const Var map = host_binding(tile, key, global.name(), [&] {
    Operands args(key.begin(), key.end());
    args[0] = global.tensor;
    return tile.out.call(options.empty() ? op::kTensorMap : kTensorMapWithOptions, args);
  });
  if (tile.call.attrs().flag("prefetch_tensormap")) tile.kernel().prefetched.emplace(map.id(), map);
  return map;
}

}  // namespace flatir::passes
