#include <flatir/engine/writes.h>
#include <flatir/ir/builtins.h>
#include <flatir/ir/host/launch_needs.h>
#include <flatir/ir/operators/cuda.h>

#include <algorithm>
#include <numeric>
#include <set>

namespace flatir::engine {

using namespace ir;

namespace {

/// Sorts a host function's nodes into classes that may lead to the same memory. Host code cannot
/// turn a pointer into a number, so a number leads to none.
class Aliases {
 public:
  explicit Aliases(const Tree& tree) : leaders_(tree.size()) {
    std::iota(leaders_.begin(), leaders_.end(), 0);
    for (std::size_t id = 0; id < tree.size(); ++id) {
      const Node node = tree[id];
      // Both calls may point a tensor map at another of their operands.
      const auto call = node.as<Call>();
      const bool may_encode =
          call && (call->op_name() == op::kEncodeTensorMap ||
                   (call->op().is<GlobalVar>() && std::ranges::any_of(call->args(), may_be_map)));
      if (!may_encode && !node.is<Bind>() && !node.is<Let>() && !leads_to_memory(node)) continue;
      for_each_child(node, [&](Node child, const FieldInfo&) {
        if (leads_to_memory(child)) leaders_[class_of(child)] = class_of(node);
      });
    }
  }

  std::uint32_t class_of(Node node) {
    std::uint32_t id = node.id();
    while (leaders_[id] != id) id = leaders_[id] = leaders_[leaders_[id]];
    return id;
  }

 private:
  static bool may_be_map(Expr expr) {
    return expr.type().is<TupleType>() || expr.type().is_opaque(opaque::kTensorMap);
  }

  static bool leads_to_memory(Node node) {
    const auto expr = node.as<Expr>();
    return expr && !expr->type().is_void() &&
           (expr->type().is<TensorType>() || expr->type().is<PtrType>() || may_be_map(*expr));
  }

  std::vector<std::uint32_t> leaders_;
};

class Writes {
 public:
  explicit Writes(const Module& module) : module_(module) {}

  Result<std::vector<bool>> of(const Function& function) {
    // A function that calls itself sees that it writes everything.
    const auto [known, is_new] =
        known_.try_emplace(function.name(), function.params().size(), true);
    if (!is_new) return known->second;
    if (function.is_kernel()) {
      // What a kernel writes does not depend on the operators, so any registry will do.
      known->second = TRY(LaunchNeeds::of(function, module_, Registry::builtin())).writes;
    } else {
      known->second = TRY(of_host_code(function));
    }
    return known->second;
  }

 private:
  Result<std::vector<bool>> of_host_code(const Function& function) {
    const Tree& tree = function.tree();
    Aliases aliases(tree);
    std::set<std::uint32_t> written;
    for (std::size_t id = 0; id < tree.size(); ++id) {
      if (const auto store = tree[id].as<TensorStore>())
        written.insert(aliases.class_of(store->dest()));
      const auto call = tree[id].as<Call>();
      const bool launches = call && call->op_name() == op::kLaunch;
      if (!launches && !(call && call->op().is<GlobalVar>())) continue;
      const Expr callee = launches ? call->args()[0] : call->op();
      const List<Expr> arguments = call->args().drop(launches ? 1 : 0);
      const std::vector<bool> writes = TRY(of(TRY(module_[callee.to<GlobalVar>()])));
      for (std::size_t i = 0; i < arguments.size(); ++i) {
        if (writes.at(i)) written.insert(aliases.class_of(arguments[i]));
      }
    }
    std::vector<bool> parameters;
    for (const Var param : function.params())
      parameters.push_back(!param.dtype() && written.contains(aliases.class_of(param)));
    return parameters;
  }

  const Module& module_;
  std::map<std::string, std::vector<bool>> known_;
};

}  // namespace

Result<std::vector<bool>> written_parameters(const Module& compiled, const Function& function) {
  return Writes(compiled).of(function);
}

}  // namespace flatir::engine
