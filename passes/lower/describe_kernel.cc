// Records what the runtime must know of a kernel's tensor arguments.

#include <flatir/ir/assembly/instruction.h>
#include <flatir/ir/builtins.h>
#include <flatir/ir/operators/conventions.h>
#include <flatir/ir/operators/cuda.h>
#include <flatir/passes/passes.h>
#include <flatir/passes/rewriter.h>

#include <algorithm>
#include <map>
#include <unordered_map>

namespace flatir::passes {

using namespace ir;

namespace {

struct Demand {
  std::int64_t alignment = 1;
  bool written = false;
};

class Demands {
 public:
  Demands(const Function& kernel, const Context& context)
      : operators_(*context.operators), params_(kernel.params()), facts_(operators_) {
    facts_.enter_function(kernel.params().to_vector(), kernel.attrs());
    walk(kernel.body(), [&](Node node) { visit(node); });
    for (const auto& [id, escaped] : escaped_) write_through(escaped, 1);
  }

  [[nodiscard]] Demand of(Var param) const {
    const auto found = demands_.find(param.id());
    const Demand own = found == demands_.end() ? Demand() : found->second;
    const int element = param.is_tensor() ? param.tensor_type().dtype().element().bytes() : 1;
    return {std::max<std::int64_t>(own.alignment, element), own.written || anything_written_};
  }

 private:
  void visit(Node node) {
    if (const auto bind = node.as<Bind>()) {
      facts_.define(bind->var(), bind->value());
    } else if (const auto load = node.as<TensorLoad>()) {
      access(load->source(), load->indices(), load->dtype(), /*writes=*/false);
    } else if (const auto store = node.as<TensorStore>()) {
      access(store->dest(), store->indices(), store->value().dtype(), /*writes=*/true);
    } else if (const auto assembly = Asm::of(node)) {
      hand_over(*assembly);
    } else if (const auto call = node.as<Call>(); call && gives_address(*call)) {
      escaped_.emplace(call->id(), call->args()[0]);
    } else if (call && facts_.has_effects(*call)) {
      hand_over(*call);
    }
  }

  static bool leads_to_memory(Expr expr) {
    return expr.type().is<PtrType>() || expr.type().is<TensorType>() ||
           expr.type().is_opaque(opaque::kTensorMap);
  }

  static bool gives_address(Call call) {
    return (call.op_name() == op::kReinterpret || call.op_name() == op::kTensorMapAddress) &&
           call.dtype() && leads_to_memory(call.args()[0]);
  }

  void write_through(Expr expr, std::int64_t alignment) {
    if (!expr.type().is_opaque(opaque::kTensorMap)) return demand(expr, {alignment, true});
    demands_[expr.id()].written = true;
    anything_written_ = anything_written_ || !is_param(expr);
  }

  /// An instruction or a callee may do anything with the memory that it is given.
  void hand_over(Call call) {
    const Operator* row = operators_.find(call.op_name());
    for (std::size_t i = 0; i < call.args().size(); ++i) {
      const Expr arg = call.args()[i];
      if (!leads_to_memory(arg)) continue;
      const bool is_listed = row != nullptr && i < row->parameters.size();
      const std::int64_t alignment = is_listed ? alignment_for(*row, call, arg) : 1;
      if (!is_listed || !row->parameters[i].read_only) {
        write_through(arg, alignment);
      } else if (!arg.type().is_opaque(opaque::kTensorMap)) {
        demand(arg, {alignment, false});
      }
    }
  }

  /// The table of instructions knows which addresses are only read. Their alignment is the user's
  /// own affair.
  void hand_over(const Asm& assembly) {
    const auto may_be_argument = [&](Expr operand) {
      return leads_to_memory(operand) && !facts_.origin(operand).allocated;
    };
    if (std::ranges::none_of(assembly.operands, may_be_argument)) return;
    const std::optional<PtxInstruction> instruction = as_ptx(assembly);
    std::vector<std::uint32_t> only_read;
    for (std::size_t i = 0; instruction && i < instruction->operands.size(); ++i) {
      const PtxOperand& operand = instruction->operands[i];
      if (operand.is_only_read) only_read.push_back(operand.value.value().expr()->id());
    }
    for (const Expr operand : assembly.operands) {
      if (std::ranges::count(only_read, operand.id()) == 0) {
        if (leads_to_memory(operand)) write_through(operand, 1);
      } else if (const auto retyped = as_call(operand, op::kReinterpret)) {
        escaped_.erase(retyped->args()[0].id());
      }
    }
  }

  /// An instruction moves 16 bytes, unless it says how many. Its lowering has picked the address to
  /// suit what is known of the tensor, so it needs no more of the tensor than that.
  std::int64_t alignment_for(const Operator& row, Call call, Expr pointer) {
    const std::optional<std::size_t> bytes = row.position("bytes");
    const std::optional<Var> root = facts_.origin(pointer).root;
    return std::min<std::int64_t>({16, bytes ? call.args()[*bytes].as_int().value_or(16) : 16,
                                   root ? root->tensor_type().data_alignment() : 16});
  }

  [[nodiscard]] bool is_param(Expr expr) const {
    return std::ranges::any_of(params_, [&](Var param) { return param.is(expr); });
  }

  void access(Var tensor, List<Expr> indices, DType moved, bool writes) {
    const bool wide = is_wide_access(tensor, indices);
    demand(tensor, {std::min((wide ? moved : moved.element()).bytes(), 16), writes});
  }

  void demand(Expr pointer, Demand demanded) {
    const Origin origin = facts_.origin(pointer);
    if (!origin.root) {
      const auto tensor = pointer.type().as<TensorType>();
      const MemoryScope scope = tensor ? tensor->scope() : pointer.type().to<PtrType>().scope();
      anything_written_ = anything_written_ || (demanded.written && !is_shared(scope));
      return;
    }
    Demand& known = demands_[origin.root->id()];
    known = {std::max(known.alignment, demanded.alignment), known.written || demanded.written};
  }

  const Registry& operators_;
  List<Var> params_;
  Facts facts_;
  std::unordered_map<std::uint32_t, Demand> demands_;
  /// The pointers and tensor maps whose addresses become integers, by the id of that integer.
  std::map<std::uint32_t, Expr> escaped_;
  bool anything_written_ = false;
};

}  // namespace

Result<Function> describe_kernel(const Function& function, const Context& context) {
  if (!function.is_kernel()) return function;
  const Demands demands(function, context);
  Operands alignments;
  Operands read_only;
  for (const Var param : function.params()) {
    const Demand demand = demands.of(param);
    if (!param.dtype() && !demand.written) read_only.emplace_back(alignments.size());
    alignments.emplace_back(demand.alignment);
  }

  Rewriter rewriter(function, context);
  Builder& out = rewriter.out();
  rewriter.start();
  out.set_attr(attr::kAlignments, out.tuple(alignments));
  out.set_attr(attr::kReadOnly, out.tuple(read_only));
  rewriter.emit(function.body());
  return rewriter.finish();
}

}  // namespace flatir::passes
