// To the CUDA compiler, a wgmma or a load from tensor memory has written its registers as soon as
// it is issued, and no fence or wait has anything to do with them. So it is told where they must be
// in place.

#include <flatir/passes/analysis/uses.h>
#include <flatir/passes/passes.h>
#include <flatir/passes/rewriter.h>

namespace flatir::passes {

using namespace ir;

namespace {

constexpr std::string_view kMultiply = "tirx.ptx.wgmma.mma_async";
constexpr std::string_view kMultiplyFence = "tirx.ptx.wgmma.fence";
constexpr std::string_view kMultiplyWait = "tirx.ptx.wgmma.wait_group";
constexpr std::string_view kLoad = "tirx.ptx.tcgen05.ld";
constexpr std::string_view kLoadWait = "tirx.ptx.tcgen05.wait.ld";
constexpr std::string_view kPin = "tirx.cuda.pin_registers";

/// A whole local tensor, or the registers that one load writes.
using Registers = std::variant<Var, Call>;

/// Which registers each fence and wait concerns. Pinning more would keep dead ones alive.
class Pins {
 public:
  Pins(const Function& function, const Context& context) : facts_(*context.operators) {
    walk(function.body(), [&](Node node) {
      if (const auto bind = node.as<Bind>()) facts_.define(bind->var(), bind->value());
      if (const auto call = as_call(node, kMultiply)) accumulators_.insert(root_of(*call).id());
    });
    visit(function.body(), {}, {});
  }

  [[nodiscard]] std::span<const Registers> at(Stmt statement) const {
    const auto found = pins_.find(statement.id());
    return found != pins_.end() ? found->second : std::span<const Registers>();
  }

 private:
  Expr root_of(Call writer) {
    const std::optional<Var> root = facts_.origin(writer.args()[0]).root;
    return root ? Expr(*root) : Expr(writer);
  }

  /// Returns the tensors from outside the body that it leaves loads in flight to.
  std::vector<Registers> visit(SeqStmt body, std::vector<Registers> accumulators,
                               std::vector<Registers> loading) {
    std::set<std::uint32_t> own;
    for (const Stmt statement : body.seq()) {
      if (const auto bind = statement.as<Bind>()) {
        own.insert(bind->var().id());
        if (accumulators_.contains(bind->var().id())) accumulators.emplace_back(bind->var());
      }
      for_each_child(statement, [&](Node child, const FieldInfo&) {
        if (child.is<SeqStmt>()) loading = visit(child.to<SeqStmt>(), accumulators, loading);
        // An address that reads memory may be another by the time of the wait.
        if (const auto load = as_call(child, kLoad); load && !facts_.reads_memory(load->args()[0]))
          loading.emplace_back(*load);
        if (as_call(child, kLoadWait)) pins_[statement.id()] = std::exchange(loading, {});
        if (as_call(child, kMultiplyFence) || as_call(child, kMultiplyWait))
          pins_[statement.id()] = accumulators;
      });
    }
    std::vector<Registers> escaping;
    for (const Registers& registers : loading) {
      const Expr root = match(
          registers, [](Var tensor) -> Expr { return tensor; },
          [&](Call load) { return root_of(load); });
      if (root.is<Var>() && own.insert(root.id()).second) escaping.emplace_back(root.to<Var>());
    }
    return escaping;
  }

  Facts facts_;
  std::set<std::uint32_t> accumulators_;
  std::unordered_map<std::uint32_t, std::vector<Registers>> pins_;
};

Operands operands_of(Rewriter& rewriter, const Registers& registers) {
  return match(
      registers,
      [&](Call load) { return Operands{rewriter(load.args()[0]), rewriter(load.args()[2])}; },
      [&](Var tensor) {
        const std::optional<Layout> layout = Layout::of(tensor.tensor_type());
        const std::int64_t bytes =
            layout ? layout->span() * tensor.tensor_type().dtype().bytes() : 0;
        return Operands{rewriter.out().data(rewriter(tensor)), bytes / 4};
      });
}

}  // namespace

Result<Function> pin_accumulators(const Function& function, const Context& context) {
  const bool needed = uses_operator(function, kMultiply) || uses_operator(function, kLoad);
  if (!needed || uses_operator(function, kPin)) return function;
  const Pins pins(function, context);
  return rewrite(function, context, [&](Rewriter& rewriter, Evaluate statement) {
    Builder& out = rewriter.out();
    const bool is_fence = as_call(statement.value(), kMultiplyFence).has_value();
    if (!is_fence) out.emit(rewriter.rebuild(statement));
    for (const Registers& registers : pins.at(statement))
      out.evaluate(out.call(kPin, operands_of(rewriter, registers)));
    return is_fence ? Outcome::Keep : Outcome::Replaced;
  });
}

}  // namespace flatir::passes
