#include <flatir/ir/equality.h>
#include <flatir/ir/operators/tile_slices.h>
#include <flatir/passes/lower/addressing.h>

#include <algorithm>
#include <bit>

namespace flatir::passes {

using namespace ir;

std::optional<Swizzle> swizzle_of(TensorType type) {
  const std::optional<LayoutNode> layout = type.layout();
  const auto compose = layout ? layout->as<ComposeLayout>() : std::nullopt;
  if (!compose || compose->swizzle_len() == 0) return std::nullopt;
  return Swizzle{static_cast<int>(compose->per_element()), static_cast<int>(compose->swizzle_len()),
                 static_cast<int>(compose->atom_len())};
}

DType Addressing::offset_type(TensorType type) {
  const std::optional<Layout> layout = Layout::of(type);
  return layout && fits(std::max(layout->span(), layout->size()), int32) ? int32 : int64;
}

Expr Addressing::span(TensorType type) {
  if (const std::optional<Layout> layout = Layout::of(type)) return out_.expr(layout->span());
  const auto wide = [&](Expr expr) { return out_.convert(expr, int64); };
  Expr size = out_.convert(1, int64);
  for (const Expr extent : type.shape()) size = size * wide(extent);
  if (const std::optional<LayoutNode> layout = type.layout()) {
    const std::optional<Expr> start = layout->tile().offset().find(axis::kMemory);
    Expr last = out_.convert(start ? Operand(*start) : 0, int64);
    for (const Digit& digit : digits_of(layout->tile())) {
      if (digit.axis == axis::kMemory) last = last + (wide(digit.extent) - 1) * wide(digit.stride);
    }
    if (const auto swizzle = swizzle_of(type))
      last = last | (swizzle->mask() | ((1 << swizzle->per_element) - 1));
    size = min(size, 1) * (last + 1);
  }
  return simplify_(size);
}

Addressing::Digits Addressing::digits_of(TileLayout layout) {
  Digits digits;
  for (const Iter iter : layout.shard())
    digits.push_back({iter.extent(), iter.stride(), std::string(iter.axis())});
  return digits;
}

std::optional<std::vector<Addressing::Digits>> Addressing::digits_by_dimension(TensorType type) {
  std::vector<Digits> dimensions;
  const Digits digits = digits_of(type.layout().value().tile());
  if (std::ranges::equal(digits, type.shape(), same, &Digit::extent)) {
    for (const Digit& digit : digits) dimensions.push_back({digit});
    return dimensions;
  }
  const std::optional<Layout> layout = Layout::of(type);
  const auto groups =
      layout ? group_by_dimension(*layout, type.static_shape().value()) : std::nullopt;
  if (!groups) return std::nullopt;
  for (const std::vector<Layout::Iter>& group : *groups) {
    Digits& dimension = dimensions.emplace_back();
    for (const auto& [extent, stride, axis] : group)
      dimension.push_back({out_.expr(extent), out_.expr(stride), axis});
  }
  return dimensions;
}

Expr Addressing::place(Expr index, const Digits& digits, std::string_view axis, DType type) {
  const auto typed = [&](const Operand& operand) {
    return out_.convert(
        operand, type.with_lanes(operand.expr() != nullptr ? operand.expr()->dtype().lanes : 1));
  };
  Expr rest = typed(index);
  Expr sum = typed(0);
  for (std::size_t i = digits.size(); i-- > 0;) {
    // An index is in range, so the leading digit needs no remainder.
    const Expr digit = i == 0 ? rest : rest % typed(digits[i].extent);
    if (digits[i].axis == axis) sum = digit * typed(digits[i].stride) + sum;
    if (i > 0) rest = floordiv(rest, typed(digits[i].extent));
  }
  return sum;
}

Expr Addressing::coordinate(TensorType type, std::span<const Expr> indices, std::string_view axis) {
  const DType dtype = offset_type(type);
  const auto typed = [&](Expr expr) {
    return out_.convert(expr, dtype.with_lanes(expr.dtype().lanes));
  };
  const std::optional<LayoutNode> layout = type.layout();
  Expr sum = out_.convert(0, dtype);
  if (const auto dimensions = layout ? digits_by_dimension(type) : std::nullopt) {
    for (std::size_t i = 0; i < indices.size(); ++i)
      sum = sum + place(indices[i], (*dimensions)[i], axis, dtype);
  } else {
    for (std::size_t i = 0; i < indices.size(); ++i) {
      sum = i == 0 ? typed(indices[i]) : sum * typed(type.shape()[i]) + typed(indices[i]);
    }
    if (layout) sum = place(sum, digits_of(layout->tile()), axis, dtype);
  }
  if (const auto start = layout ? layout->tile().offset().find(axis) : std::nullopt)
    sum = sum + typed(*start);
  return simplify_(sum);
}

/// The terms that a swizzle leaves alone stay outside it, where they can become immediate offsets.
Expr Addressing::swizzled(Expr offset, Swizzle swizzle) {
  Expr outside = out_.convert(0, offset.dtype());
  Expr inside = outside;
  const std::function<void(Expr, std::int64_t)> sort = [&](Expr term, std::int64_t scale) {
    const auto binary = term.as<Binary>();
    const std::int64_t factor = binary ? binary->b().as_int().value_or(0) : 0;
    // With no negative term, no partial sum can overflow.
    const bool splits =
        binary && facts_.range(binary->a()).min >= 0 && facts_.range(binary->b()).min >= 0;
    if (splits && binary->op() == BinaryOp::Add) {
      sort(binary->a(), scale);
      sort(binary->b(), scale);
    } else if (splits && binary->op() == BinaryOp::Mul && factor > 0 &&
               fits(Wide{scale} * factor, int32)) {
      sort(binary->a(), scale * factor);
    } else {
      Expr& sum = facts_.range(term * scale).modulo(swizzle.period()) == 0 ? outside : inside;
      sum = sum + term * scale;
    }
  };
  if (offset.dtype().is_vector()) return swizzled_whole(offset, swizzle);
  sort(offset, 1);
  return simplify_(swizzled_whole(simplify_(inside), swizzle) + outside);
}

/// Of the two ways to write a swizzle, the one by digits is shorter whenever the offset's own
/// digits are known, since they then cancel.
Expr Addressing::swizzled_whole(Expr offset, Swizzle swizzle) {
  const std::int64_t chunk = std::int64_t{1} << swizzle.per_element;
  const std::int64_t chunks = std::int64_t{1} << swizzle.length;
  const Expr row = floordiv(offset, chunk << swizzle.atom_length) % chunks;
  const Expr by_digits =
      simplify_(floordiv(offset, chunk * chunks) * (chunk * chunks) +
                ((floordiv(offset, chunk) % chunks) ^ row) * chunk + offset % chunk);
  const Expr by_bits = simplify_(offset ^ (row * chunk));
  return by_digits.entry().expansion <= by_bits.entry().expansion ? by_digits : by_bits;
}

std::optional<Expr> Addressing::ramp_offset(TensorType type, std::span<const Expr> indices) {
  const auto ramp = indices.back().as<Ramp>();
  if (!ramp) return std::nullopt;
  const int lanes = ramp->dtype().lanes;
  std::vector<Expr> first(indices.begin(), indices.end());
  first.back() = ramp->base();

  const DType dtype = offset_type(type);
  Expr stride = out_.convert(ramp->stride(), dtype);
  if (type.layout()) {
    const auto dimensions = digits_by_dimension(type);
    if (!dimensions || dimensions->back().empty()) return std::nullopt;
    const Digit& inner = dimensions->back().back();
    const bool adjacent = facts_.constant(ramp->stride()) == 1;
    const bool within_inner = dimensions->back().size() == 1 ||
                              (adjacent && facts_.range(inner.extent).modulo(lanes) == 0 &&
                               facts_.range(ramp->base()).modulo(lanes) == 0);
    if (inner.axis != axis::kMemory || !within_inner) return std::nullopt;
    // A swizzle moves whole chunks, so a ramp within one chunk stays a ramp.
    const std::optional<Swizzle> swizzle = swizzle_of(type);
    if (swizzle && !(adjacent && facts_.constant(inner.stride) == 1 &&
                     (1 << swizzle->per_element) % lanes == 0 &&
                     facts_.range(coordinate(type, first, axis::kMemory)).modulo(lanes) == 0)) {
      return std::nullopt;
    }
    stride = stride * out_.convert(inner.stride, dtype);
  }
  return out_.ramp(offset(type, first), simplify_(stride), lanes);
}

Expr Addressing::offset(TensorType type, std::span<const Expr> indices) {
  if (indices.size() == 1 && !type.layout()) return indices[0];
  if (const auto ramp = indices.empty() ? std::nullopt : ramp_offset(type, indices)) return *ramp;
  Expr plain = coordinate(type, indices, axis::kMemory);
  // With a stride of 0 the sum is a scalar, so it is broadcast to the lanes of the index.
  if (!indices.empty())
    plain = out_.convert(plain, plain.dtype().with_lanes(indices.back().dtype().lanes));
  const std::optional<Swizzle> swizzle = swizzle_of(type);
  return swizzle ? swizzled(plain, *swizzle) : plain;
}

bool Addressing::is_wide(Var tensor, Expr offset) {
  const auto ramp = offset.as<Ramp>();
  if (!ramp || facts_.constant(ramp->stride()) != 1 || !std::has_single_bit(ramp->dtype().lanes))
    return false;
  const DType element = tensor.tensor_type().dtype();
  const int needed = std::min(element.bytes_for<int>(ramp->dtype().lanes), 16);
  return facts_.origin(tensor).alignment >= needed &&
         facts_.range(ramp->base()).alignment(kMaxLanes) >= element.elements_in(needed);
}

}  // namespace flatir::passes
