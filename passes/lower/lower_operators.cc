#include <flatir/passes/passes.h>
#include <flatir/passes/rewriter.h>

namespace flatir::passes {

using namespace ir;

namespace {

/// A lowering may use other operators that have one, to this depth.
constexpr int kMaxRounds = 16;

Result<Function> lower_once(const Function& function, const Context& context) {
  return rewrite(
      function, context,
      [](Builder& out, Call call) -> std::optional<Expr> {
        const Operator* row = out.operators().find(call.op_name());
        if (row == nullptr || !row->lower_call) return std::nullopt;
        Result<Expr> lowered = row->lower_call(out, call);
        if (lowered) return *lowered;
        out.fail(std::move(lowered).error());
        return std::nullopt;
      },
      [](Builder& out, RegionStmt region) {
        const Operator* row = out.operators().find(region.op().name());
        if (row == nullptr || !row->lower_region) return Outcome::Keep;
        if (Result<> lowered = row->lower_region(out, region); !lowered)
          out.fail(std::move(lowered).error());
        return Outcome::Replaced;
      });
}

}  // namespace

Result<Function> lower_operators(const Function& function, const Context& context) {
  const auto has_lowering = [&](Op op) {
    const Operator* row = context.operators->find(op.name());
    return row != nullptr && (row->lower_call || row->lower_region);
  };
  Function lowered = function;
  for (int round = 0; lowered.has<Op>(has_lowering); ++round) {
    if (round == kMaxRounds) {
      return error(Code::Limit, "lowering the operators of `{}` does not end after {} rounds",
                   function.name(), kMaxRounds);
    }
    lowered = TRY(lower_once(lowered, context));
  }
  return lowered;
}

}  // namespace flatir::passes
