// Records what the runtime must know of a kernel's tensor arguments.

#include <flatir/ir/builtins.h>
#include <flatir/ir/operators/conventions.h>
#include <flatir/passes/passes.h>
#include <flatir/passes/rewriter.h>

#include <algorithm>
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
    } else if (const auto call = node.as<Call>(); call && facts_.has_effects(*call)) {
      hand_over(*call);
    }
  }

  /// An instruction or a callee may do anything with the memory that it is given.
  void hand_over(Call call) {
    const Operator* row = operators_.find(call.op_name());
    for (std::size_t i = 0; i < call.args().size(); ++i) {
      const Expr arg = call.args()[i];
      const bool read_only =
          row != nullptr && i < row->parameters.size() && row->parameters[i].read_only;
      if (arg.type().is<PtrType>() || arg.type().is<TensorType>()) {
        demand(arg, {row != nullptr ? alignment_for(*row, call, arg) : 1, !read_only});
      } else if (arg.type().is_opaque(opaque::kTensorMap) && !read_only) {
        demands_[arg.id()].written = true;
        anything_written_ = anything_written_ || !is_param(arg);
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
