#include <flatir/runtime/driver/tensor_map.h>

namespace flatir::runtime {

Result<CUtensorMap> encode(const Driver& driver, const TiledTensor& tensor, CUdeviceptr address) {
  CUtensorMap encoded{};
  TRY(call<&Driver::tensor_map_encode_tiled>(
      driver, "encode a tensor map", &encoded, tensor.element, static_cast<cuuint32_t>(tensor.rank),
      reinterpret_cast<void*>(address + tensor.offset), tensor.extents.data(),
      tensor.strides.data() + 1, tensor.box.data(), tensor.steps.data(), tensor.interleave,
      tensor.swizzle, tensor.l2_promotion, tensor.fill));
  return encoded;
}

}  // namespace flatir::runtime
