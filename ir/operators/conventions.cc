#include <flatir/ir/operators/conventions.h>

#include <map>

namespace flatir::ir {

std::vector<Expr> symbol_arguments(const Function& callee, List<Expr> args) {
  std::map<std::uint32_t, Expr> given;
  for (std::size_t i = 0; i < args.size(); ++i) {
    if (!callee.params()[i].is_tensor()) continue;
    const TensorType param = callee.params()[i].tensor_type();
    const auto arg = args[i].type().to<TensorType>();
    for (std::size_t axis = 0; axis < param.shape().size(); ++axis) {
      given.emplace(param.shape()[axis].id(), arg.shape()[axis]);
    }
    const List<Iter> iters = param.layout() ? param.layout().value().tile().shard() : List<Iter>();
    for (std::size_t k = 0; k < iters.size(); ++k) {
      given.emplace(iters[k].stride().id(), arg.layout().value().tile().shard()[k].stride());
    }
  }
  std::vector<Expr> values;
  for (const Var symbol : callee.symbols()) values.push_back(given.at(symbol.id()));
  return values;
}

std::optional<Var> initialized_scalar(Stmt first, Stmt second) {
  const auto bind = first.as<Bind>();
  const auto store = second.as<TensorStore>();
  if (!bind || !store || !store->dest().is(bind->var()) ||
      !as_call(bind->value(), op::kAllocTensor))
    return std::nullopt;
  const Var scalar = bind->var();
  const TensorType type = scalar.tensor_type();
  const bool initializes = type.scope() == MemoryScope::Local && type.shape().size() == 1 &&
                           type.shape()[0].as_int() == 1 && store->indices()[0].as_int() == 0 &&
                           !any_of<Var>(store->value(), [&](Var var) { return var.is(scalar); });
  return initializes ? std::optional(scalar) : std::nullopt;
}

std::vector<SharedTensor> shared_tensors(const Function& kernel) {
  std::vector<SharedTensor> tensors;
  const std::optional<Expr> listed = kernel.attrs().find(attr::kSharedTensors);
  for (const Expr entry :
       listed && listed->is<Tuple>() ? listed->to<Tuple>().fields() : List<Expr>()) {
    const List<Expr> fields = entry.is<Tuple>() ? entry.to<Tuple>().fields() : List<Expr>();
    if (fields.size() != 3 || !fields[0].is<StringImm>() || !fields[2].is<TypeImm>()) continue;
    if (const auto type = fields[2].to<TypeImm>().value().as<TensorType>()) {
      tensors.push_back({fields[0].to<StringImm>().value(), fields[1].as_int().value_or(0), *type});
    }
  }
  return tensors;
}

}  // namespace flatir::ir
