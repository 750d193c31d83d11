#include <flatir/script/builtins/library.h>
#include <flatir/script/evaluate/assign.h>
#include <flatir/script/evaluate/call.h>
#include <flatir/script/evaluate/definitions.h>
#include <flatir/script/evaluate/evaluator.h>
#include <flatir/script/evaluate/expr.h>
#include <flatir/script/imports/importer.h>
#include <flatir/script/tvm/prim_func.h>

#include <algorithm>

namespace flatir::ir::script {
namespace {

/// Warns of each of `operands` that would read `element` only after the store at `span`.
Result<> warn_of_late_reads(Evaluator& script, std::span<const Object> operands, TensorLoad element,
                            Span span) {
  const auto may_be_equal = [](Expr a, Expr b) {
    return !a.as_int() || !b.as_int() || a.as_int() == b.as_int();
  };
  const auto reads_it = [&](TensorLoad read) {
    return read.source().id() == element.source().id() &&
           std::ranges::equal(read.indices(), element.indices(), may_be_equal);
  };
  for (const Object& operand : operands) {
    if (const Sequence* items =
            operand.is<Slice>() ? &operand.as<Slice>()->parts : operand.as<Sequence>()) {
      const Budget::Level level = TRY(script.budget.descend(operand.span));
      TRY(warn_of_late_reads(script, {items->first, items->size}, element, span));
    }
    const bool reads = operand.is<Cell>() ? operand.as<Cell>()->tensor.id() == element.source().id()
                                          : operand.is<Expr>() &&
                                                any_of<TensorLoad>(*operand.as<Expr>(), reads_it);
    if (!reads) continue;
    script.session.warn(
        error(Code::Reassignment, "this is read after the inline call that follows it")
            .at(script.at(operand.span))
            .at(script.at(span), "so it sees this store")
            .help("assign either this value or the call's result to a name first"));
  }
  return {};
}

Result<> store(Evaluator& script, const Object& place, const Object& value, Span span) {
  TRY(script.emitter.emitting("a store", span));
  const Operand element = TRY(script.convert.number(place));
  const Operand stored = TRY(script.convert.number(value));
  const auto load = element.expr() != nullptr ? element.expr()->as<TensorLoad>() : std::nullopt;
  if (!load) return script.convert.mismatch(place, "an element of a tensor");
  for (const auto operands : script.waiting) TRY(warn_of_late_reads(script, operands, *load, span));
  script.builder_at(span);
  Element{* load} = stored;
  return {};
}

/// Binds whatever in `value` a later statement could change.
Result<Object> hold(Evaluator& script, const Object& value, Text name) {
  const Budget::Level level = TRY(script.budget.descend(value.span));
  Object held = value;
  if (const Sequence* listed = value.as<Sequence>()) {
    std::vector<Object> parts;
    for (const Object& item : *listed) parts.push_back(TRY(hold(script, item, name)));
    held.value = script.arena.sequence(parts);
  } else if (value.is_dynamic()) {
    const FileSpan statement = script.builder().file_span();
    const Expr computed = TRY(script.convert.expr(value));
    if (computed.is<Var>() || computed.is<TensorRegion>()) return value;
    script.builder().set_file_span(statement);
    held.value = script.builder().bind(name.empty() ? "value" : name, computed);
  }
  return held;
}

Result<Sequence> unpacked(Evaluator& script, const Object& value, std::size_t count) {
  const auto tuple = value.is<Expr>() ? value.as<Expr>()->type().as<TupleType>() : std::nullopt;
  if (tuple && tuple->fields().size() == count && script.emitter.is_emitting()) {
    const Expr whole = TRY(script.convert.expr(TRY(hold(script, value, "tuple"))));
    std::vector<Object> parts;
    for (std::uint32_t i = 0; i < count; ++i)
      parts.emplace_back(script.builder().tuple_item(whole, i)).span = value.span;
    return script.arena.sequence(parts);
  }
  if (value.is<Sequence>() && items_of(value).size() == count) return *value.as<Sequence>();
  return script.convert.mismatch(value, fmt::format("a tuple of {}", count));
}

/// In Python the new value would outlive the body that assigns it. Here the old one comes back.
void warn_if_hidden(Evaluator& script, Text name, Span span) {
  Scope* owner = &script.scopes.current();
  if (!owner->is_inner_body || owner->names.contains(name) || !span) return;
  bool in_caller = false;
  for (; owner != nullptr && !owner->names.contains(name); owner = owner->parent)
    in_caller = in_caller || owner->is_call;
  if (owner == nullptr || in_caller) return;
  Binding& old = owner->names.at(name);
  // An imported constant may not have been fetched yet.
  if (!script.importer.value_of(old)) return;
  if (!owner->in_function && !old.value.is_literal() && !old.value.is<Sequence>()) return;
  const bool is_number = old.value.is_literal() || old.value.is<Cell>() ||
                         (old.value.is<Expr>() && old.value.as<Expr>()->dtype());
  const DType dtype =
      is_number ? script.convert.expr(old.value).map(&Expr::dtype).value_or(int32) : DType();
  script.session.warn(
      error(Code::Reassignment, "the new value of `{}` ends with this body", name)
          .at(script.at(span))
          .at(script.at(old.defined), "this value is seen again afterwards, and in each iteration")
          .help(is_number ? fmt::format("use another name; or to change it, first declare a "
                                        "mutable scalar, as in `{0}_now: T.{1} = {0}`",
                                        name, to_string(dtype))
                          : "use another name; or keep what changes in a mutable scalar, such as "
                            "an index that picks among tensors"));
}

Result<> assign_name(Evaluator& script, Text name, Span target, const Object& value, bool alias,
                     Span span) {
  if (!script.emitter.is_emitting()) {
    // -D replaces the first assignment to a top-level name.
    const Scope& scope = script.scopes.current();
    const bool replaceable = scope.definitions != nullptr && !scope.names.contains(name);
    script.scopes.define(name, replaceable ? scope.definitions->take(name).value_or(value) : value,
                         target);
    return {};
  }
  const Binding* old = script.scopes.find_local(name).binding;
  if (old != nullptr && old->value.is<Cell>() && !alias)
    return store(script, old->value, value, span);
  const Expr* dynamic = value.as<Expr>();
  const bool is_number =
      value.is_literal() || value.is<Cell>() || (dynamic != nullptr && dynamic->dtype());
  // This is how Apache TVM prints a store to a tensor of one element.
  if (is_number && !alias && tvm::names_one_element(script.emitter, script.scopes, name))
    return store(script, old->value, value, span);

  TRY(check_first_definition(script, name, target));
  if (old != nullptr && old->value.is_tensor() && is_number && old->is_bound) {
    script.session.warn(
        error(Code::Reassignment, "this hides the tensor `{}`, and stores nothing to it", name)
            .at(script.at(target))
            .help(fmt::format("store to an element, as in `{}[0] = ...`, or use another name",
                              name)));
  }

  if (alias) {
    script.scopes.define(name, value, target);
  } else if (is_number && tvm::is_assigned_again(script.emitter, script.scopes.current(), name)) {
    const Expr first = TRY(script.convert.expr(value));
    script.scopes.define(name,
                         Cell{script.builder_at(span).scalar(name, first.dtype(), first).source()},
                         target, true);
  } else if (value.is_literal()) {
    const Expr constant = TRY(script.convert.expr(value));
    script.scopes.define(name, script.builder_at(span).bind(name, constant), target,
                         /*is_bound=*/true);
  } else {
    script.builder_at(span);
    script.scopes.define(name, TRY(hold(script, value, name)), target, value.is_dynamic());
  }
  return {};
}

Result<> assign(Evaluator& script, const syntax::Expr& target, const Object& value, bool alias,
                Span span) {
  if (const Text name = syntax::name_in(target); !name.empty()) {
    return assign_name(script, name, target.span, value, alias, span);
  }
  if (const auto* several = std::get_if<syntax::Sequence>(&target.form)) {
    const Sequence parts = TRY(unpacked(script, value, several->items.size()));
    for (std::size_t i = 0; i < parts.size; ++i)
      TRY(assign(script, *several->items[i], parts[i], alias, span));
    return {};
  }
  const auto* element = std::get_if<syntax::Subscript>(&target.form);
  if (element == nullptr) {
    return error(Code::Syntax, "only a name or an element of a tensor can be assigned to")
        .at(script.at(target.span));
  }
  const Var written = TRY(script.convert.tensor(TRY(evaluate(script, *element->object))));
  const Object index = TRY(evaluate_after(script, {&value, 1}, *element->index));
  Object place = TRY(subscript_tensor(script, written, index, target.span));
  place.span = target.span;
  return store(script, place, value, span);
}

/// A new tensor takes the name that it is assigned to, also in `a, b = f(), g()`.
Result<Object> evaluate_for(Evaluator& script, const syntax::Expr& target,
                            const syntax::Expr& value) {
  const auto* targets = std::get_if<syntax::Sequence>(&target.form);
  const auto* items = std::get_if<syntax::Sequence>(&value.form);
  const auto is_starred = [](const syntax::Expr* item) {
    return std::holds_alternative<syntax::Starred>(item->form);
  };
  if (targets == nullptr || items == nullptr || std::ranges::any_of(items->items, is_starred))
    return evaluate(script, value, syntax::name_in(target));
  std::vector<Object> values;
  for (const syntax::Expr* item : items->items) {
    const std::size_t i = values.size();
    const Text name = i < targets->items.size() ? syntax::name_in(*targets->items[i]) : Text();
    values.push_back(TRY(evaluate_after(script, values, *item, name)));
  }
  Object tuple(script.arena.sequence(values));
  tuple.span = value.span;
  return tuple;
}

Result<> declaration(Evaluator& script, const syntax::Assign& node, Span span) {
  const Text name = syntax::name_in(*node.targets[0]);
  const Span target = node.targets[0]->span;
  if (name.empty() || node.targets.size() > 1) {
    return error(Code::Syntax, "only a single name can have an annotation").at(script.at(target));
  }
  TRY(check_first_definition(script, name, target));
  const Object annotation = TRY(evaluate(script, *node.annotation));
  const Object value = TRY(evaluate_or_none(script, node.value));
  const LetType* let = annotation.as<LetType>();
  const bool binds = let != nullptr || annotation.is_path("T.let");

  std::optional<Type> declared;
  if (!annotation.is_path("T.let"))
    declared = TRY(script.convert.type(let != nullptr ? let->type : annotation));
  if (!binds && declared->prim()) {
    const Var tensor = script.builder_at(target).alloc_local(name, {1}, declared->prim());
    if (node.value != nullptr) TRY(store(script, Cell{tensor}, value, span));
    script.scopes.define(name, Cell{tensor}, target, /*is_bound=*/true);
  } else if (node.value != nullptr) {
    const DType wanted = declared ? declared->prim() : DType();
    const Operand given =
        TRY(wanted ? script.convert.number(value) : script.convert.operand(value));
    const Expr bound = script.builder_at(span).convert(given, wanted);
    const Var var = script.builder_at(target).var(name, declared.value_or(bound.type()));
    script.scopes.define(name, script.builder_at(span).bind(var, bound), target, /*is_bound=*/true);
  } else if (!binds && declared->is<TensorType>()) {
    script.scopes.define(name, script.builder_at(span).alloc(name, declared->to<TensorType>()),
                         target,
                         /*is_bound=*/true);
  } else {
    return error(Code::Syntax, "`{}` needs a value", name).at(script.at(span));
  }
  return {};
}

}  // namespace

Result<> execute_assignment(Evaluator& script, const syntax::Assign& node, Span span) {
  const syntax::Expr& first = *node.targets[0];
  if (node.annotation != nullptr && script.emitter.is_emitting())
    return declaration(script, node, span);
  if (node.value == nullptr || script.symbol_declarations.contains(&node)) return {};

  Object value = TRY(evaluate_for(script, first, *node.value));
  if (tvm::names_one_element(script.emitter, script.scopes, syntax::name_in(first)))
    value = tvm::as_scalar(script.emitter, value);
  const Text builtin = script.emitter.is_emitting() ? builtin_called(script, *node.value) : Text();
  const bool alias = builtin == "T.meta_var" || (!builtin.empty() && value.is<Cell>());
  // In `a, b = b, a` and `a = b = a + 1`, the first store must not change what the second reads.
  const auto* several = std::get_if<syntax::Sequence>(&first.form);
  if (script.emitter.is_emitting() && !alias && several != nullptr) {
    std::vector<Object> held;
    for (const Object& item : TRY(unpacked(script, value, several->items.size()))) {
      const syntax::Expr& target = *several->items[held.size()];
      // A slice is only a name for its elements, until it is stored.
      const bool stores_slice = std::holds_alternative<syntax::Subscript>(target.form) &&
                                item.is<Expr>() && item.as<Expr>()->is<TensorRegion>();
      const Object read =
          stores_slice ? Object(script.builder().expr(TRY(script.convert.number(item)))) : item;
      held.push_back(TRY(hold(script, read, syntax::name_in(target))));
    }
    value = script.arena.sequence(held);
  } else if (script.emitter.is_emitting() && !alias && node.targets.size() > 1) {
    value = TRY(hold(script, value, syntax::name_in(first)));
  }
  for (const syntax::Expr* target : node.targets) TRY(assign(script, *target, value, alias, span));
  return {};
}

Result<> execute_update(Evaluator& script, const syntax::Update& node, Span span) {
  const Object place = TRY(evaluate(script, *node.target));
  TRY(check_repeatable(script, place, node.target->span));
  const Object amount = TRY(evaluate_after(script, {&place, 1}, *node.value));
  Object value = TRY(script.arithmetic.combine(node.op, place, amount, span));
  value.span = span;
  if (std::holds_alternative<syntax::Subscript>(node.target->form))
    return store(script, place, value, span);
  return assign(script, *node.target, value, /*alias=*/false, span);
}

Result<> unpack(Evaluator& script, const syntax::Expr& target, const Object& value) {
  if (const Text name = syntax::name_in(target); !name.empty()) {
    script.scopes.define(name, value, target.span);
    return {};
  }
  const auto* several = std::get_if<syntax::Sequence>(&target.form);
  if (several == nullptr) return error(Code::Syntax, "expected a name").at(script.at(target.span));
  const Sequence parts = TRY(unpacked(script, value, several->items.size()));
  for (std::size_t i = 0; i < parts.size; ++i) TRY(unpack(script, *several->items[i], parts[i]));
  return {};
}

Result<> check_first_definition(Evaluator& script, Text name, Span span) {
  const auto [old, replaceable] = script.scopes.find_local(name);
  if (name == "_") return {};
  // Apache TVM lets a new variable hide the old one.
  if (replaceable || script.emitter.follows_tvm()) {
    warn_if_hidden(script, name, span);
    return {};
  }
  return error(Code::Reassignment, "`{}` is assigned again", name)
      .at(script.at(span))
      .at(script.at(old->defined), "it is defined here")
      .help(old->value.is<Cell>()
                ? "leave out the annotation to store to the scalar"
                : fmt::format("use another name, or declare a mutable scalar: `{}: T.{} = ...`",
                              name,
                              to_string(old->value.is<Expr>() && old->value.as<Expr>()->dtype()
                                            ? old->value.as<Expr>()->dtype()
                                            : int32)));
}

}  // namespace flatir::ir::script
