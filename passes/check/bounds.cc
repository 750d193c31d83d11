// PTX cannot show that an index left its tensor while staying within the allocation around it.

#include <flatir/passes/check/checks.h>
#include <flatir/passes/passes.h>

namespace flatir::passes {

using namespace ir;

Result<Function> check_bounds(const Function& function, const Context& context) {
  Rewriter rewriter(function, context);
  Checks checks(rewriter.out(), rewriter.facts());
  const CheckedLoops tile_loops(rewriter);
  rewriter.on([&](Builder&, TensorLoad load) {
    return tile_loops.inside() ? load : checks.access(load.source(), load.indices());
  });
  rewriter.on([&](Builder&, TensorStore store) {
    if (tile_loops.inside()) return Outcome::Keep;
    Element(checks.access(store.dest(), store.indices())) = store.value();
    return Outcome::Replaced;
  });
  // A global pointer may lie outside its tensor, for a copy that clips, unless a view starts there.
  rewriter.on([&](Builder& out, Call call) -> std::optional<Expr> {
    const bool views = call.op_name() == op::kDeclTensor;
    const auto pointer = as_call(views ? call.args()[0] : Expr(call), op::kAddressOf);
    if (!pointer || tile_loops.inside()) return std::nullopt;
    const auto tensor = pointer->args()[0].to<Var>();
    if (views != (tensor.tensor_type().scope() == MemoryScope::Global)) return std::nullopt;
    const TensorLoad element = checks.access(tensor, pointer->args().drop(1));
    const Expr checked = out.address_of(tensor, element.indices().to_vector<Operand>());
    return views ? out.call(op::kDeclTensor, {checked, call.args()[1]}, {}, {call.type()})
                 : checked;
  });
  return rewriter.run();
}

}  // namespace flatir::passes
