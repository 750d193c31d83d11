// To the CUDA compiler, a wgmma has written its registers as soon as it is issued, and neither a
// fence nor a wait has anything to do with them. So it is told where they must be in place.

#include <flatir/passes/passes.h>
#include <flatir/passes/rewriter.h>
#include <flatir/passes/uses.h>

namespace flatir::passes {

using namespace ir;

namespace {

constexpr std::string_view kMultiply = "tirx.ptx.wgmma.mma_async";
constexpr std::string_view kFence = "tirx.ptx.wgmma.fence";
constexpr std::string_view kWait = "tirx.ptx.wgmma.wait_group";
constexpr std::string_view kPin = "tirx.cuda.pin_registers";

/// The local tensors that some wgmma writes, and which of them each fence and wait can see.
class Accumulators {
 public:
  Accumulators(const Function& function, const Context& context) {
    Facts facts(*context.operators);
    walk(function.body(), [&](Node node) {
      if (const auto bind = node.as<Bind>()) facts.define(bind->var(), bind->value());
      const auto call = as_call(node, kMultiply);
      if (const auto root = call ? facts.origin(call->args()[0]).root : std::nullopt)
        ids_.insert(root->id());
    });
    visit(function.body(), {});
  }

  [[nodiscard]] std::span<const Var> visible_at(Stmt statement) const {
    const auto found = visible_.find(statement.id());
    return found != visible_.end() ? found->second : std::span<const Var>();
  }

 private:
  void visit(SeqStmt body, std::vector<Var> in_scope) {
    for (const Stmt statement : body.seq()) {
      if (const auto bind = statement.as<Bind>(); bind && ids_.contains(bind->var().id()))
        in_scope.push_back(bind->var());
      for_each_child(statement, [&](Node child, const FieldInfo&) {
        if (child.is<SeqStmt>()) visit(child.to<SeqStmt>(), in_scope);
        if (as_call(child, kFence) || as_call(child, kWait)) visible_[statement.id()] = in_scope;
      });
    }
  }

  std::set<std::uint32_t> ids_;
  std::unordered_map<std::uint32_t, std::vector<Var>> visible_;
};

}  // namespace

Result<Function> pin_accumulators(const Function& function, const Context& context) {
  if (!uses_operator(function, kMultiply) || uses_operator(function, kPin)) return function;
  const Accumulators accumulators(function, context);
  return rewrite(function, context, [&](Rewriter& rewriter, Evaluate statement) {
    Builder& out = rewriter.out();
    const bool after = as_call(statement.value(), kWait).has_value();
    if (after) out.emit(rewriter.rebuild(statement));
    for (const Var tensor : accumulators.visible_at(statement)) {
      const std::optional<Layout> layout = Layout::of(tensor.tensor_type());
      const std::int64_t bytes = layout ? layout->span() * tensor.tensor_type().dtype().bytes() : 0;
      out.evaluate(out.call(kPin, {out.data(rewriter(tensor)), bytes / 4}));
    }
    return after ? Outcome::Replaced : Outcome::Keep;
  });
}

}  // namespace flatir::passes
