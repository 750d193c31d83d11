// What no function can verify alone: that calls fit their callees, and that code is where it runs.

#include <flatir/ir/builtins.h>
#include <flatir/ir/equality.h>
#include <flatir/ir/verify/verifier.h>

#include <algorithm>
#include <set>

namespace flatir::ir {
namespace {

/// Extents that only the call will know are compared then.
bool can_pass(Type argument, Type parameter) {
  const auto given = argument.as<TensorType>();
  const auto wanted = parameter.as<TensorType>();
  if (!given || !wanted) return !first_difference(argument, parameter);

  const auto given_layout = given->layout();
  const auto wanted_layout = wanted->layout();
  const bool layouts_agree = given_layout && wanted_layout
                                 ? !first_difference(*given_layout, *wanted_layout)
                                 : !given_layout && !wanted_layout;
  const bool scopes_agree = given->scope() == wanted->scope() ||
                            (is_shared(given->scope()) && is_shared(wanted->scope()));
  return layouts_agree && scopes_agree && given->dtype() == wanted->dtype() &&
         std::ranges::equal(given->shape(), wanted->shape(), [](Expr a, Expr b) {
           return !a.as_int() || !b.as_int() || a.as_int() == b.as_int();
         });
}

Result<> check_call(const Module& module, Call call) {
  const bool launch = call.op_name() == op::kLaunch;
  if (!launch && !call.op().is<GlobalVar>()) return {};
  const List<Expr> args = call.args().drop(launch ? 1 : 0);
  const Function callee = TRY(module[(launch ? call.args()[0] : call.op()).to<GlobalVar>()]);
  const auto refuse = [&](const std::string& problem) {
    return error(Code::Type, "`{}` {}", callee.name(), problem)
        .at(call.location())
        .at(callee.location(), callee.def().span() ? "it is defined here" : "");
  };

  if (launch != callee.is_kernel()) {
    return refuse(launch ? "is not a kernel" : "is a kernel, and must be launched");
  }
  if (args.size() != callee.params().size()) {
    return refuse(fmt::format("takes {} arguments, not {}", callee.params().size(), args.size()));
  }
  for (std::size_t i = 0; i < args.size(); ++i) {
    const Var param = callee.params()[i];
    if (can_pass(args[i].type(), param.type())) continue;
    return refuse(fmt::format("takes {} for `{}`, not {}", describe(param.type()), param.name(),
                              describe(args[i].type())));
  }
  if (first_difference(call.type(), callee.ret_type())) {
    return refuse(
        fmt::format("returns {}, not {}", describe(callee.ret_type()), describe(call.type())));
  }
  return {};
}

std::optional<Call> device_call_on_host(Node node, const Registry& operators) {
  if (node.is<RegionStmt>() && node.to<RegionStmt>().op().name() == op::kDeviceEntry) {
    return std::nullopt;
  }
  std::optional<Call> found = node.as<Call>();
  const Operator* row = found ? operators.find(found->op_name()) : nullptr;
  if (row == nullptr || row->place != Place::Device) found.reset();
  for_each_child(node, [&](Node child, const FieldInfo&) {
    if (!found) found = device_call_on_host(child, operators);
  });
  return found;
}

}  // namespace

Result<> check(const Module& module, const Registry& operators) {
  const std::vector<Function> functions = TRY(module.functions());
  std::set<std::string_view> called;
  std::set<std::string_view> exported;
  for (const Function& function : functions) {
    // Every function has been verified against the built-in operators already.
    if (&operators != &Registry::builtin()) TRY(verify(function.tree(), operators));
    if (const auto symbol = function.global_symbol(); symbol && !exported.insert(*symbol).second) {
      return error(Code::Redefinition, "two functions are exported as `{}`", *symbol)
          .at(function.location());
    }
    for (std::size_t id = 0; id < function.tree().size(); ++id) {
      const Node node = function.tree()[id];
      if (node.is<GlobalVar>()) called.insert(node.to<GlobalVar>().name());
      if (!node.is<Call>()) continue;
      if (Result<> fits = check_call(module, node.to<Call>()); !fits) {
        return std::move(fits).error().or_at(node.location());
      }
    }
  }

  for (const Function& function : functions) {
    // A function that others call runs wherever they do.
    if (!function.global_symbol() || called.contains(function.name()) || function.is_kernel()) {
      continue;
    }
    if (const auto call = device_call_on_host(function.body(), operators)) {
      return error(Code::Misplaced, "`{}` can only be used in device code", call->op_name())
          .at(call->location())
          .help("start the kernel with T.device_entry(...)");
    }
  }
  return {};
}

}  // namespace flatir::ir
