// The host compares a call's extents with its callee's as it makes the call. Device code has only
// pointers by then, so it compares them here.

#include <flatir/ir/operators/conventions.h>
#include <flatir/passes/analysis/uses.h>
#include <flatir/passes/check/checks.h>
#include <flatir/passes/passes.h>

namespace flatir::passes {

using namespace ir;

namespace {

bool is_device_entry(RegionStmt region) { return region.op().name() == op::kDeviceEntry; }

/// The functions that device regions call, directly or not.
Result<std::set<std::string>> called_on_device(const Module& module) {
  std::vector<std::string> pending;
  const auto add_callees = [&](Node body) {
    std::ranges::copy(callees_of(body), std::back_inserter(pending));
  };
  for (const Function& function : TRY(module.functions())) {
    walk<RegionStmt>(function.body(), [&](RegionStmt region) {
      if (is_device_entry(region)) add_callees(region.body());
    });
  }
  std::set<std::string> called;
  while (!pending.empty()) {
    const auto [name, is_new] = called.insert(std::move(pending.back()));
    pending.pop_back();
    if (is_new) add_callees(TRY(module[*name]).body());
  }
  return called;
}

/// Whether each tensor that the call passes has the shape of its parameter.
Expr extents_agree(Builder& out, Facts& facts, const Function& callee, List<Expr> args) {
  Rewriter types(callee, out);
  const std::vector<Expr> symbols = symbol_arguments(callee, args);
  for (std::size_t i = 0; i < symbols.size(); ++i)
    types.substitute(callee.symbols()[i], out.convert(symbols[i], callee.symbols()[i].dtype()));
  for (std::size_t i = 0; i < args.size(); ++i) types.substitute(callee.params()[i], args[i]);

  Expr agree = out.expr(true);
  for (std::size_t i = 0; i < args.size(); ++i) {
    if (!callee.params()[i].is_tensor()) continue;
    const List<Expr> given = args[i].type().to<TensorType>().shape();
    for (std::size_t axis = 0; axis < given.size(); ++axis) {
      const Expr wanted = types(callee.params()[i].tensor_type().shape()[axis]);
      if (!facts.has_effects(wanted)) agree = agree && given[axis] == wanted;
    }
  }
  return agree;
}

Result<Function> check_calls_in(const Function& function, bool on_device, const Module& module,
                                const Context& context) {
  Rewriter rewriter(function, context);
  Builder& out = rewriter.out();
  Facts& facts = rewriter.facts();
  Checks checks(out, facts);
  rewriter.on([&](Rewriter&, RegionStmt region) {
    const bool outer = std::exchange(on_device, on_device || is_device_entry(region));
    rewriter.append(rewriter.rebuild(region));
    on_device = outer;
    return Outcome::Replaced;
  });
  // A call that is the whole value of its statement stays so, or it could not be inlined.
  std::optional<Call> whole;
  rewriter.on([&](Rewriter&, Stmt stmt) {
    whole = whole_value_call(stmt);
    return Outcome::Keep;
  });
  rewriter.on([&](Rewriter&, Call original) -> std::optional<Expr> {
    if (!on_device || !original.op().is<GlobalVar>()) return std::nullopt;
    const Call call = rewriter.rebuild(original);
    const Function callee = module[call.op().to<GlobalVar>()].value();
    const Expr agree = extents_agree(out, facts, callee, call.args());
    const std::string fault =
        fmt::format("a tensor does not have the shape that `{}` takes", callee.name());
    if ((whole && whole->is(original)) || !call.dtype()) {
      checks.require(agree, fault);
      return call;
    }
    const Expr check = checks.that(agree, fault, out.expr(0));
    return check.is<Call>() ? out.let(out.var("checked", check.type()), check, call) : Expr(call);
  });
  return rewriter.run();
}

}  // namespace

Result<Module> check_calls(const Module& module, const Context& context) {
  const std::set<std::string> callees = TRY(called_on_device(module));
  if (callees.empty()) return module;
  return each_function([&](const Function& function, const Context&) {
    return check_calls_in(function, callees.contains(function.name()), module, context);
  })(module, context);
}

}  // namespace flatir::passes
