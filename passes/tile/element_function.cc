#include <flatir/ir/operators/tile_operations.h>
#include <flatir/passes/check/checks.h>
#include <flatir/passes/tile/element_function.h>

#include <algorithm>
#include <unordered_set>

namespace flatir::passes {

using namespace ir;

namespace {

bool is_mutable_scalar(Var tensor) {
  const TensorType type = tensor.tensor_type();
  return type.scope() == MemoryScope::Local && !type.layout() &&
         type.static_shape() == std::vector<std::int64_t>{1};
}

}  // namespace

std::optional<ElementFunction> ElementFunction::of(Call operation) {
  if (operation.op_name() != kTileMap) return std::nullopt;
  return ElementFunction(operation.args()[1].to<Lambda>());
}

Result<> ElementFunction::check(Tile& tile) const {
  const auto acts = [&](Call call) {
    const Operator* row = tile.out.operators().find(call.op_name());
    return row == nullptr || (row->effect != Effect::Pure && !can_fail(call));
  };
  if (any_of<Call>(lambda_.body(), acts))
    return refuse("the function may only compute a value, from numbers and elements of tensors");
  for (const Var tensor : tensors()) {
    if (tile.scope() != Scope::Thread && tensor.tensor_type().scope() == MemoryScope::Local &&
        !is_mutable_scalar(tensor)) {
      return refuse("the function indexes `{}`, which is in registers; pass it as a source",
                    tensor.name());
    }
  }
  return {};
}

std::vector<Var> ElementFunction::tensors() const {
  std::vector<Var> found;
  walk(lambda_.body(), [&](Node node) {
    const auto load = node.as<TensorLoad>();
    if (load && std::ranges::count(found, load->source().id(), &Var::id) == 0)
      found.push_back(load->source());
  });
  return found;
}

std::vector<Expr> ElementFunction::captured() const {
  std::unordered_set<std::uint32_t> seen;
  for (const Var own : lambda_.vars()) seen.insert(own.id());
  walk(lambda_.body(), [&](Node node) {
    if (const auto let = node.as<Let>()) seen.insert(let->var().id());
  });
  std::vector<Expr> found;
  walk(lambda_.body(), [&](Node node) {
    // A call whose operands are all constants may be an index of the thread.
    const auto call = node.as<Call>();
    if (call && !any_of<Var>(*call, [](Var) { return true; }) && !any_of<Call>(*call, can_fail))
      found.push_back(*call);
    const auto var = node.as<Var>();
    if (!var || !seen.insert(var->id()).second) return;
    if (!var->is_tensor()) return found.push_back(*var);
    if (is_mutable_scalar(*var)) found.push_back(builder_of(*var).load(*var, {0}));
  });
  return found;
}

Expr ElementFunction::apply(Tile& tile, std::span<const Expr> arguments) const {
  Builder& out = tile.out;
  Checks checks(out, tile.facts);
  const std::vector<Var> parameters = lambda_.vars().to_vector();
  const std::function<Node(Node, const FieldInfo&)> substitute = [&](Node node,
                                                                     const FieldInfo&) -> Node {
    const auto found = std::ranges::find(parameters, node.id(), &Var::id);
    if (found != parameters.end()) return arguments[found - parameters.begin()];
    if (!node.is<Expr>() || kShareable.contains(node.kind())) return node;
    const Expr made = out.remake(node, node.to<Expr>().type(), substitute).to<Expr>();
    // The passes that check other code pass over the loops of a tile operation.
    const auto load = made.as<TensorLoad>();
    return load && tile.kernel().checks ? checks.access(load->source(), load->indices())
                                        : tile.checked(made);
  };
  return substitute(lambda_.body(), {}).to<Expr>();
}

Expr ElementFunction::operator()(Tile& tile, std::span<const Expr> values, Point indices,
                                 int width) const {
  Builder& out = tile.out;
  std::vector<Var> operands;
  for (const Expr value : values) operands.push_back(out.bind("element", value));
  Operands results;
  Operands lanes;
  for (int lane = 0; lane < width; ++lane) {
    std::vector<Expr> arguments;
    for (const Var operand : operands)
      arguments.push_back(operand.dtype().is_vector() ? out.shuffle({operand}, {lane})
                                                      : Expr(operand));
    for (const Expr index : indices) arguments.push_back(tile.simplify(out.convert(index, int32)));
    results.emplace_back(apply(tile, arguments));
    lanes.emplace_back(lane);
    if (width > 1) indices.back() = indices.back() + 1;
  }
  return width > 1 ? out.shuffle(results, lanes) : out.expr(results[0]);
}

}  // namespace flatir::passes
