#include <flatir/runtime/driver/tensor_map.h>
#include <flatir/runtime/launch/tensor_map.h>

#include <algorithm>

namespace flatir::runtime {
namespace {

constexpr std::int64_t kTmaAlignment = 16;

/// TMA only moves elements, so their size is all that matters.
std::optional<CUtensorMapDataType> element_of(int bytes) {
  switch (bytes) {
    case 1: return CU_TENSOR_MAP_DATA_TYPE_UINT8;
    case 2: return CU_TENSOR_MAP_DATA_TYPE_UINT16;
    case 4: return CU_TENSOR_MAP_DATA_TYPE_UINT32;
    case 8: return CU_TENSOR_MAP_DATA_TYPE_UINT64;
    default: return std::nullopt;
  }
}

/// Whether the layout is a stride for each dimension, and 1 for the last.
bool has_plain_rows(const ir::Layout& layout, std::span<const std::int64_t> shape) {
  const bool adjacent = layout.shard.back().stride == 1 || shape.back() == 1;
  return !layout.swizzle && layout.offset.empty() && adjacent &&
         std::ranges::equal(layout.shard, shape, {}, &ir::Layout::Iter::extent);
}

}  // namespace

Result<CUtensorMap> encode(const Driver& driver, const TensorMap& map, CUdeviceptr address,
                           ir::Var param) {
  const TensorRef& tensor = map.tensor;
  if (tensor.bytes == 0) return CUtensorMap{};

  const auto refuse = [&](const std::string& problem) {
    return error(Code::Argument, "TMA cannot copy `{}`: {}", param.name(), problem)
        .at(param.location());
  };
  const ir::Layout layout = tensor.layout.value_or(ir::Layout::row_major(tensor.shape));
  const std::optional<CUtensorMapDataType> element = element_of(tensor.dtype.bytes());
  if (!element || layout.shard.empty() || !has_plain_rows(layout, tensor.shape))
    return refuse("its rows must be adjacent elements of 1, 2, 4 or 8 bytes");
  if (address % kTmaAlignment != 0)
    return refuse(
        fmt::format("it is aligned to {} bytes, not {}", address & -address, kTmaAlignment));

  const std::size_t rank = tensor.shape.size();
  TiledTensor tiled{
      .address = address, .element = *element, .rank = rank, .swizzle_bytes = map.swizzle_bytes};
  auto& extents = tiled.extents;
  auto& strides = tiled.strides;
  for (std::size_t inner = 0; inner < rank; ++inner) {
    const std::size_t axis = rank - 1 - inner;
    extents[inner] = tensor.shape[axis];
    strides[inner] = (inner == 0 ? 1 : layout.shard[axis].stride) * tensor.dtype.bytes();
    // No address depends on the stride of an axis of one element, so any that TMA takes will do.
    if (inner > 0 && extents[inner] == 1) {
      strides[inner] = (strides[inner - 1] * extents[inner - 1] + kTmaAlignment - 1) /
                       kTmaAlignment * kTmaAlignment;
    }
    tiled.box[inner] = std::clamp<std::int64_t>(map.box[axis], 0, UINT32_MAX);
    if (inner > 0 && strides[inner] % kTmaAlignment != 0) {
      return refuse(fmt::format("the stride of its axis {} is {} bytes, which is no multiple of {}",
                                axis, strides[inner], kTmaAlignment));
    }
  }
  return encode(driver, tiled);
}

}  // namespace flatir::runtime
