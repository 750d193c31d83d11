#include <flatir/ir/builtins.h>
#include <flatir/script/builtins/library.h>
#include <flatir/script/evaluate/call.h>
#include <flatir/script/evaluate/evaluator.h>
#include <flatir/script/evaluate/expr.h>
#include <flatir/script/evaluate/function.h>
#include <flatir/script/evaluate/stmt.h>
#include <flatir/script/imports/importer.h>
#include <flatir/script/library/pieces.h>
#include <flatir/script/tvm/prim_func.h>
#include <flatir/script/tvm/ptx.h>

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

Result<Object> expand(Evaluator& script, const Closure& closure, const Invocation& call) {
  const syntax::Def& def = *closure.def;
  const Decorator::Role role = closure.decorator.role;
  if (role == Decorator::Role::Inline)
    TRY(script.emitter.emitting("a call of an inline function", call.span));
  const Override deeper(script.call_depth, script.call_depth + 1);
  if (script.call_depth > kMaxCallDepth) {
    return error(Code::Limit, "calls nest deeper than the limit of {}", kMaxCallDepth)
        .at(script.at(call.span))
        .help("a recursion must end on a condition that is a constant");
  }
  std::erase(script.factories, &closure);
  // A built-in piece has no spans, so it takes its place and its names from the script's call.
  const bool enters_piece = !closure.span && call.span;
  const Override placed =
      script.session.sources.place_unspanned_code_at(enters_piece ? call.span : Span());
  const Override named(script.piece_name, enters_piece ? call.name_hint : script.piece_name);

  const auto variadic = std::ranges::find(def.parameters, true, &syntax::Parameter::variadic);
  if (variadic != def.parameters.end())
    return script.session.unsupported("a `*` parameter", variadic->span);
  const Signature signature = signature_of(def);
  const Arguments arguments = TRY(bind_arguments(signature, call, script.session.sources));
  const Scopes::Nested scope = script.open_scope(*closure.scope, def.body);
  script.scopes.current().is_call = true;
  for (std::size_t i = 0; i < def.parameters.size(); ++i) {
    const syntax::Parameter& parameter = def.parameters[i];
    script.scopes.define(parameter.name, arguments.given[i] ? arguments[i] : closure.defaults[i],
                         parameter.span);
  }
  const Override entered = script.emitter.enter(role);
  const Override frame(script.frame, Frame());
  Result<Flow> flow = execute(script, def.body);
  if (flow) return *flow == Flow::Return ? script.returned : Object();
  if (flow.error().labels.size() > kMaxLabels || !call.span || !closure.span)
    return std::move(flow.error());
  return std::move(flow.error()).at(script.at(call.span), "in this call");
}

Result<Object> call_function(Evaluator& script, const Closure& callee, const Invocation& call) {
  if (script.emitter.open_function() == nullptr)
    TRY(script.emitter.emitting("a call of a module's function", call.span));
  Header wanted;
  {
    // The nodes of the callee's header have no user here, so they are not kept.
    const Scopes::Nested scope = script.open_scope(*callee.scope);
    wanted = TRY(evaluate_header(script, *callee.def));
  }
  Signature signature = signature_of(*callee.def);
  std::erase_if(signature.slots, [&](const auto& slot) {
    return std::ranges::count(wanted.left_out, slot.name) != 0;
  });
  const Arguments arguments = TRY(bind_arguments(signature, call, script.session.sources));
  Operands args;
  for (const Object& given : arguments.slots)
    args.push_back(TRY(script.convert.operand(
        wanted.params[args.size()].dtype() ? tvm::as_scalar(script.emitter, given) : given)));
  Builder& out = script.builder_at(call.span);
  for (std::size_t i = 0; i < args.size(); ++i) {
    const DType dtype = wanted.params[i].dtype();
    const bool takes_type = arguments[i].is<double>() ? dtype.is_float() : arguments[i].is<Wide>();
    if (takes_type) args[i] = out.convert(args[i], dtype);
  }
  return Object(out.call(script.emitter.reference(callee), args, wanted.return_type));
}

}  // namespace

Result<Object> evaluate_call(Evaluator& script, const syntax::Call& node, Span span,
                             Text name_hint) {
  const Object callee = TRY(evaluate(script, *node.callee));
  if (!span && !name_hint.empty() && !script.piece_name.empty())
    name_hint = script.arena.text(fmt::format("{}_{}", script.piece_name, name_hint));
  Invocation invocation{.span = span, .name_hint = name_hint};
  std::vector<Object> values;
  for (const auto [keyword, value] : node.arguments) {
    const std::size_t earlier = values.size();
    TRY(evaluate_into(script, *value, values));
    for (const Object& argument : std::span(values).subspan(earlier)) {
      if (keyword != "**") {
        invocation.arguments.push_back({keyword, argument});
        continue;
      }
      for (const Entry& entry : TRY(script.convert.dict(argument)))
        invocation.arguments.push_back(entry);
    }
  }
  return call_object(script, callee, std::move(invocation));
}

Result<Object> call_object(Evaluator& script, const Object& callee, Invocation call) {
  const auto run = [&](const Builtin& builtin) -> Result<Object> {
    call.callee = builtin.name;
    script.builder_at(call.span);
    Result<Object> result =
        builtin.run(script, TRY(bind_arguments(builtin.signature, call, script.session.sources)));
    if (!result) return std::move(result.error()).or_at(script.at(call.span));
    return result;
  };
  if (const Path* path = callee.as<Path>()) {
    if (const auto instruction = TRY(tvm::call_ptx(script, path->name, call))) return *instruction;
    if (const Builtin* builtin = find_builtin(path->name)) return run(*builtin);
    if (const auto [row, scope] = find_operator(path->name, *script.session.options.operators);
        row != nullptr) {
      call.callee = row->name.starts_with(op::kTilePrefix)
                        ? script.arena.text(tile_spelling(row->name, scope))
                        : path->name;
      if (!scope.empty()) call.arguments.push_back({attr::kScope, scope});
      return call_operator(script, *row, call);
    }
    if (const std::optional<std::string> helper = cuda_helper(path->name)) {
      call.callee = path->name;
      return expand(script, **TRY(script.importer.piece(*helper)).as<const Closure*>(), call);
    }
  } else if (const Method* method = callee.as<Method>()) {
    call.arguments.insert(call.arguments.begin(), {"", *method->self});
    return run(*method->builtin);
  } else if (const DType* dtype = callee.as<DType>()) {
    call.callee = script.arena.text("T." + to_string(*dtype));
    return call_dtype(script, *dtype, call);
  } else if (callee.is<const Closure*>()) {
    const Closure& closure = **callee.as<const Closure*>();
    call.callee = closure.name();
    return closure.decorator.makes_function() ? call_function(script, closure, call)
                                              : expand(script, closure, call);
  }
  return script.convert.mismatch(callee, "something to call");
}

Result<const Closure*> close_over(Evaluator& script, const syntax::Def& def, Span span,
                                  Decorator decorator) {
  std::vector<Object> defaults;
  for (const syntax::Parameter& parameter : def.parameters) {
    defaults.push_back(TRY(evaluate_or_none(script, parameter.default_value)));
  }
  script.scopes.current().captured = true;
  return script.arena.keep_one(Closure{&def, span, &script.scopes.current(), decorator,
                                       script.arena.sequence(defaults), &script.linker});
}

Object callee_of(Evaluator& script, const syntax::Expr& node) {
  const auto* called = std::get_if<syntax::Call>(&node.form);
  if (called == nullptr) return {};
  const syntax::Expr* root = called->callee;
  while (const auto* access = std::get_if<syntax::Attribute>(&root->form)) root = access->object;
  if (!std::holds_alternative<syntax::Name>(root->form)) return {};
  // Names and attributes have no effects, so evaluating them again is harmless.
  return evaluate(script, *called->callee).value_or(Object());
}

Text builtin_called(Evaluator& script, const syntax::Expr& node) {
  const Object callee = callee_of(script, node);
  return callee.is<Path>() ? callee.as<Path>()->name : Text();
}

}  // namespace flatir::ir::script
