#pragma once

// What the passes must agree on with the code generator and the engine.

#include <flatir/ir/builtins.h>
#include <flatir/ir/module.h>

#include <bit>

namespace flatir::ir {

/// For each shape symbol of the callee, the extent or stride of an argument that gives it its
/// value. The call has passed `check`.
[[nodiscard]] std::vector<Expr> symbol_arguments(const Function& callee, List<Expr> args);

/// Whether a load or a store moves a whole vector at once, and so needs it to be aligned: to its
/// size, or to 16 bytes.
[[nodiscard]] inline bool is_wide_access(Var tensor, List<Expr> indices) {
  const DType element = tensor.tensor_type().dtype();
  return (element.is_vector() && std::has_single_bit(element.lanes)) ||
         (!indices.empty() && as_call(indices.back(), op::kAlignedRamp));
}

/// The local tensor of one element that the first statement allocates, if the second gives it its
/// first value.
[[nodiscard]] std::optional<Var> initialized_scalar(Stmt first, Stmt second);

/// Shared memory as a whole is aligned to the period of the widest swizzle.
inline constexpr std::uint32_t kPoolAlignment = 1024;

struct SharedTensor {
  std::string_view name;
  std::int64_t offset;
  TensorType type;
};

/// The entries of a kernel's attribute kSharedTensors.
[[nodiscard]] std::vector<SharedTensor> shared_tensors(const Function& kernel);

}  // namespace flatir::ir
