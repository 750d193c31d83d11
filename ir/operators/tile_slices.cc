#include <flatir/ir/equality.h>
#include <flatir/ir/operators/tile_slices.h>

#include <algorithm>

namespace flatir::ir {
namespace {

std::vector<std::size_t> axes_where(std::span<const AxisRole> roles, bool (*test)(AxisRole)) {
  std::vector<std::size_t> axes;
  for (std::size_t axis = 0; axis < roles.size(); ++axis) {
    if (test(roles[axis])) axes.push_back(axis);
  }
  return axes;
}

bool is_long(AxisRole role) { return role == AxisRole::Long; }
bool is_kept(AxisRole role) { return role != AxisRole::Squeezed; }

std::vector<AxisRole> roles_of(TensorRegion slice, std::span<const std::int64_t> squeezed) {
  std::vector<AxisRole> roles;
  for (const Expr extent : slice.extents())
    roles.push_back(extent.as_int() == 1 ? AxisRole::Unit : AxisRole::Long);
  for (const std::int64_t axis : squeezed) roles[axis] = AxisRole::Squeezed;
  return roles;
}

/// One way to pair the axes of the sources with the destination's.
struct Pairing {
  enum class Fit : std::uint8_t { Impossible, Possible, Evident };

  SliceAxes squeezed;
  std::vector<std::size_t> partners{};
  Fit fit = Fit::Evident;

  static Pairing of(std::span<const TensorRegion> slices, SliceAxes squeezed) {
    Pairing pairing{std::move(squeezed)};
    const std::vector<AxisRole> destination = roles_of(slices[0], pairing.squeezed[0]);
    for (std::size_t i = 1; i < slices.size(); ++i) {
      const std::vector<AxisRole> source = roles_of(slices[i], pairing.squeezed[i]);
      const std::vector<std::size_t> own = axes_where(source, is_long);
      if (own.size() >= axes_where(destination, is_long).size()) continue;
      const auto partners = broadcast_axes(destination, source);
      if (!partners) return {.fit = Fit::Impossible};
      for (std::size_t k = 0; k < own.size(); ++k) {
        pairing.partners.push_back((*partners)[k]);
        pairing.fit = std::min(
            pairing.fit, fit_of(slices[i].extents()[own[k]], slices[0].extents()[(*partners)[k]]));
      }
    }
    return pairing;
  }

  static Fit fit_of(Expr a, Expr b) {
    if (a.as_int() && b.as_int()) return a.as_int() == b.as_int() ? Fit::Evident : Fit::Impossible;
    return same(a, b) ? Fit::Evident : Fit::Possible;
  }
};

}  // namespace

DType dtype_named_by(Expr attribute) {
  if (const auto type = attribute.as<TypeImm>()) return type->value().prim();
  const auto name = attribute.as<StringImm>();
  return name ? parse_dtype(name->value()).value_or(DType()) : DType();
}

DType element_dtype(Expr operand) {
  const Type type =
      operand.is<TensorRegion>() ? operand.to<TensorRegion>().source().type() : operand.type();
  return type.is<TensorType>() ? type.to<TensorType>().dtype() : operand.dtype();
}

std::optional<std::vector<std::vector<Layout::Iter>>> group_by_dimension(
    const Layout& layout, std::span<const std::int64_t> shape) {
  std::vector<Layout::Iter> merged;
  for (const Layout::Iter& iter : layout.shard) {
    if (iter.extent == 0) return std::nullopt;
    if (iter.extent == 1) continue;
    Layout::Iter* outer = merged.empty() ? nullptr : &merged.back();
    if (outer != nullptr && outer->axis == iter.axis &&
        outer->stride == Wide{iter.extent} * iter.stride &&
        fits(Wide{outer->extent} * iter.extent, int64)) {
      *outer = {outer->extent * iter.extent, iter.stride, iter.axis};
    } else {
      merged.push_back(iter);
    }
  }

  std::vector<std::vector<Layout::Iter>> groups(shape.size());
  for (std::size_t dimension = shape.size(); dimension-- > 0;) {
    for (std::int64_t left = shape[dimension]; left > 1;) {
      if (merged.empty()) return std::nullopt;
      Layout::Iter& inner = merged.back();
      const std::int64_t taken = std::min(left, inner.extent);
      if (left % taken != 0 || inner.extent % taken != 0) return std::nullopt;
      groups[dimension].insert(groups[dimension].begin(), {taken, inner.stride, inner.axis});
      left /= taken;
      inner.extent /= taken;
      if (inner.extent == 1) {
        merged.pop_back();
      } else if (__builtin_mul_overflow(inner.stride, taken, &inner.stride)) {
        return std::nullopt;
      }
    }
  }
  return groups;
}

std::optional<std::vector<std::size_t>> broadcast_axes(std::span<const AxisRole> destination,
                                                       std::span<const AxisRole> source) {
  if (std::ranges::count_if(destination, is_long) == std::ranges::count_if(source, is_long))
    return axes_where(destination, is_long);
  const std::vector<std::size_t> theirs = axes_where(destination, is_kept);
  const std::vector<std::size_t> own = axes_where(source, is_kept);
  std::vector<std::size_t> partners;
  for (std::size_t i = 0; i < own.size(); ++i) {
    if (!is_long(source[own[i]])) continue;
    const std::size_t from_end = own.size() - i;
    if (from_end > theirs.size() || !is_long(destination[theirs[theirs.size() - from_end]]))
      return std::nullopt;
    partners.push_back(theirs[theirs.size() - from_end]);
  }
  return partners;
}

Squeezing squeezing_of(std::span<const TensorRegion> slices, const SliceAxes& indexed,
                       bool printed) {
  SliceAxes dropped = indexed;
  for (std::size_t i = 0; i < slices.size(); ++i) {
    const List<Expr> shape = slices[i].source().tensor_type().shape();
    std::erase_if(dropped[i],
                  [&](std::int64_t axis) { return printed || shape[axis].as_int() == 1; });
  }
  const std::array pairings{Pairing::of(slices, dropped), Pairing::of(slices, indexed),
                            Pairing::of(slices, SliceAxes(slices.size()))};
  const auto& [_, numpy, plain] = pairings;
  const Pairing& best = *std::ranges::max_element(pairings, {}, &Pairing::fit);
  if (best.fit == Pairing::Fit::Impossible) return {};
  return {best.partners == plain.partners ? SliceAxes() : best.squeezed,
          numpy.fit == best.fit && numpy.partners != best.partners};
}

}  // namespace flatir::ir
