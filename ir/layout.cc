#include <flatir/ir/layout.h>

#include <algorithm>
#include <bit>

namespace flatir::ir {
namespace {

/// Sizes saturate here, far above any memory, so that a hostile layout cannot overflow them.
constexpr std::int64_t kHuge = std::int64_t{1} << 56;

std::int64_t saturate(Wide value) {
  return static_cast<std::int64_t>(std::clamp<Wide>(value, -kHuge, kHuge));
}

}  // namespace

Layout Layout::row_major(std::span<const std::int64_t> shape) {
  Layout layout;
  layout.shard.resize(shape.size());
  std::int64_t stride = 1;
  for (std::size_t i = shape.size(); i-- > 0;) {
    layout.shard[i] = {shape[i], stride};
    stride = saturate(Wide{stride} * shape[i]);
  }
  return layout;
}

std::optional<Layout> Layout::of(LayoutNode node,
                                 const std::function<std::optional<std::int64_t>(Expr)>& value) {
  bool known = true;
  const auto number = [&](Expr expr) {
    const std::optional<std::int64_t> result = value(expr);
    known = known && result;
    return result.value_or(0);
  };
  const auto iters = [&](List<ir::Iter> nodes) {
    std::vector<Iter> result;
    for (const ir::Iter iter : nodes) {
      result.push_back({number(iter.extent()), number(iter.stride()), std::string(iter.axis())});
    }
    return result;
  };

  const TileLayout tile = node.tile();
  Layout layout{iters(tile.shard()), iters(tile.replica())};
  for (std::size_t i = 0; i < tile.offset().size(); ++i) {
    layout.offset.emplace(tile.offset().keys()[i].value(), number(tile.offset().values()[i]));
  }
  if (const auto compose = node.as<ComposeLayout>()) {
    layout.swizzle = {static_cast<int>(compose->per_element()),
                      static_cast<int>(compose->swizzle_len()),
                      static_cast<int>(compose->atom_len())};
  }
  return known ? std::optional(std::move(layout)) : std::nullopt;
}

std::optional<Layout> Layout::of(TensorType type) {
  const auto shape = type.static_shape();
  if (!shape) return std::nullopt;
  const std::optional<LayoutNode> node = type.layout();
  return node ? of(*node) : row_major(*shape);
}

std::int64_t Layout::size() const {
  std::int64_t size = 1;
  for (const Iter& iter : shard) size = saturate(Wide{size} * iter.extent);
  return size;
}

std::int64_t Layout::locate(std::int64_t position, std::string_view on) const {
  const auto start = offset.find(on);
  std::int64_t place = start == offset.end() ? 0 : start->second;
  for (std::size_t i = shard.size(); i-- > 0 && position != 0;) {
    const Iter& iter = shard[i];
    if (iter.axis == on) place = saturate(place + (Wide{position % iter.extent} * iter.stride));
    position /= iter.extent;
  }
  return swizzle && on == axis::kMemory ? (*swizzle)(place) : place;
}

std::int64_t Layout::span(std::string_view on) const {
  if (size() == 0) return 0;
  const auto start = offset.find(on);
  std::int64_t last = start == offset.end() ? 0 : start->second;
  for (const auto* iters : {&shard, &replica}) {
    for (const Iter& iter : *iters) {
      if (iter.axis == on)
        last = saturate(last + std::max<Wide>(Wide{iter.extent - 1} * iter.stride, 0));
    }
  }
  // A swizzle moves an element anywhere within its row.
  if (swizzle && on == axis::kMemory) last |= swizzle->mask() | ((1LL << swizzle->per_element) - 1);
  return last + 1;
}

Result<Layout> mma_shared_layout(DType dtype, SwizzleMode mode,
                                 std::span<const std::int64_t> shape) {
  if (shape.size() < 2 || !dtype.is_scalar() || std::ranges::min(shape) < 1) {
    return error(Code::Layout,
                 "a tensor-core layout needs a scalar dtype and at least two positive extents");
  }
  const int length = static_cast<int>(mode);
  const int per_chunk = dtype.elements_in(16);
  const std::int64_t strip = per_chunk << length;
  const std::int64_t rows = shape[shape.size() - 2];
  const std::int64_t columns = shape.back();
  if (columns % strip != 0) {
    return error(Code::Layout, "a row of {} {} elements is not a whole number of {}-byte strips",
                 columns, to_string(dtype), 16 << length)
        .help("use a narrower swizzle or a wider tile");
  }

  Layout layout = Layout::row_major(shape);
  layout.shard.resize(shape.size() - 2);
  layout.shard.push_back({rows, strip});
  if (columns > strip) layout.shard.push_back({columns / strip, saturate(Wide{rows} * strip)});
  layout.shard.push_back({strip, 1});
  if (length > 0) layout.swizzle = {std::countr_zero(static_cast<unsigned>(per_chunk)), length, 3};
  return layout;
}

}  // namespace flatir::ir
