// TMA and the tensor cores need their tiles of shared memory aligned. The layout says how far, so a
// script need not.

#include <flatir/ir/builtins.h>
#include <flatir/ir/operators/conventions.h>
#include <flatir/passes/tile/tile.h>

#include <algorithm>
#include <bit>

namespace flatir::passes {

using namespace ir;

namespace {

/// In bytes, for a slice in shared memory that the operation takes.
std::int64_t alignment_for(Call operation, TensorType type) {
  const auto has_operand_in = [&](MemoryScope scope) {
    return std::ranges::any_of(operation.args(), [&](Expr operand) {
      const auto slice = operand.as<TensorRegion>();
      return slice && slice->source().tensor_type().scope() == scope;
    });
  };
  const bool is_copy = operation.op_name() == op::kTileCopyAsync;
  const bool is_tma =
      is_copy && has_operand_in(MemoryScope::Global) &&
      (operation.attrs().find("mbar") ||
       !is_shared(operation.args()[0].to<TensorRegion>().source().tensor_type().scope()));
  if (!is_tma && !has_operand_in(MemoryScope::Tmem) && operation.op_name() != op::kTileGemmAsync)
    return 1;
  const std::optional<Swizzle> swizzle = swizzle_of(type);
  if (!swizzle) return is_tma ? kTmaAlignmentBytes : kWidestAccessBytes;
  return std::min<std::int64_t>(type.dtype().bytes_for(swizzle->period()), kPoolAlignment);
}

}  // namespace

std::map<std::uint32_t, std::int64_t> needed_alignments(const Function& function,
                                                        const Registry& operators) {
  std::map<std::uint32_t, std::int64_t> needed;
  Facts facts(operators);
  walk(function.body(), [&](Node node) {
    if (const auto bind = node.as<Bind>()) facts.define(bind->var(), bind->value());
    const auto call = node.as<Call>();
    if (!call || !call->op_name().starts_with(op::kTilePrefix)) return;
    for (const Expr operand : call->args()) {
      const auto slice = operand.as<TensorRegion>();
      if (!slice || !is_shared(slice->source().tensor_type().scope())) continue;
      const Origin origin = facts.origin(slice->source());
      const std::int64_t bytes = alignment_for(*call, slice->source().tensor_type());
      if (!origin.allocated || bytes <= origin.root->tensor_type().data_alignment() ||
          !std::has_single_bit(static_cast<std::uint64_t>(bytes))) {
        continue;
      }
      needed[origin.root->id()] = std::max(needed[origin.root->id()], bytes);
    }
  });
  return needed;
}

}  // namespace flatir::passes
