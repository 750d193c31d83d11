#include <flatir/runtime/driver/tensor_map.h>
#include <flatir/runtime/launch/tensor_map.h>

#include <algorithm>

namespace flatir::runtime {
namespace {

constexpr std::int64_t kTmaAlignment = 16;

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
  if (!options.strides.empty()) return options.strides;
  const bool is_own = options.shape.empty();
  const std::vector<std::int64_t>& shape = is_own ? tensor.shape : options.shape;
  const ir::Layout layout = is_own && tensor.layout ? *tensor.layout : ir::Layout::row_major(shape);
  if (layout.shard.empty() || !has_plain_rows(layout, shape))
    return cannot_copy("its rows must be adjacent elements of 1, 2, 4 or 8 bytes");
  std::vector<std::int64_t> strides(shape.size() - 1);
  ir::Wide inner = element_bits;
  for (std::size_t axis = strides.size(); axis-- > 0;) {
    // No address depends on the stride of an axis of one element, so any that TMA takes will do.
    const ir::Wide padded = (inner * shape[axis + 1] + 127) / 128 * 128;
    inner = shape[axis] == 1 ? padded : ir::Wide{layout.shard[axis].stride} * element_bits;
    inner = std::min<ir::Wide>(inner, INT64_MAX);
    strides[axis] = static_cast<std::int64_t>(inner / 8);
  }
  return strides;
}

Result<TiledTensor> tiled(const TensorMap& map, CUdeviceptr address) {
  const auto& [tensor, options] = map;
  const std::string type = options.type.empty() ? map_type_of(tensor.dtype) : options.type;
  const auto* element = std::ranges::find(kMapElements, type, &MapElement::name);
  if (element == kMapElements.end()) {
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
  address += options.offset;
  if (address % kTmaAlignment != 0) {
    return cannot_copy(
        fmt::format("it is aligned to {} bytes, not {}", address & -address, kTmaAlignment));
  }

  TiledTensor described{.address = address,
                        .element = static_cast<CUtensorMapDataType>(element - kMapElements.begin()),
                        .rank = rank,
                        .fill = static_cast<CUtensorMapFloatOOBfill>(options.fills_with_nan)};
  described.swizzle = TRY(choice_of<CUtensorMapSwizzle>(
      kMapSwizzles, std::pair(options.swizzle, options.swizzle_atom),
      "a swizzle is 0, 32, 64 or 128 bytes, and only the last has atoms of 32 or 64"));
  described.interleave = TRY(choice_of<CUtensorMapInterleave>(
      kMapInterleaves, options.interleave, "an interleave is 0, 16 or 32 bytes"));
  described.l2_promotion = TRY(choice_of<CUtensorMapL2promotion>(
      kMapPromotions, options.l2_promotion, "an L2 promotion is 0, 64, 128 or 256 bytes"));
  // The driver refuses what is out of range, as long as it does not wrap on the way there.
  const auto word = [](std::int64_t number) {
    return std::clamp<std::int64_t>(number, 0, UINT32_MAX);
  };
  for (std::size_t inner = 0; inner < rank; ++inner) {
    const std::size_t axis = rank - 1 - inner;
    described.extents[inner] = shape[axis];
    described.box[inner] = word(options.box[axis]);
    if (!options.steps.empty()) described.steps[inner] = word(options.steps[axis]);
    if (inner == 0) continue;
    if (strides[axis] % kTmaAlignment != 0) {
      return cannot_copy(
          fmt::format("the stride of its axis {} is {} bytes, which is no multiple of {}", axis,
                      strides[axis], kTmaAlignment));
    }
    described.strides[inner] = strides[axis];
  }
  return described;
}

}  // namespace

std::string map_type_of(ir::DType dtype) {
  const int bits = dtype.total_bits();
  // Sixteen 4-bit elements take 16 bytes of shared memory, as Apache TVM has it.
  if (bits == 4) return "b4x16_p64";
  if (dtype == ir::bfloat16) return "bf16";
  const bool is_own_kind = dtype.is_scalar() && bits >= (dtype.is_float() ? 16 : 32);
  return fmt::format("{}{}",
                     !is_own_kind || dtype.is_unsigned() ? 'u'
                     : dtype.is_float()                  ? 'f'
                                                         : 's',
                     bits);
}

Result<CUtensorMap> encode(const Driver& driver, const TensorMap& map, CUdeviceptr address,
                           ir::Var param) {
  if (map.tensor.bytes == 0) return CUtensorMap{};
  const Result<TiledTensor> described = tiled(map, address);
  if (described) return encode(driver, *described);
  return error(Code::Argument, "TMA cannot copy `{}`: {}", param.name(), described.error().message)
      .at(param.location());
}

}  // namespace flatir::runtime
