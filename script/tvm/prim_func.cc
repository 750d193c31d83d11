#include <flatir/script/evaluate/call.h>
#include <flatir/script/evaluate/evaluator.h>
#include <flatir/script/evaluate/expr.h>
#include <flatir/script/tvm/prim_func.h>

#include <algorithm>

namespace flatir::ir::script::tvm {
namespace {

using Counts = std::unordered_map<Text, int>;

void count_names(const syntax::Expr& target, Counts& counts) {
  if (const auto* name = std::get_if<syntax::Name>(&target.form)) ++counts[name->text];
  if (const auto* several = std::get_if<syntax::Sequence>(&target.form)) {
    for (const syntax::Expr* item : several->items) count_names(*item, counts);
  }
}

void count_assignments(syntax::Block block, Counts& counts) {
  syntax::for_each_statement(block, [&](const syntax::Stmt& statement) {
    if (const auto* update = std::get_if<syntax::Update>(&statement.form))
      count_names(*update->target, counts);
    const auto* assign = std::get_if<syntax::Assign>(&statement.form);
    if (assign == nullptr || assign->annotation != nullptr) return;
    for (const syntax::Expr* target : assign->targets) count_names(*target, counts);
  });
}

}  // namespace

Object as_scalar(const Emitter& emitter, const Object& object) {
  if (!object.is_tensor() || !emitter.follows_tvm()) return object;
  const auto tensor = object.as<Expr>()->as<Var>();
  if (!tensor || tensor->nodes().builder != &emitter.open_function()->builder ||
      tensor->tensor_type().static_shape() != std::vector<std::int64_t>{1}) {
    return object;
  }
  Object scalar = Cell{*tensor};
  scalar.span = object.span;
  return scalar;
}

bool names_one_element(const Emitter& emitter, const Scopes& scopes, Text name) {
  const Binding* binding = scopes.find_local(name).binding;
  if (binding == nullptr || !binding->value.is_tensor()) return false;
  const Object scalar = as_scalar(emitter, binding->value);
  return scalar.is<Cell>() && scalar.as<Cell>()->tensor.name() == name;
}

bool is_assigned_again(const Emitter& emitter, Scope& scope, Text name) {
  if (!emitter.follows_tvm()) return false;
  if (!scope.assignments) count_assignments(scope.block, scope.assignments.emplace());
  return (*scope.assignments)[name] > 1;
}

Result<> declare_symbols(Evaluator& script, syntax::Block body) {
  for (const syntax::Stmt& statement : body) {
    const auto* bare = std::get_if<syntax::Evaluate>(&statement.form);
    if (bare != nullptr && builtin_called(script, *bare->value) == "T.func_attr") continue;
    const auto* assign = std::get_if<syntax::Assign>(&statement.form);
    if (assign == nullptr || assign->annotation != nullptr || assign->targets.size() != 1) break;
    if (builtin_called(script, *assign->value) == "T.match_buffer") continue;
    const syntax::Exprs names = syntax::items_of(assign->targets[0]);
    const syntax::Exprs values = syntax::items_of(assign->value);
    const auto declares = [&](const syntax::Expr* name, const syntax::Expr* value) {
      const auto* called = std::get_if<syntax::Call>(&value->form);
      return std::holds_alternative<syntax::Name>(name->form) && called != nullptr &&
             called->arguments.empty() && callee_of(script, *value).is<DType>();
    };
    if (!std::ranges::equal(names, values, declares)) break;
    for (std::size_t i = 0; i < names.size(); ++i) {
      const Text name = std::get<syntax::Name>(names[i]->form).text;
      script.scopes.define(name, TRY(evaluate(script, *values[i], name)), names[i]->span,
                           /*is_bound=*/true);
    }
    script.symbol_declarations.insert(assign);
  }
  return {};
}

Result<std::optional<Var>> matched_tensor(Evaluator& script, syntax::Block body, Text parameter) {
  for (const syntax::Stmt& statement : body) {
    const auto* assign = std::get_if<syntax::Assign>(&statement.form);
    if (assign == nullptr || assign->value == nullptr ||
        builtin_called(script, *assign->value) != "T.match_buffer") {
      continue;
    }
    const auto& arguments = std::get<syntax::Call>(assign->value->form).arguments;
    const Text name = syntax::name_in(*assign->targets[0]);
    if (name.empty() || arguments.empty() || syntax::name_in(*arguments[0].value) != parameter)
      continue;
    Invocation type{.span = assign->value->span};
    for (const auto [keyword, value] : arguments.subspan(1)) {
      const Object given = TRY(evaluate(script, *value));
      type.arguments.push_back({keyword, given});
    }
    const Type declared =
        TRY(script.convert.type(TRY(call_object(script, Path{"T.Tensor"}, type))));
    const Var tensor = script.builder_at(assign->targets[0]->span).var(name, declared);
    script.scopes.define(name, tensor, assign->targets[0]->span, /*is_bound=*/true);
    script.symbol_declarations.insert(assign);
    return tensor;
  }
  return std::nullopt;
}

}  // namespace flatir::ir::script::tvm
