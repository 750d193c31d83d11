#pragma once

// Internal: the operators that kernels written for upstream use around their PTX.

#include <flatir/ir/operator.h>

namespace flatir::ir {

namespace op {
inline constexpr std::string_view kGenericToShared = "tirx.cuda.cvta_generic_to_shared";
inline constexpr std::string_view kPointerOffset = "tirx.ptr_byte_offset";
/// Calls a function that a snippet of CUDA defines.
inline constexpr std::string_view kFuncCall = "tirx.cuda.func_call";
/// Says, from inside a kernel, how to compile or launch it.
inline constexpr std::string_view kLaunchAttr = "tirx.launch_attr";

/// The host makes a blank tensor map and encodes it, and a kernel takes its address.
inline constexpr std::string_view kBlankTensorMap = "tirx.tvm_stack_alloca";
inline constexpr std::string_view kEncodeTensorMap = "tirx.tensormap_encode_tiled";
inline constexpr std::string_view kTensorMapAddress = "tirx.cuda.tensor_map_address";
}  // namespace op

/// The names that `kLaunchAttr` takes.
namespace launch_attr {
inline constexpr std::string_view kMinBlocks = "tirx.launch_bounds_min_blocks_per_sm";
inline constexpr std::string_view kMaxRegisters = "tirx.max_registers";
/// The size of the pool of shared memory, where that is not just what its views cover.
inline constexpr std::string_view kPoolBytes = "tirx.dyn_smem_bytes";
/// These two are kept, but ask nothing of flatir. It always launches the block that it compiled
/// for, and a kernel must work without the cluster that it prefers.
inline constexpr std::string_view kRequiredBlockSize = "tirx.required_block_size";
inline constexpr std::string_view kPreferredCluster = "tirx.preferred_cluster";
}  // namespace launch_attr

/// The kernel attribute that one of those sets, if it sets any.
[[nodiscard]] std::optional<std::string_view> kernel_attr_of(std::string_view name);

/// `std::nullopt` unless the node is a call that sets `kPoolBytes`.
[[nodiscard]] std::optional<std::int64_t> declared_pool_bytes(Node node);

/// The operands of `kFuncCall`.
struct FuncCall {
  std::string_view name;
  std::string_view source;
  List<Expr> args;

  static std::optional<FuncCall> of(Node node);
};

/// The operands and attributes of `kEncodeTensorMap`, which are those of cuTensorMapEncodeTiled.
struct MapEncoding {
  Expr map;
  Expr data;
  DType dtype;
  /// Innermost first. Strides are in bytes, and the first dimension has none.
  std::vector<Expr> extents, strides, box, steps;
  /// As the driver's enumerations count. `element` overrides `dtype`, unless it is negative.
  std::int64_t interleave, swizzle, l2_promotion, oob_fill, element;

  /// Fails unless the call has them all.
  static Result<MapEncoding> of(Call call);
};

[[gnu::cold]] std::vector<Operator> cuda_rows();

}  // namespace flatir::ir
