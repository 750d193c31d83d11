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
    // A jump that only some threads take leaves the rest to reach later iterations alone.
    if (some_threads_jump_) reached_.assign(reached_.size(), false);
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

  void visit(Stmt stmt, bool by_all) {
    in_kernel_ = in_kernel_ || by_all;
    reached_[stmt.id()] = by_all;
    if (stmt.is<OneOf<Break, Continue, Return>>())
      some_threads_jump_ = some_threads_jump_ || (in_kernel_ && !by_all);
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
    if (enters) in_kernel_ = false;
  }

  const Registry& operators_;
  /// By id: the variables whose values may differ between threads.
  std::vector<bool> varying_;
  std::vector<bool> reached_;
  bool in_kernel_ = false;
  bool some_threads_jump_ = false;
};

}  // namespace

std::vector<bool> reached_by_whole_block(const Function& function, const Registry& operators) {
  return Divergence(function, operators).reached();
}

}  // namespace flatir::passes
