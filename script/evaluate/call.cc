#include <flatir/ir/builtins.h>
#include <flatir/script/evaluate/evaluator.h>

#include <algorithm>

namespace flatir::ir::script {
namespace {

Signature signature_of(const syntax::Def& def) {
  Signature signature;
  for (const syntax::Parameter& parameter : def.parameters) {
    signature.slots.push_back({parameter.name, parameter.default_value == nullptr});
  }
  return signature;
}

}  // namespace

Result<Arguments> Evaluator::bind(const Signature& signature, const Invocation& call) const {
  const std::size_t count = signature.slots.size();
  Object absent;
  absent.span = call.span;
  Arguments bound{signature, call, std::vector(count, absent), std::vector(count, false)};
  std::size_t next = 0;
  for (const auto& [keyword, value] : call.arguments) {
    const std::size_t slot =
        keyword.empty() ? next++
                        : std::ranges::find(signature.slots, keyword, &Signature::Slot::name) -
                              signature.slots.begin();
    if (keyword.empty() && slot >= signature.star.value_or(count)) {
      if (!signature.star) {
        return error(Code::Operands, "`{}` is given too many arguments", call.callee)
            .at(at(value.span));
      }
      bound.rest.push_back(value);
    } else if (slot < count ? bound.given[slot]
                            : std::ranges::count(bound.keywords, keyword, &Entry::key) != 0) {
      return error(Code::Operands, "`{}` is given `{}` twice", call.callee, keyword)
          .at(at(value.span));
    } else if (slot < count) {
      bound.slots[slot] = value;
      bound.given[slot] = true;
    } else if (signature.takes_keywords) {
      bound.keywords.push_back({keyword, value});
    } else {
      std::string known;
      for (const auto& [name, required] : signature.slots)
        known.append(known.empty() ? "it takes " : ", ") += name;
      return error(Code::Operands, "`{}` has no parameter `{}`", call.callee, keyword)
          .at(at(value.span))
          .help(known);
    }
  }
  for (std::size_t slot = 0; slot < count; ++slot) {
    if (bound.given[slot] || !signature.slots[slot].required) continue;
    return error(Code::Operands, "`{}` is missing its argument `{}`", call.callee,
                 signature.slots[slot].name)
        .at(at(call.span));
  }
  return bound;
}

Result<Object> Evaluator::call(const syntax::Call& node, Span span, Text name_hint) {
  const Object callee = TRY(evaluate(*node.callee));
  if (!span && !name_hint.empty() && !piece_call_.name.empty())
    name_hint = text(fmt::format("{}_{}", piece_call_.name, name_hint));
  Invocation invocation{.span = span, .name_hint = name_hint};
  std::vector<Object> values;
  for (const auto [keyword, value] : node.arguments) {
    const std::size_t earlier = values.size();
    TRY(append(*value, values));
    for (const Object& argument : std::span(values).subspan(earlier)) {
      if (keyword != "**") {
        invocation.arguments.push_back({keyword, argument});
        continue;
      }
      for (const Entry& entry : TRY(dict(argument))) invocation.arguments.push_back(entry);
    }
  }
  return call(callee, std::move(invocation));
}

Result<Object> Evaluator::call(const Object& callee, Invocation call) {
  const auto run = [&](const Builtin& builtin) -> Result<Object> {
    call.callee = builtin.name;
    builder_at(call.span);
    Result<Object> result = builtin.run(*this, TRY(bind(builtin.signature, call)));
    if (!result) return std::move(result.error()).or_at(at(call.span));
    return result;
  };
  if (const Path* path = callee.as<Path>()) {
    if (const Builtin* builtin = find_builtin(path->name)) return run(*builtin);
    if (const auto [row, scope] = find_operator(path->name, *options_.operators); row != nullptr) {
      call.callee = row->name.starts_with(op::kTilePrefix) ? text(tile_spelling(row->name, scope))
                                                           : path->name;
      if (!scope.empty()) call.arguments.push_back({attr::kScope, scope});
      return call_operator(*this, *row, call);
    }
  } else if (const Method* method = callee.as<Method>()) {
    call.arguments.insert(call.arguments.begin(), {"", *method->self});
    return run(*method->builtin);
  } else if (const DType* dtype = callee.as<DType>()) {
    call.callee = text("T." + to_string(*dtype));
    return call_dtype(*this, *dtype, call);
  } else if (callee.is<const Closure*>()) {
    const Closure& closure = **callee.as<const Closure*>();
    call.callee = closure.name();
    return closure.decorator.makes_function() ? call_function(closure, call)
                                              : expand(closure, call);
  }
  return mismatch(callee, "something to call");
}

Result<const Closure*> Evaluator::close_over(const syntax::Def& def, Span span,
                                             Decorator decorator) {
  std::vector<Object> defaults;
  for (const syntax::Parameter& parameter : def.parameters) {
    defaults.push_back(TRY(evaluate_or_none(parameter.default_value)));
  }
  scope_->captured = true;
  return keep_one(Closure{&def, span, scope_, decorator, sequence(defaults)});
}

Result<Object> Evaluator::expand(const Closure& closure, const Invocation& call) {
  const syntax::Def& def = *closure.def;
  const Decorator::Role role = closure.decorator.role;
  if (role == Decorator::Role::Inline) TRY(emitting("a call of an inline function", call.span));
  const Override deeper(call_depth_, call_depth_ + 1);
  if (call_depth_ > kMaxCallDepth) {
    return error(Code::Limit, "calls nest deeper than the limit of {}", kMaxCallDepth)
        .at(at(call.span))
        .help("a recursion must end on a condition that is a constant");
  }
  std::erase(factories_, &closure);
  const Override piece(
      piece_call_, !closure.span && call.span ? PieceCall{call.span, call.name_hint} : piece_call_);

  const auto variadic = std::ranges::find(def.parameters, true, &syntax::Parameter::variadic);
  if (variadic != def.parameters.end()) return unsupported("a `*` parameter", variadic->span);
  const Signature signature = signature_of(def);
  const Arguments arguments = TRY(bind(signature, call));
  const Nested scope(*this, closure.scope, def.body);
  scope_->is_call = true;
  for (std::size_t i = 0; i < def.parameters.size(); ++i) {
    const syntax::Parameter& parameter = def.parameters[i];
    define(parameter.name, arguments.given[i] ? arguments[i] : closure.defaults[i], parameter.span);
  }
  const Override frame(frame_, Frame{role});
  Result<Flow> flow = execute(def.body);
  if (flow) return *flow == Flow::Return ? returned_ : Object();
  // A few levels say enough, even of an endless recursion.
  if (flow.error().labels.size() > 3 || !call.span || !closure.span) return std::move(flow.error());
  return std::move(flow.error()).at(at(call.span), "in this call");
}

Result<Object> Evaluator::call_function(const Closure& callee, const Invocation& call) {
  if (function_ == nullptr) TRY(emitting("a call of a module's function", call.span));
  const Signature signature = signature_of(*callee.def);
  const Arguments arguments = TRY(bind(signature, call));
  Header wanted;
  {
    // The nodes of the callee's header have no user here, so they are not kept.
    const Nested scope(*this, callee.scope, {});
    wanted = TRY(header(*callee.def));
  }
  Operands args;
  for (const Object& given : arguments.slots)
    args.push_back(TRY(operand(wanted.params[args.size()].dtype() ? as_scalar(given) : given)));
  Builder& out = builder_at(call.span);
  for (std::size_t i = 0; i < args.size(); ++i) {
    const DType dtype = wanted.params[i].dtype();
    const bool takes_type = arguments[i].is<double>() ? dtype.is_float() : arguments[i].is<Wide>();
    if (takes_type) args[i] = out.convert(args[i], dtype);
  }
  return Object(out.call(out.global_var(callee.name()), args, wanted.return_type));
}

Object Evaluator::callee_of(const syntax::Expr& node) {
  const auto* called = std::get_if<syntax::Call>(&node.form);
  if (called == nullptr) return {};
  const syntax::Expr* root = called->callee;
  while (const auto* access = std::get_if<syntax::Attribute>(&root->form)) root = access->object;
  if (!std::holds_alternative<syntax::Name>(root->form)) return {};
  // Names and attributes have no effects, so evaluating them again is harmless.
  return evaluate(*called->callee).value_or(Object());
}

Text Evaluator::builtin_called(const syntax::Expr& node) {
  const Object callee = callee_of(node);
  return callee.is<Path>() ? callee.as<Path>()->name : Text();
}

}  // namespace flatir::ir::script
