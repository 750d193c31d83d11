#pragma once

#include <dlpack/dlpack.h>

#include <cstdint>
#include <string>
#include <vector>

namespace flatir::runtime {

/// How TMA sees a tensor. Lists start at the outermost dimension, as shapes do.
struct TensorMapOptions {
  /// The elements that one copy moves.
  std::vector<std::int64_t> box;
  /// 0, 32, 64 or 128 bytes.
  int swizzle = 0;
  /// The pieces that a swizzle moves: 16 bytes, or under a swizzle of 128 also 32 or 64.
  int swizzle_atom = 16;
  /// By default the tensor's. It may be u8, u16, u32, s32, u64, s64, f16, bf16, f32, f64, f32.ftz,
  /// tf32, tf32.ftz, b4x16, b4x16_p64 or b6x16_p32.
  std::string type{};
  /// By default the tensor's. With another shape and no strides, the elements are dense.
  std::vector<std::int64_t> shape{};
  /// In bytes, for each dimension but the last.
  std::vector<std::int64_t> strides{};
  /// Where the map starts in the tensor, in bytes.
  std::int64_t offset = 0;
  /// A copy takes every so many elements of each dimension. By default it takes all.
  std::vector<std::int64_t> steps{};
  /// Whether a load gives NaN outside the map, instead of zero.
  bool fills_with_nan = false;
  /// 0, 16 or 32 bytes.
  int interleave = 0;
  /// How much the L2 cache fetches at once: 0, 64, 128 or 256 bytes.
  int l2_promotion = 256;
};

/// The argument for a `T.TensorMap()` parameter. The launch encodes it, once the tensor is on the
/// device. The options must outlive the call, as the tensor must.
struct MappedTensor : DLTensor {
  const TensorMapOptions* options;
};

}  // namespace flatir::runtime
