#include <flatir/script/evaluate/call.h>
#include <flatir/script/evaluate/evaluator.h>
#include <flatir/script/evaluate/expr.h>
#include <flatir/script/evaluate/function.h>
#include <flatir/script/evaluate/stmt.h>
#include <flatir/script/tvm/prim_func.h>

#include <algorithm>

namespace flatir::ir::script {
namespace {

using Role = Decorator::Role;

/// Whether a function's body holds a decorated definition, as a factory's does.
bool defines_functions(syntax::Block block) {
  return std::ranges::any_of(block, [](const syntax::Stmt& statement) {
    return match(
        statement.form, [](const syntax::Def* def) { return !def->decorators.empty(); },
        [](const syntax::Class& module) { return !module.decorators.empty(); },
        [](const syntax::If& choice) {
          return defines_functions(choice.then_block) || defines_functions(choice.else_block);
        },
        [](const auto&) { return false; });
  });
}

Result<Decorator> evaluate_decorator(Evaluator& script, syntax::Exprs decorators) {
  if (decorators.empty()) return Decorator();
  if (decorators.size() > 1)
    return script.session.unsupported("a second decorator", decorators[1]->span);
  Object value = TRY(evaluate(script, *decorators[0]));
  // `@T.function` is short for `@T.function()`.
  if (value.is<Path>()) value.value = TRY(call_object(script, value, {.span = value.span})).value;
  if (!value.is<const Decorator*>()) return script.convert.mismatch(value, "a decorator");
  return **value.as<const Decorator*>();
}

Result<> build_function(Evaluator& script, const Closure& closure) {
  TRY(script.linker.check_name_is_free(closure));
  const ScriptOptions& options = script.session.options;
  OpenFunction function{Builder(std::string(closure.name()), *options.operators),
                        closure.decorator};
  const Override open = script.emitter.open(function);
  Builder& out = function.builder;
  out.set_file(options.file);
  // An imported function joins the module only to be called.
  if (closure.decorator.is_private || script.is_imported) out.make_private();
  if (closure.decorator.persistent) out.set_attr("tirx.persistent_kernel", true);
  const Scopes::Nested scope = script.open_scope(*closure.scope);
  const Header declared = TRY(evaluate_header(script, *closure.def));
  for (const Var param : declared.params) out.param(param);
  out.set_return_type(declared.return_type);
  function.return_type = declared.return_type;

  const Override entered = script.emitter.enter(Role::Function);
  const Override frame(script.frame, Frame());
  out.emit(TRY(execute_body(script, closure.def->body)));
  script.scopes.forget_ended_bodies();
  Function built = TRY(script.builder_at(closure.span).finish());
  script.linker.add(closure, std::move(built), std::move(function.callees));
  return {};
}

}  // namespace

Result<> define_function(Evaluator& script, const syntax::Def& def, Span span) {
  const Decorator marked = TRY(evaluate_decorator(script, def.decorators));
  if (marked.role == Role::Module)
    return error(Code::Misplaced, "a module must be a class").at(script.at(span));
  const Closure* closure = TRY(close_over(script, def, span, marked));
  script.scopes.define(def.name, closure, span);
  if (marked.role == Role::Plain && script.scopes.current().parent == nullptr &&
      defines_functions(def.body)) {
    script.factories.push_back(closure);
  }
  if (!marked.makes_function()) return {};
  if (script.emitter.open_function() != nullptr) {
    return error(Code::Misplaced, "a function cannot be defined inside another")
        .at(script.at(span))
        .help("move it out, or mark it @T.inline");
  }
  if (script.class_functions == nullptr) return build_function(script, *closure);
  script.class_functions->push_back(closure);
  return {};
}

Result<> define_module(Evaluator& script, const syntax::Class& node, Span span) {
  if (TRY(evaluate_decorator(script, node.decorators)).role != Role::Module ||
      script.emitter.open_function() != nullptr) {
    return script.session.unsupported("a class other than a top-level @T.ir_module", span);
  }
  if (!script.module) script.module.emplace();
  Scope& outer = script.scopes.current();
  const Scopes::Nested scope = script.open_scope(outer, node.body);
  script.scopes.current().captured = true;
  outer.names.insert_or_assign(node.name, Binding{Members{&script.scopes.current()}, span});
  std::vector<const Closure*> functions;
  {
    const Override deferring(script.class_functions, &functions);
    TRY(execute(script, node.body));
  }
  for (const Closure* function : functions) TRY(build_function(script, *function));
  return {};
}

Result<> set_module_attrs(Evaluator& script, const Object& attrs, bool global_infos) {
  if (script.class_functions == nullptr || !script.module ||
      script.emitter.open_function() != nullptr) {
    return error(Code::Misplaced, "this belongs in the class of a module");
  }
  if (!(global_infos ? script.module->global_infos() : script.module->attrs()).empty()) {
    return error(Code::Redefinition, "the module already has these");
  }
  const Tree tree = TRY(script.builder().finish_attrs(
      TRY(script.convert.named_operands(TRY(script.convert.dict(attrs))))));
  script.module =
      global_infos ? script.module->with_global_infos(tree) : script.module->with_attrs(tree);
  return {};
}

Result<Header> evaluate_header(Evaluator& script, const syntax::Def& def) {
  const auto declare = [&](const syntax::Parameter& parameter) -> Result<std::optional<Var>> {
    if (const auto twin = script.scopes.current().names.find(parameter.name);
        twin != script.scopes.current().names.end()) {
      return error(Code::Redefinition, "`{}` is declared twice", parameter.name)
          .at(script.at(parameter.span))
          .at(script.at(twin->second.defined), "also here");
    }
    const Object annotation = parameter.annotation != nullptr
                                  ? TRY(evaluate(script, *parameter.annotation))
                                  : Object(int32);
    // This is how a factory leaves out a parameter that only some of its functions have.
    if (annotation.is<None>()) {
      script.scopes.define(parameter.name, annotation, parameter.span, /*is_bound=*/true);
      return std::optional<Var>();
    }
    const Type declared = TRY(script.convert.type(annotation));
    const Var var = script.builder_at(parameter.span).var(parameter.name, declared);
    script.scopes.define(parameter.name, var, parameter.span, /*is_bound=*/true);
    return std::optional(var);
  };
  for (const syntax::Parameter& symbol : def.symbols) TRY(declare(symbol));
  TRY(tvm::declare_symbols(script, def.body));

  std::vector<std::optional<Var>> params(def.parameters.size());
  // Scalars go first, since a tensor's shape may name one that comes after it.
  for (const bool compound : {false, true}) {
    for (std::size_t i = 0; i < def.parameters.size(); ++i) {
      const syntax::Parameter& parameter = def.parameters[i];
      if (parameter.variadic) return script.session.unsupported("a `*` parameter", parameter.span);
      if (parameter.default_value != nullptr)
        return script.session.unsupported("a default for a function's parameter", parameter.span);
      if (parameter.annotation == nullptr) {
        return error(Code::Type, "the parameter `{}` needs a type", parameter.name)
            .at(script.at(parameter.span))
            .help("annotate it, as in `A: T.Tensor((n,), T.float32)` or `x: T.int32`");
      }
      if (std::holds_alternative<syntax::Call>(parameter.annotation->form) == compound) {
        params[i] = TRY(declare(parameter));
      }
    }
  }
  Header result;
  for (std::size_t i = 0; i < def.parameters.size(); ++i) {
    const std::optional<Var>& param = params[i];
    if (!param) {
      result.left_out.push_back(def.parameters[i].name);
      continue;
    }
    result.params.push_back(*param);
    if (!param->type().is<PtrType>()) continue;
    if (const auto tensor = TRY(tvm::matched_tensor(script, def.body, def.parameters[i].name)))
      result.params.back() = *tensor;
  }
  result.return_type = TRY(script.convert.type(TRY(evaluate_or_none(script, def.returns))));
  return result;
}

}  // namespace flatir::ir::script
