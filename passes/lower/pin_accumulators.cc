// To the CUDA compiler, an instruction has written its registers as soon as it is issued, and no
// fence or wait has anything to do with them. For those that write late, such as a wgmma or a load
// from tensor memory, this pass tells it where the registers must be in place.

#include <flatir/ir/assembly/asm.h>
#include <flatir/passes/analysis/uses.h>
#include <flatir/passes/lower/unroll_pinned.h>
#include <flatir/passes/passes.h>
#include <flatir/passes/rewriter.h>

#include <algorithm>
#include <set>
#include <unordered_map>

namespace flatir::passes {

using namespace ir;

namespace {

constexpr std::string_view kPin = "tirx.cuda.pin_registers";

/// Whether the call is of this operator, or is the same instruction written as plain PTX.
bool is_call_of(const Registry& operators, Call call, std::string_view op) {
  const std::optional<Asm> assembly = Asm::of(call);
  const Operator* row = assembly ? operators.find(op) : nullptr;
  if (row == nullptr || row->ptx.empty()) return call.op_name() == op;
  const std::string_view opcode =
      std::string_view(row->ptx).substr(0, row->ptx.find_first_of(" ;"));
  return assembly->text.find(opcode) != std::string_view::npos;
}

struct LateRegisters {
  /// A whole local tensor, or a pointer to `count` registers.
  Expr place;
  std::int64_t count;
  const LateWrite* order;
  /// Whether the instruction reads them too.
  bool accumulates;
};

/// Which registers each fence and wait concerns. Pinning more would keep dead ones alive.
class Pins {
 public:
  Pins(const Function& function, const Context& context)
      : operators_(*context.operators), facts_(operators_) {
    walk(function.body(), [&](Node node) {
      if (const auto bind = node.as<Bind>()) facts_.define(bind->var(), bind->value());
      for (const LateRegisters& written : written_late_by(node)) {
        const std::optional<LateRegisters> whole = whole_tensor_of(written);
        if (whole && written.accumulates) accumulators_.emplace(whole->place.id(), *whole);
      }
    });
    visit(function.body(), {}, {});
  }

  [[nodiscard]] std::span<const LateRegisters> at(Stmt statement) const {
    const auto found = pins_.find(statement.id());
    return found != pins_.end() ? found->second : std::span<const LateRegisters>();
  }

 private:
  using Pinned = std::vector<LateRegisters>;

  [[nodiscard]] Pinned written_late_by(Node node) const {
    const auto call = node.as<Call>();
    const Operator* row = call ? operators_.find(call->op_name()) : nullptr;
    Pinned written;
    if (row == nullptr || !row->writes_late) return written;
    for (std::size_t i = 0; i < row->parameters.size(); ++i) {
      const Parameter& parameter = row->parameters[i];
      if (!parameter.count || parameter.accepts == Accepts::RegistersIn) continue;
      written.push_back({call->args()[i], parameter.count(call->args()), &*row->writes_late,
                         parameter.accepts == Accepts::RegistersInOut});
    }
    return written;
  }

  std::optional<LateRegisters> whole_tensor_of(LateRegisters registers) {
    const std::optional<Var> root = facts_.origin(registers.place).root;
    if (!root) return std::nullopt;
    const std::optional<Layout> layout = Layout::of(root->tensor_type());
    registers.place = *root;
    registers.count = layout ? root->tensor_type().dtype().bytes_for(layout->span()) / 4 : 0;
    return registers;
  }

  /// An accumulator is pinned whole at each fence and wait in its scope, and other registers at the
  /// first wait after their instruction. Returns the outer tensors that still await that.
  Pinned visit(SeqStmt body, Pinned accumulators, Pinned pending) {
    std::set<std::uint32_t> own;
    for (const Stmt statement : body.seq()) {
      if (const auto bind = statement.as<Bind>()) {
        own.insert(bind->var().id());
        if (const auto found = accumulators_.find(bind->var().id()); found != accumulators_.end())
          accumulators.push_back(found->second);
      }
      for_each_child(statement, [&](Node child, const FieldInfo&) {
        if (child.is<SeqStmt>()) pending = visit(child.to<SeqStmt>(), accumulators, pending);
        for (const LateRegisters& written : written_late_by(child)) {
          // An address that reads memory may be another by the time of the wait.
          if (!written.accumulates && !facts_.reads_memory(written.place))
            pending.push_back(written);
        }
        if (const auto call = child.as<Call>(); call && !call->op_name().empty())
          pin(statement, *call, accumulators, pending);
      });
    }
    Pinned escaping;
    for (const LateRegisters& registers : pending) {
      const std::optional<LateRegisters> whole = whole_tensor_of(registers);
      if (whole && own.insert(whole->place.id()).second) escaping.push_back(*whole);
    }
    return escaping;
  }

  void pin(Stmt statement, Call call, const Pinned& accumulators, Pinned& pending) {
    const auto is = [&](std::string_view op) { return is_call_of(operators_, call, op); };
    for (const LateRegisters& registers : accumulators) {
      if (is(registers.order->wait) || is(registers.order->fence))
        pins_[statement.id()].push_back(registers);
    }
    for (const LateRegisters& registers : std::exchange(pending, {}))
      (is(registers.order->wait) ? pins_[statement.id()] : pending).push_back(registers);
  }

  const Registry& operators_;
  Facts facts_;
  /// By the id of the tensor.
  std::unordered_map<std::uint32_t, LateRegisters> accumulators_;
  /// By the id of the statement.
  std::unordered_map<std::uint32_t, Pinned> pins_;
};

}  // namespace

Result<Function> pin_accumulators(const Function& function, const Context& context) {
  const bool needed = function.has<Op>([&](Op op) {
    const Operator* row = context.operators->find(op.name());
    return row != nullptr && row->writes_late;
  });
  if (!needed || uses_operator(function, kPin)) return function;
  const Pins pins(function, context);
  const auto pin = [&](Rewriter& rewriter, Evaluate statement) {
    const std::span<const LateRegisters> pinned = pins.at(statement);
    if (pinned.empty()) return Outcome::Keep;
    Builder& out = rewriter.out();
    const bool is_fence =
        is_call_of(*context.operators, statement.value().to<Call>(), pinned.front().order->fence);
    if (!is_fence) out.emit(rewriter.rebuild(statement));
    for (const LateRegisters& registers : pinned) {
      const Expr place = rewriter(registers.place);
      out.evaluate(out.call(
          kPin, {place.type().is<TensorType>() ? out.data(place) : place, registers.count}));
    }
    return is_fence ? Outcome::Keep : Outcome::Replaced;
  };
  return unroll_loops_over_pinned(TRY(rewrite(function, context, pin)), context, kPin);
}

}  // namespace flatir::passes
