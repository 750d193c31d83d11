// From definitions to a module: functions, classes, factories and -D.

#include <flatir/script/evaluate/evaluator.h>

#include <fmt/format.h>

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

}  // namespace

Result<Module> Evaluator::run(syntax::Block script) {
  TRY(read_definitions());
  TRY(execute(script));
  TRY(call_factory());
  for (const auto& [name, definition] : definitions_) {
    auto* const used = options_.used_definitions;
    if (definition.used && used != nullptr) used->emplace(name);
    if (definition.used || used != nullptr) continue;
    return error(Code::Definition, "-D {} is not used by {}", name, options_.file)
        .help("-D gives an argument of a factory, or replaces a top-level constant");
  }
  if (functions_.empty() && !module_) {
    return error(Code::NotFound, "{} defines no function", options_.file)
        .help("mark one @T.function");
  }
  return module_.value_or(Module()).with_functions(std::move(functions_));
}

Result<> Evaluator::read_definitions() {
  std::map<Text, Definition> read;
  for (const auto& [name, written] : options_.definitions) {
    Object value = Text(written);
    const Result<syntax::Tree> tree = syntax::parse(written, name);
    const syntax::Expr* only = tree ? syntax::only_expression(*tree) : nullptr;
    if (only != nullptr && !std::holds_alternative<syntax::Name>(only->form)) {
      const Result<Object> evaluated = evaluate(*only);
      if (evaluated) value = TRY(own(*evaluated, name));
    }
    read[name] = {value};
  }
  definitions_ = std::move(read);
  return {};
}

/// A copy of a constant that refers neither to the text of its definition nor to a place in it.
Result<Object> Evaluator::own(const Object& constant, Text name) {
  if (constant.is_literal() || constant.is<None>() || constant.is<DType>())
    return Object(constant.value);
  if (const Text* characters = constant.as<Text>()) return Object(text(*characters));
  if (!constant.is<Sequence>()) {
    return error(Code::Definition, "-D {} must be a number, a string, a type or a tuple of them",
                 name);
  }
  std::vector<Object> parts;
  for (const Object& part : items(constant)) parts.push_back(TRY(own(part, name)));
  return Object(sequence(parts));
}

Result<> Evaluator::call_factory() {
  const Text entry = options_.entry;
  const auto named = std::ranges::find(factories_, entry, &Closure::name);
  const bool is_named = named != factories_.end();
  std::vector<Text> choices;
  for (const Closure* factory : factories_) choices.push_back(factory->name());

  if (is_named || factories_.size() == 1) {
    const Closure& factory = is_named ? **named : *factories_[0];
    Invocation call{.callee = factory.name()};
    for (const syntax::Parameter& parameter : factory.def->parameters) {
      if (const std::optional<Object> value = take_definition(parameter.name)) {
        call.arguments.push_back({parameter.name, *value});
      } else if (parameter.default_value == nullptr) {
        return error(Code::Definition, "`{}` needs a value for `{}`", factory.name(),
                     parameter.name)
            .at(at(parameter.span))
            .help(fmt::format("pass -D {}=VALUE", parameter.name));
      }
    }
    TRY(expand(factory, call));
  } else if (!factories_.empty() && entry.empty()) {
    return error(Code::Definition, "{} has several factories", options_.file)
        .help(fmt::format("pick one with --func: {}", fmt::join(choices, ", ")));
  }
  if (entry.empty() || is_named || function_spans_.contains(entry)) return {};
  for (const Function& function : functions_) choices.push_back(function.name());
  return error(Code::NotFound, "{} has no function `{}`", options_.file, entry)
      .help(fmt::format("it has {}", fmt::join(choices, ", ")));
}

Result<Decorator> Evaluator::decorator(syntax::Exprs decorators) {
  if (decorators.empty()) return Decorator();
  if (decorators.size() > 1) return unsupported("a second decorator", decorators[1]->span);
  Object value = TRY(evaluate(*decorators[0]));
  // `@T.function` is short for `@T.function()`.
  if (value.is<Path>()) value.value = TRY(call(value, {.span = value.span})).value;
  if (!value.is<const Decorator*>()) return mismatch(value, "a decorator");
  return **value.as<const Decorator*>();
}

Result<> Evaluator::define_function(const syntax::Def& def, Span span) {
  const Decorator marked = TRY(decorator(def.decorators));
  if (marked.role == Role::Module)
    return error(Code::Misplaced, "a module must be a class").at(at(span));
  const Closure* closure = TRY(close_over(def, span, marked));
  define(def.name, closure, span);
  if (marked.role == Role::Plain && scope_->parent == nullptr && defines_functions(def.body)) {
    factories_.push_back(closure);
  }
  if (!marked.makes_function()) return {};
  if (function_ != nullptr) {
    return error(Code::Misplaced, "a function cannot be defined inside another")
        .at(at(span))
        .help("move it out, or mark it @T.inline");
  }
  if (members_ == nullptr) return build(*closure);
  members_->push_back(closure);
  return {};
}

Result<> Evaluator::define_module(const syntax::Class& node, Span span) {
  if (TRY(decorator(node.decorators)).role != Role::Module || function_ != nullptr) {
    return unsupported("a class other than a top-level @T.ir_module", span);
  }
  if (!module_) module_.emplace();
  Scope* const outer = scope_;
  const Nested scope(*this, outer, node.body);
  scope_->captured = true;
  outer->names.insert_or_assign(node.name, Binding{Members{scope_}, span});
  std::vector<const Closure*> functions;
  {
    const Override deferring(members_, &functions);
    TRY(execute(node.body));
  }
  for (const Closure* function : functions) TRY(build(*function));
  return {};
}

Result<> Evaluator::set_module_attrs(const Object& attrs, bool global_infos) {
  if (members_ == nullptr || !module_) {
    return error(Code::Misplaced, "this belongs in the class of a module");
  }
  if (!(global_infos ? module_->global_infos() : module_->attrs()).empty()) {
    return error(Code::Redefinition, "the module already has these");
  }
  const Tree tree = TRY(outer_.finish_attrs(TRY(named_operands(TRY(dict(attrs))))));
  module_ = global_infos ? module_->with_global_infos(tree) : module_->with_attrs(tree);
  return {};
}

Result<Evaluator::Header> Evaluator::header(const syntax::Def& def) {
  const auto declare = [&](const syntax::Parameter& parameter) -> Result<Var> {
    if (const auto twin = scope_->names.find(parameter.name); twin != scope_->names.end()) {
      return error(Code::Redefinition, "`{}` is declared twice", parameter.name)
          .at(at(parameter.span))
          .at(at(twin->second.defined), "also here");
    }
    const Type declared = parameter.annotation != nullptr
                              ? TRY(type(TRY(evaluate(*parameter.annotation))))
                              : builder().type(int32);
    const Var var = builder_at(parameter.span).var(parameter.name, declared);
    define(parameter.name, var, parameter.span, /*is_bound=*/true);
    return var;
  };
  for (const syntax::Parameter& symbol : def.symbols) TRY(declare(symbol));
  TRY(declare_symbols(def.body));

  Header result{std::vector<Var>(def.parameters.size())};
  // Scalars go first, since a tensor's shape may name one that comes after it.
  for (const bool compound : {false, true}) {
    for (std::size_t i = 0; i < def.parameters.size(); ++i) {
      const syntax::Parameter& parameter = def.parameters[i];
      if (parameter.variadic) return unsupported("a `*` parameter", parameter.span);
      if (parameter.default_value != nullptr)
        return unsupported("a default for a function's parameter", parameter.span);
      if (parameter.annotation == nullptr) {
        return error(Code::Type, "the parameter `{}` needs a type", parameter.name)
            .at(at(parameter.span))
            .help("annotate it, as in `A: T.Tensor((n,), T.float32)` or `x: T.int32`");
      }
      if (std::holds_alternative<syntax::Call>(parameter.annotation->form) == compound) {
        result.params[i] = TRY(declare(parameter));
      }
    }
  }
  result.return_type = TRY(type(TRY(evaluate_or_none(def.returns))));
  return result;
}

/// Apache TVM declares the symbols of a header at the start of the body, as `n = T.int32()`.
Result<> Evaluator::declare_symbols(syntax::Block body) {
  for (const syntax::Stmt& statement : body) {
    const auto* bare = std::get_if<syntax::Evaluate>(&statement.form);
    if (bare != nullptr && builtin_called(*bare->value) == "T.func_attr") continue;
    const auto* assign = std::get_if<syntax::Assign>(&statement.form);
    if (assign == nullptr || assign->annotation != nullptr || assign->targets.size() != 1) break;
    const syntax::Exprs names = syntax::items_of(assign->targets[0]);
    const syntax::Exprs values = syntax::items_of(assign->value);
    const auto declares = [&](const syntax::Expr* name, const syntax::Expr* value) {
      const auto* called = std::get_if<syntax::Call>(&value->form);
      return std::holds_alternative<syntax::Name>(name->form) && called != nullptr &&
             called->arguments.empty() && callee_of(*value).is<DType>();
    };
    if (!std::ranges::equal(names, values, declares)) break;
    for (std::size_t i = 0; i < names.size(); ++i) {
      const Text name = std::get<syntax::Name>(names[i]->form).text;
      define(name, TRY(evaluate(*values[i], name)), names[i]->span, /*is_bound=*/true);
    }
    symbol_declarations_.insert(assign);
  }
  return {};
}

Result<> Evaluator::build(const Closure& closure) {
  if (const auto [twin, is_new] = function_spans_.emplace(closure.name(), closure.span); !is_new) {
    return error(Code::Redefinition, "the function `{}` is defined twice", closure.name())
        .at(at(closure.span))
        .at(twin->second == closure.span ? Location() : at(twin->second),
            twin->second == closure.span ? "its factory is called twice" : "also here");
  }
  OpenFunction function{Builder(std::string(closure.name()), *options_.operators),
                        closure.decorator};
  const Override open(function_, &function);
  Builder& out = function.builder;
  out.set_file(options_.file);
  if (closure.decorator.is_private) out.make_private();
  if (closure.decorator.persistent) out.set_attr("tirx.persistent_kernel", true);
  const Nested scope(*this, closure.scope, {});
  const Header declared = TRY(header(*closure.def));
  for (const Var param : declared.params) out.param(param);
  out.set_return_type(declared.return_type);
  function_->return_type = declared.return_type;

  const Override frame(frame_, Frame{Role::Function});
  out.emit(TRY(body(closure.def->body)));
  ended_.clear();
  functions_.push_back(TRY(builder_at(closure.span).finish()));
  return {};
}

}  // namespace flatir::ir::script
