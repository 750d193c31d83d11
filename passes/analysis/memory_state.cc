#include <flatir/ir/builtins.h>
#include <flatir/passes/analysis/memory_state.h>

namespace flatir::passes {

using namespace ir;

MemoryPart part_of(Facts& facts, Var tensor) {
  const Origin origin = facts.origin(tensor);
  if (!origin.root) return std::nullopt;
  return origin.allocated ? origin.root->id() : Nodes::kNone;
}

Writes Writes::within(Node node, Facts& facts, const Registry& operators) {
  Writes writes;
  walk(node, [&](Node inner) {
    if (const auto bind = inner.as<Bind>(); bind && !bind->var().dtype()) {
      facts.define(bind->var(), bind->value());
    } else if (const auto store = inner.as<TensorStore>()) {
      const MemoryPart part = part_of(facts, store->dest());
      if (part) writes.parts.insert(*part);
      writes.everything = writes.everything || !part;
    } else if (const auto call = inner.as<Call>()) {
      const Operator* row = operators.find(call->op_name());
      writes.everything = writes.everything || row == nullptr || row->effect == Effect::Opaque;
    } else {
      writes.everything = writes.everything || inner.is<RegionStmt>();
    }
  });
  return writes;
}

bool is_guarded(Node parent, std::size_t position) {
  return match(
      parent.to<Expr>(),
      [&](Binary binary) {
        return position == 1 && (binary.op() == BinaryOp::And || binary.op() == BinaryOp::Or);
      },
      [&](Call call) { return position > 1 && call.op_name() == op::kIfThenElse; },
      [&](Let) { return position == 2; }, [](Lambda) { return true; },
      [](OneOf<NumberImm, StringImm, TypeImm, Op, GlobalVar, Var, Unary, Cast, Select, Ramp,
               Broadcast, Shuffle, TensorLoad, TensorRegion, Tuple, TupleGetItem, Dict>) {
        return false;
      });
}

}  // namespace flatir::passes
