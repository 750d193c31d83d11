#include <flatir/runtime/driver/tensor_map.h>

namespace flatir::runtime {
namespace {

CUtensorMapSwizzle swizzle_of(int bytes) {
  return bytes == 128  ? CU_TENSOR_MAP_SWIZZLE_128B
         : bytes == 64 ? CU_TENSOR_MAP_SWIZZLE_64B
         : bytes == 32 ? CU_TENSOR_MAP_SWIZZLE_32B
                       : CU_TENSOR_MAP_SWIZZLE_NONE;
}

}  // namespace

Result<CUtensorMap> encode(const Driver& driver, const TiledTensor& tensor) {
  constexpr std::array<cuuint32_t, TiledTensor::kMaxRank> kSteps{1, 1, 1, 1, 1};
  CUtensorMap encoded{};
  TRY(call<&Driver::tensor_map_encode_tiled>(
      driver, "encode a tensor map", &encoded, tensor.element, static_cast<cuuint32_t>(tensor.rank),
      reinterpret_cast<void*>(tensor.address), tensor.extents.data(), tensor.strides.data() + 1,
      tensor.box.data(), kSteps.data(), CU_TENSOR_MAP_INTERLEAVE_NONE,
      swizzle_of(tensor.swizzle_bytes), CU_TENSOR_MAP_L2_PROMOTION_L2_256B,
      CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE));
  return encoded;
}

}  // namespace flatir::runtime
