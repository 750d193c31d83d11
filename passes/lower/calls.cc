// Passes over the calls between functions: inlining, specialising and removing dead functions.

#include <flatir/ir/builtins.h>
#include <flatir/ir/operators/conventions.h>
#include <flatir/passes/analysis/uses.h>
#include <flatir/passes/passes.h>
#include <flatir/passes/rewriter.h>

#include <algorithm>

namespace flatir::passes {

using namespace ir;

namespace {

/// What inlining may add to one function, as kMaxExpansion counts, and how deep it may go.
constexpr std::uint64_t kBudget = kMaxExpansion / 4;
constexpr std::size_t kMaxInlineDepth = 16;

bool returns_only_at_end(const Function& callee) {
  const List<Stmt> body = callee.body().seq();
  const bool ends = !body.empty() && body.back().is<Return>();
  return (ends || callee.ret_type().is_void()) &&
         !callee.has<Return>([&](Return exit) { return !exit.is(body.back()); });
}

/// Expands a call that is the whole value of a statement, which keeps every effect in its order.
class Inliner {
 public:
  Inliner(const Module& module, const Function& caller, bool everywhere)
      : module_(module), stack_{caller.name()}, enabled_(everywhere || caller.on_device()) {}

  void add_rules(Rewriter& rewriter) {
    rewriter.on([this](Rewriter& self, RegionStmt region) {
      const bool outer =
          std::exchange(enabled_, enabled_ || region.op().name() == op::kDeviceEntry);
      self.append(self.rebuild(region));
      enabled_ = outer;
      return Outcome::Replaced;
    });
    rewriter.on([this](Builder& out, Stmt stmt) {
      const std::optional<Call> call = whole_value_call(stmt);
      const std::optional<Expr> result = call && enabled_ ? expand(out, *call) : std::nullopt;
      if (!result) return Outcome::Keep;
      if (stmt.is<Evaluate>() && !contains<Call>(*result)) return Outcome::Replaced;
      const auto replace = [&](Node child, const FieldInfo&) {
        return child.is(*call) ? Node(*result) : child;
      };
      out.emit(out.remake(stmt, std::nullopt, replace).to<Stmt>());
      return Outcome::Replaced;
    });
  }

 private:
  /// Emits the callee's statements, and gives what it returns.
  std::optional<Expr> expand(Builder& out, Call call) {
    if (!call.op().is<GlobalVar>()) return std::nullopt;
    const Result<Function> found = module_[call.op().to<GlobalVar>()];
    if (!found || !returns_only_at_end(*found) || std::ranges::count(stack_, found->name()) != 0 ||
        stack_.size() > kMaxInlineDepth || added_ + found->def().entry().expansion > kBudget) {
      return std::nullopt;
    }
    const Function& callee = *found;
    added_ += callee.def().entry().expansion;
    Rewriter rewriter(callee, out);
    add_rules(rewriter);
    bind_parameters(rewriter, callee, call.args());

    stack_.push_back(callee.name());
    Expr result = out.tuple({});
    for (const Stmt stmt : callee.body().seq()) {
      if (!stmt.is<Return>()) {
        rewriter.emit(stmt);
        continue;
      }
      result = rewriter(stmt.to<Return>().value());
      if (result.is<Call>()) result = expand(out, result.to<Call>()).value_or(result);
    }
    stack_.pop_back();
    return result;
  }

  static void bind_parameters(Rewriter& rewriter, const Function& callee, List<Expr> args) {
    Builder& out = rewriter.out();
    for (std::size_t i = 0; i < args.size(); ++i) {
      const Var param = callee.params()[i];
      rewriter.substitute(param, args[i].is<Var>() ? args[i] : out.bind(param.name(), args[i]));
    }
    const std::vector<Expr> extents = symbol_arguments(callee, args);
    for (std::size_t i = 0; i < extents.size(); ++i) {
      const Var symbol = callee.symbols()[i];
      rewriter.substitute(symbol, out.bind(symbol.name(), out.convert(extents[i], symbol.dtype())));
    }
  }

  const Module& module_;
  std::vector<std::string> stack_;
  bool enabled_;
  std::uint64_t added_ = 0;
};

Result<Module> inline_where(const Module& module, const Context& context, bool everywhere) {
  return each_function([&](const Function& function, const Context&) -> Result<Function> {
    if (!function.has<Call>([](Call call) { return call.op().is<GlobalVar>(); })) return function;
    Rewriter rewriter(function, context);
    Inliner inliner(module, function, everywhere);
    inliner.add_rules(rewriter);
    return rewriter.run();
  })(module, context);
}

}  // namespace

Result<Module> inline_calls(const Module& module, const Context& context) {
  return inline_where(module, context, /*everywhere=*/true);
}

Result<Module> inline_device_calls(const Module& module, const Context& context) {
  return inline_where(module, context, /*everywhere=*/false);
}

Result<Module> specialize(const Module& module, const Context& context) {
  std::vector<Function> functions = TRY(module.functions());
  std::set<std::string> called;
  for (const Function& function : functions) called.merge(callees_of(function.body()));

  std::set<std::string_view> fixed;
  for (Function& function : functions) {
    // A function that is called gets its shapes from its callers, so it is not specialised.
    if (called.contains(function.name()) || context.values.empty()) continue;
    Rewriter rewriter(function, context);
    for (const List<Var> vars : {function.symbols(), function.params()}) {
      for (const Var var : vars) {
        const auto given = context.values.find(var.name());
        if (given == context.values.end() || !var.dtype().is_scalar()) continue;
        const Value value = cast(given->second, var.dtype());
        if (!var.dtype().is_float() && value.to_double() != given->second.to_double()) {
          return error(Code::Argument, "`{}` is {}, which cannot hold {}", var.name(),
                       to_string(var.dtype()), to_string(given->second))
              .at(var.location());
        }
        rewriter.substitute(var, rewriter.out().constant(value));
        fixed.insert(given->first);
      }
    }
    function = TRY(rewriter.run());
  }
  for (const auto& [name, value] : context.values) {
    if (!fixed.contains(name))
      return error(Code::NotFound, "no entry function has a shape symbol or scalar `{}`", name);
  }
  return module.with_functions(std::move(functions));
}

Result<Module> remove_dead_functions(const Module& module, const Context& /*context*/) {
  std::vector<Function> functions = TRY(module.functions());
  std::set<std::string> live;
  std::vector<Function> pending;
  for (const Function& function : functions) {
    if (function.global_symbol() && live.insert(function.name()).second)
      pending.push_back(function);
  }
  while (!pending.empty()) {
    const Function function = std::move(pending.back());
    pending.pop_back();
    for (const std::string& callee : callees_of(function.def())) {
      if (module.contains(callee) && live.insert(callee).second)
        pending.push_back(TRY(module[callee]));
    }
  }
  std::erase_if(functions,
                [&](const Function& function) { return !live.contains(function.name()); });
  return module.with_functions(std::move(functions));
}

}  // namespace flatir::passes
