// A memory instruction adds a constant to its address for nothing. But the CUDA compiler does not
// find that constant inside a 32-bit index, and so gives each access of an unrolled loop an address
// of its own, in registers. This takes the constant out of the index, for the copies that main
// loops are full of.

#include <flatir/ir/builtins.h>
#include <flatir/ir/operators/cuda.h>
#include <flatir/passes/optimize/simplifier.h>
#include <flatir/passes/passes.h>
#include <flatir/passes/rewriter.h>

#include <unordered_set>

namespace flatir::passes {

using namespace ir;

namespace {

bool is_tile_copy(Call call) {
  return call.op_name() == "tirx.ptx.ldmatrix" || call.op_name() == "tirx.ptx.cp_async";
}

class OffsetSplitter {
 public:
  OffsetSplitter(const Function& function, const Context& context)
      : rewriter_(function, context), out_(rewriter_.out()), facts_(rewriter_.facts()) {
    walk(function.body(), [&](Node node) {
      const auto loop = node.as<For>();
      if (loop && loop->annotations().flag(attr::kPragmaUnroll) && loop->begin().as_int() &&
          loop->end().as_int()) {
        unrolled_.insert(loop->var().id());
      }
    });
  }

  Result<Function> run() {
    return rewriter_
        .on([&](Rewriter&, Call call) -> std::optional<Expr> {
          if (!is_tile_copy(call)) return std::nullopt;
          Operands args;
          for (const Expr arg : call.args()) args.emplace_back(split(arg));
          return out_.call(call.op_name(), args);
        })
        .run();
  }

 private:
  struct Parts {
    Expr varying;
    /// A constant, once the loops are unrolled.
    Expr fixed;
  };

  /// With no negative term, no partial sum can overflow.
  Parts sort_terms(Expr index) {
    const Expr zero = out_.convert(0, index.dtype());
    const auto is_varying = [&](Node node) {
      return node.is<Call>() || node.is<TensorLoad>() ||
             (node.is<Var>() && !unrolled_.contains(node.id()));
    };
    if (!any_of<Expr>(index, is_varying)) return {zero, rewriter_(index)};
    const auto binary = index.as<Binary>();
    const auto is_natural = [&](Expr term) { return facts_.range(rewriter_(term)).min >= 0; };
    if (binary && is_natural(binary->a()) && is_natural(binary->b())) {
      if (binary->op() == BinaryOp::Add) {
        const Parts a = sort_terms(binary->a());
        const Parts b = sort_terms(binary->b());
        return {a.varying + b.varying, a.fixed + b.fixed};
      }
      if (const auto factor = binary->b().as_int(); factor && binary->op() == BinaryOp::Mul) {
        const Parts a = sort_terms(binary->a());
        return {a.varying * *factor, a.fixed * *factor};
      }
    }
    return {rewriter_(index), zero};
  }

  Expr split(Expr operand) {
    const std::optional<Call> address = as_call(operand, op::kAddressOf);
    if (!address || address->args().size() != 2) return rewriter_(operand);
    const TensorType type = address->args()[0].to<Var>().tensor_type();
    if (type.scope() == MemoryScope::Local || type.layout() || type.dtype().is_packed())
      return rewriter_(operand);
    const Parts parts = sort_terms(address->args()[1]);
    Simplifier simplify(out_, facts_);
    const Expr bytes = simplify(out_.convert(parts.fixed, int64) * type.dtype().bytes());
    if (bytes.as_int() == 0) return rewriter_(operand);
    const Expr start = out_.address_of(rewriter_(address->args()[0]), {simplify(parts.varying)});
    return out_.call(op::kPointerOffset, {start, bytes}, {}, {start.type()});
  }

  Rewriter rewriter_;
  Builder& out_;
  Facts& facts_;
  /// The ids of the variables of loops that will be unrolled.
  std::unordered_set<std::uint32_t> unrolled_;
};

}  // namespace

Result<Function> split_offsets(const Function& function, const Context& context) {
  if (!function.has<Call>(is_tile_copy)) return function;
  return OffsetSplitter(function, context).run();
}

}  // namespace flatir::passes
