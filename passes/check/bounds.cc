// PTX cannot show that an index left its tensor while staying within the allocation around it.

#include <flatir/passes/check/checks.h>
#include <flatir/passes/passes.h>

namespace flatir::passes {

using namespace ir;

namespace {

Expr checked(Builder& out, Facts& facts, Expr index, Expr extent, std::string_view tensor) {
  const auto check = [&](Expr value, Expr limit) {
    const bool narrow = value.dtype().element() == int32 && limit.dtype() == int32;
    const DType wide = narrow ? int32 : int64;
    const Expr result =
        out.call(op::kCheckedIndex, {out.convert(value, wide.with_lanes(value.dtype().lanes)),
                                     out.convert(limit, wide), tensor});
    return out.convert(result, value.dtype());
  };
  if (index.dtype().is_scalar())
    return facts.proves_within(index, extent) ? index : check(index, extent);

  // Checking only a ramp's base keeps it a ramp, so that the access stays as wide as it would be.
  const auto ramp = index.as<Ramp>();
  if (!ramp || ramp->stride().as_int() != 1) return check(index, extent);
  const int lanes = ramp->dtype().lanes;
  const Expr limit = out.convert(extent, extent.dtype() == int32 ? int32 : int64) - (lanes - 1);
  return facts.proves_within(ramp->base(), limit)
             ? index
             : out.ramp(check(ramp->base(), limit), ramp->stride(), lanes);
}

TensorLoad checked_access(Builder& out, Facts& facts, Var tensor, List<Expr> indices) {
  Operands all;
  for (std::size_t axis = 0; axis < indices.size(); ++axis) {
    all.emplace_back(
        checked(out, facts, indices[axis], tensor.tensor_type().shape()[axis], tensor.name()));
  }
  return out.load(tensor, all);
}

}  // namespace

Result<Function> check_bounds(const Function& function, const Context& context) {
  Rewriter rewriter(function, context);
  Facts& facts = rewriter.facts();
  const CheckedLoops tile_loops(rewriter);
  rewriter.on([&](Builder& out, TensorLoad load) {
    return tile_loops.inside() ? load : checked_access(out, facts, load.source(), load.indices());
  });
  rewriter.on([&](Builder& out, TensorStore store) {
    if (tile_loops.inside()) return Outcome::Keep;
    Element(checked_access(out, facts, store.dest(), store.indices())) = store.value();
    return Outcome::Replaced;
  });
  // A global pointer may lie outside its tensor, for a copy that clips, unless a view starts there.
  rewriter.on([&](Builder& out, Call call) -> std::optional<Expr> {
    const bool views = call.op_name() == op::kDeclTensor;
    const auto pointer = as_call(views ? call.args()[0] : Expr(call), op::kAddressOf);
    if (!pointer || tile_loops.inside()) return std::nullopt;
    const auto tensor = pointer->args()[0].to<Var>();
    if (views != (tensor.tensor_type().scope() == MemoryScope::Global)) return std::nullopt;
    const TensorLoad element = checked_access(out, facts, tensor, pointer->args().drop(1));
    const Expr checked = out.address_of(tensor, element.indices().to_vector<Operand>());
    return views ? out.call(op::kDeclTensor, {checked, call.args()[1]}, {}, {call.type()})
                 : checked;
  });
  return rewriter.run();
}

}  // namespace flatir::passes
