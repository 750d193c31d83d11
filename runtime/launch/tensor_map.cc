#include <flatir/ir/host/tensor_maps.h>
#include <flatir/runtime/host/guard.h>
#include <flatir/runtime/launch/tensor_map.h>

#include <algorithm>

namespace flatir::runtime {
namespace {

/// Whether the layout is a stride for each dimension, and 1 for the last.
bool has_plain_rows(const ir::Layout& layout, std::span<const std::int64_t> shape) {
  const bool adjacent = layout.shard.back().stride == 1 || shape.back() == 1;
  return !layout.swizzle && layout.offset.empty() && adjacent &&
         std::ranges::equal(layout.shard, shape, {}, &ir::Layout::Iter::extent);
}

Diagnostic cannot_copy(const std::string& problem) { return {Code::Argument, problem}; }

/// The driver's name for a value, which is its position among `values`.
template <class Enum, class Values, class Value>
Result<Enum> choice_of(const Values& values, const Value& value, std::string_view problem) {
  const auto found = std::ranges::find(values, value);
  if (found == values.end()) return cannot_copy(std::string(problem));
  return static_cast<Enum>(found - values.begin());
}

/// In bytes, for each dimension but the last.
Result<std::vector<std::int64_t>> row_strides(const TensorMap& map, int element_bits) {
  const auto& [tensor, options] = map;
  const auto checked = [](std::int64_t axis, std::int64_t extent, std::int64_t stride,
                          std::int64_t bits, std::int64_t inner_bytes) {
    return run_guard(ir::map_stride_guard(), std::array{axis, extent, stride, bits, inner_bytes});
  };
  std::vector<std::int64_t> strides = options.strides;
  for (std::int64_t axis = 0; axis < std::ssize(strides); ++axis)
    TRY(checked(axis, 0, strides[axis], 8, 0));
  if (!strides.empty()) return strides;

  const bool is_own = options.shape.empty();
  const std::vector<std::int64_t>& shape = is_own ? tensor.shape : options.shape;
  const ir::Layout layout = is_own && tensor.layout ? *tensor.layout : ir::Layout::row_major(shape);
  if (layout.shard.empty() || !has_plain_rows(layout, shape))
    return cannot_copy("its rows must be adjacent elements of 1, 2, 4 or 8 bytes");
  strides.resize(shape.size() - 1);
  ir::Wide inner_bytes = (ir::Wide{shape.back()} * element_bits + 7) / 8;
  for (auto axis = std::ssize(strides); axis-- > 0;) {
    strides[axis] =
        TRY(checked(axis, shape[axis], layout.shard[axis].stride, element_bits,
                    static_cast<std::int64_t>(std::min<ir::Wide>(inner_bytes, INT64_MAX))));
    inner_bytes = ir::Wide{strides[axis]} * shape[axis];
  }
  return strides;
}

Result<TiledTensor> tiled(const TensorMap& map, CUdeviceptr address) {
  const auto& [tensor, options] = map;
  const std::string type = options.type.empty() ? ir::map_type_of(tensor.dtype) : options.type;
  const auto* element = std::ranges::find(ir::kMapElements, type, &ir::MapElement::name);
  if (element == ir::kMapElements.end()) {
    return cannot_copy(options.type.empty()
                           ? "its rows must be adjacent elements of 1, 2, 4 or 8 bytes"
                           : fmt::format("there is no type `{}`", type));
  }
  if (options.shape.empty() && element->bits != tensor.dtype.total_bits())
    return cannot_copy("a type of another width needs a shape of its own");
  const std::vector<std::int64_t>& shape = options.shape.empty() ? tensor.shape : options.shape;
  const std::vector<std::int64_t> strides = TRY(row_strides(map, element->bits));
  const std::size_t rank = shape.size();
  if (rank > TiledTensor::kMaxRank) return cannot_copy("it has more than 5 dimensions");
  if (options.box.size() != rank || strides.size() + 1 != rank ||
      (!options.steps.empty() && options.steps.size() != rank)) {
    return cannot_copy("its shape, strides, box and steps disagree on its rank");
  }
  if (options.offset < 0 || options.offset >= tensor.bytes)
    return cannot_copy(fmt::format("it has no byte {}", options.offset));
  TRY(run_guard(ir::map_start_guard(),
                std::array{static_cast<std::int64_t>(address + options.offset)}));

  TiledTensor described{
      .offset = static_cast<std::uint64_t>(options.offset),
      .element = static_cast<CUtensorMapDataType>(element - ir::kMapElements.begin()),
      .rank = rank,
      .fill = static_cast<CUtensorMapFloatOOBfill>(options.fills_with_nan)};
  described.swizzle = TRY(choice_of<CUtensorMapSwizzle>(
      ir::kMapSwizzles, std::pair(options.swizzle, options.swizzle_atom),
      "a swizzle is 0, 32, 64 or 128 bytes, and only the last has atoms of 32 or 64"));
  described.interleave = TRY(choice_of<CUtensorMapInterleave>(
      ir::kMapInterleaves, options.interleave, "an interleave is 0, 16 or 32 bytes"));
  described.l2_promotion = TRY(choice_of<CUtensorMapL2promotion>(
      ir::kMapPromotions, options.l2_promotion, "an L2 promotion is 0, 64, 128 or 256 bytes"));
  // The driver refuses what is out of range, as long as it does not wrap on the way there.
  const auto word = [](std::int64_t number) {
    return std::clamp<std::int64_t>(number, 0, UINT32_MAX);
  };
  for (std::size_t inner = 0; inner < rank; ++inner) {
    const std::size_t axis = rank - 1 - inner;
    described.extents[inner] = shape[axis];
    described.box[inner] = word(options.box[axis]);
    if (!options.steps.empty()) described.steps[inner] = word(options.steps[axis]);
    if (inner > 0) described.strides[inner] = strides[axis];
  }
  return described;
}

}  // namespace

Result<std::optional<TiledTensor>> describe_map(const TensorMap& map, CUdeviceptr address,
                                                ir::Var param) {
  if (map.tensor.bytes == 0) return std::nullopt;
  const Result<TiledTensor> described = tiled(map, address);
  if (described) return *described;
  return error(Code::Argument, "TMA cannot copy `{}`: {}", param.name(), described.error().message)
      .at(param.location());
}

}  // namespace flatir::runtime
