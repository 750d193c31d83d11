#include <flatir/ir/builtins.h>
#include <flatir/passes/analysis/divergence.h>

namespace flatir::passes {

using namespace ir;

namespace {

class Divergence {
 public:
  Divergence(const Function& function, const Registry& operators)
      : operators_(operators), varying_(function.tree().size()), reached_(varying_.size()) {
    visit(function.body(), function.is_kernel());
  }

  [[nodiscard]] const std::vector<bool>& reached() const { return reached_; }

 private:
  [[nodiscard]] bool varies(Call call) const {
    constexpr std::array kOfBlock{op::kBlockIdx, op::kBlockDim, op::kGridDim, op::kClusterBlockIdx};
    const Operator* row = operators_.find(call.op_name());
    return row == nullptr || row->effect == Effect::Opaque ||
           (row->place == Place::Device && std::ranges::count(kOfBlock, row->name) == 0);
  }

  [[nodiscard]] bool varies(Node node) const {
    return in_kernel_ && any_of<Expr>(node, [&](Expr part) {
             return varying_[part.id()] || part.is<TensorLoad>() ||
                    (part.is<Call>() && varies(part.to<Call>()));
           });
  }

  [[nodiscard]] bool names_varying_slice(Stmt stmt) const {
    const auto statement = stmt.as<Evaluate>();
    const auto call = statement ? statement->value().as<Call>() : std::nullopt;
    return call && std::ranges::any_of(call->args(), [&](Expr operand) {
             return (operand.is<TensorRegion>() || operand.type().is<TensorType>()) &&
                    varies(Node(operand));
           });
  }

  void visit(Stmt stmt, bool by_all) {
    in_kernel_ = in_kernel_ || by_all;
    by_all = by_all && !some_have_jumped_;
    reached_[stmt.id()] = by_all && !names_varying_slice(stmt);
    if (stmt.is<OneOf<Break, Continue, Return>>())
      some_have_jumped_ = some_have_jumped_ || (in_kernel_ && !by_all);
    if (const auto bind = stmt.as<Bind>()) varying_[bind->var().id()] = varies(Node(bind->value()));

    const auto region = stmt.as<RegionStmt>();
    const bool enters = region && region->op().name() == op::kDeviceEntry;
    for_each_child(stmt, [&](Node child, const FieldInfo&) {
      if (child.is<Expr>()) by_all = by_all && !varies(child);
    });
    if (const auto loop = stmt.as<For>()) varying_[loop->var().id()] = in_kernel_ && !by_all;
    for_each_child(stmt, [&](Node child, const FieldInfo&) {
      if (child.is<Stmt>()) visit(child.to<Stmt>(), by_all || enters);
    });
    // The threads that are left come round to the statements before the jump too.
    if (some_have_jumped_ && stmt.is<OneOf<For, While>>())
      walk<Stmt>(stmt, [&](Stmt inner) { reached_[inner.id()] = false; });
    if (enters) in_kernel_ = some_have_jumped_ = false;
  }

  const Registry& operators_;
  /// By id: the variables whose values may differ between threads.
  std::vector<bool> varying_;
  std::vector<bool> reached_;
  bool in_kernel_ = false;
  /// Whether some threads, but not all, may have taken a jump by now.
  bool some_have_jumped_ = false;
};

}  // namespace

std::vector<bool> reached_by_whole_block(const Function& function, const Registry& operators) {
  return Divergence(function, operators).reached();
}

}  // namespace flatir::passes
