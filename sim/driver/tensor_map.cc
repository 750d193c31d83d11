#include <flatir/sim/driver/calls.h>
#include <flatir/sim/machine/tensor_map.h>

namespace flatir::sim {
namespace {

constexpr u64 kMaxExtent = u64{1} << 32;
constexpr u64 kStrideLimit = u64{1} << 40;

}  // namespace

/// The rules are those of `cuTensorMapEncodeTiled` in the Driver API's reference.
CUresult encode_tensor_map(Device& device, CUtensorMap* out, CUtensorMapDataType type,
                           cuuint32_t rank, void* address, const cuuint64_t* extents,
                           const cuuint64_t* strides, const cuuint32_t* box,
                           const cuuint32_t* steps, CUtensorMapInterleave interleave,
                           CUtensorMapSwizzle swizzle, CUtensorMapL2promotion promotion,
                           CUtensorMapFloatOOBfill fill) {
  const auto invalid = [&]<class... Args>(fmt::format_string<Args...> format, Args&&... args) {
    return device.refuse(CUDA_ERROR_INVALID_VALUE, "tensor map: {}",
                         fmt::format(format, std::forward<Args>(args)...));
  };
  if (!chip_of(device.model).baseline.has(Feature::Tma))
    return device.refuse(CUDA_ERROR_NOT_SUPPORTED, "tensor maps need compute capability 9.0");
  if (static_cast<u32>(type) >= TensorMap::kTypes.size() ||
      static_cast<u32>(swizzle) >= TensorMap::kSwizzles.size() ||
      static_cast<u32>(fill) > CU_TENSOR_MAP_FLOAT_OOB_FILL_NAN_REQUEST_ZERO_FMA) {
    return invalid("there is no such type, swizzle or fill");
  }
  if (interleave != CU_TENSOR_MAP_INTERLEAVE_NONE || TensorMap::kSwizzles[swizzle].atom == 0) {
    return device.refuse(
        CUDA_ERROR_NOT_SUPPORTED, Kind::Unsupported,
        "tensor map: interleaving and the swizzle with an 8-byte flip are not modelled");
  }
  if ((TensorMap::kTypes[type].bits < 8 || static_cast<u32>(swizzle) > TensorMap::kWidestSwizzle) &&
      !chip_of(device.model).baseline.has(Feature::PackedTensorMaps)) {
    return invalid("packed types and wide swizzle atoms need compute capability 10.0");
  }
  if (out == nullptr || reinterpret_cast<std::uintptr_t>(out) % 64 != 0)
    return invalid("it must be aligned to 64 bytes");
  if (rank == 0 || rank > TensorMap::kMaxRank)
    return invalid("the rank is {}, and the limit is 1 to 5", rank);
  if (extents == nullptr || box == nullptr || steps == nullptr || (rank > 1 && strides == nullptr))
    return invalid("an array is null");
  if (static_cast<u32>(promotion) > CU_TENSOR_MAP_L2_PROMOTION_L2_256B)
    return invalid("there is no such L2 promotion");

  TensorMap map{.rank = static_cast<u8>(rank),
                .swizzle = static_cast<u8>(swizzle),
                .type = static_cast<u8>(type),
                .fills_with_nan = static_cast<u8>(fill),
                .address = reinterpret_cast<std::uintptr_t>(address)};
  if (map.address % 16 != 0) return invalid("the tensor's address must be a multiple of 16");
  for (u32 axis = 0; axis < rank; ++axis) {
    const u64 stride = axis == 0 ? 0 : strides[axis - 1];
    if (extents[axis] == 0 || extents[axis] > kMaxExtent) {
      return invalid("dimension {} is {}, and the limit is 1 to 2^32", axis, extents[axis]);
    }
    if (stride % 16 != 0 || stride >= kStrideLimit) {
      return invalid(
          "the stride of dimension {} is {} bytes, and must be a multiple of 16 below 2^40", axis,
          stride);
    }
    if (box[axis] == 0 || box[axis] > 256)
      return invalid("box dimension {} is {}, and the limit is 1 to 256", axis, box[axis]);
    if (steps[axis] == 0 || steps[axis] > 8)
      return invalid("element stride {} is {}, and the limit is 1 to 8", axis, steps[axis]);
    map.extents[axis] = extents[axis];
    map.strides[axis] = stride;
    map.box[axis] = static_cast<u16>(box[axis]);
    map.steps[axis] = static_cast<u8>(axis == 0 ? 1 : steps[axis]);
  }
  if (const char* rule = map.broken_rule()) return invalid("{}", rule);
  const u32 row_bytes = map.row_bytes();
  if (box[0] * map.element().shared_bits % 128 != 0)
    return invalid("the box is {} bytes wide, which is not a multiple of 16", row_bytes);
  if (swizzle != CU_TENSOR_MAP_SWIZZLE_NONE && row_bytes > map.pattern().span) {
    return invalid("the box is {} bytes wide, and its swizzle's limit is {}", row_bytes,
                   map.pattern().span);
  }
  if (map.box_bytes() > device.model.max_shared_bytes) {
    return invalid("the box has {} bytes, and shared memory's limit is {}", map.box_bytes(),
                   device.model.max_shared_bytes);
  }
  map.write(reinterpret_cast<std::byte*>(out));
  return CUDA_SUCCESS;
}

}  // namespace flatir::sim
