#include <flatir/ir/builtins.h>
#include <flatir/script/evaluate/evaluator.h>
#include <flatir/script/tvm/tiles.h>

namespace flatir::ir::script::tvm {
namespace {

Result<Object> storage_sync(Evaluator& script, const Arguments& args) {
  const Text scope = TRY(script.convert.string(args[0]));
  if (scope != "warp" && scope != "shared" && scope != "shared.dyn")
    return script.convert.mismatch(args[0], R"("shared" or "warp")");
  return call_row(script, scope == "warp" ? "tirx.cuda.warp_sync" : "tirx.cuda.cta_sync", args, {});
}

}  // namespace

LayoutNode fit_layout(Evaluator& script, LayoutNode node, const Operands& shape) {
  if (!script.emitter.follows_tvm()) return node;
  std::optional<Layout> layout = Layout::of(node);
  std::vector<std::int64_t> extents;
  for (const Operand& extent : shape)
    extents.push_back(script.builder().expr(extent).as_int().value_or(0));
  const std::int64_t size = Layout::row_major(extents).size();
  if (!layout || size < 1 || layout->size() < 1 || layout->size() == size) return node;

  std::vector<Layout::Iter>& shard = layout->shard;
  const bool is_bare_swizzle =
      layout->swizzle && shard == std::vector<Layout::Iter>{{layout->swizzle->period(), 1}};
  if (layout->size() < size && !is_bare_swizzle) return node;
  for (; !shard.empty() && shard[0].axis == axis::kMemory; shard.erase(shard.begin())) {
    shard[0].extent = 1;
    if (size % layout->size() != 0) continue;
    shard[0].extent = size / layout->size();
    return script.builder().layout(*layout);
  }
  return node;
}

bool takes_half_lanes(const Operator& row, const Operands& operands) {
  if (row.name != op::kTileCopyAsync) return false;
  const auto slice_in = [&](MemoryScope scope) -> std::optional<TensorRegion> {
    for (const Operand& operand : operands) {
      const auto slice =
          operand.expr() != nullptr ? operand.expr()->as<TensorRegion>() : std::nullopt;
      if (slice && slice->source().tensor_type().scope() == scope) return slice;
    }
    return std::nullopt;
  };
  const std::optional<TensorRegion> slice = slice_in(MemoryScope::Tmem);
  if (!slice || !slice_in(MemoryScope::Local) || slice->extents().size() < 2) return false;
  const TensorType type = slice->source().tensor_type();
  const std::optional<Layout> layout = Layout::of(type);
  const std::size_t rows = type.shape().size() - 2;
  return layout && type.shape()[rows].as_int() == 128 && slice->begins()[rows].as_int() == 0 &&
         slice->extents()[rows].as_int() == 64 &&
         layout->locate(type.shape().back().as_int().value() * 63, axis::kTmemLane) == 63;
}

std::vector<Builtin> tile_builtins() {
  return {{"T.tvm_storage_sync", "storage_scope is_load? num_blocks?", storage_sync}};
}

}  // namespace flatir::ir::script::tvm
