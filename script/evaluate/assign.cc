// What `=` means: a binding, a store to a scalar or a tensor, or only a name for something.

#include <flatir/script/evaluate/evaluator.h>

namespace flatir::ir::script {
namespace {

using Counts = std::unordered_map<Text, int>;

void count_names(const syntax::Expr& target, Counts& counts) {
  if (const auto* name = std::get_if<syntax::Name>(&target.form)) ++counts[name->text];
  if (const auto* several = std::get_if<syntax::Sequence>(&target.form)) {
    for (const syntax::Expr* item : several->items) count_names(*item, counts);
  }
}

void count_assignments(syntax::Block block, Counts& counts) {
  for (const syntax::Stmt& statement : block) {
    match(
        statement.form,
        [&](const syntax::Assign& assign) {
          if (assign.annotation != nullptr) return;
          for (const syntax::Expr* target : assign.targets) count_names(*target, counts);
        },
        [&](const syntax::Update& update) { count_names(*update.target, counts); },
        [&](const syntax::If& choice) {
          count_assignments(choice.then_block, counts);
          count_assignments(choice.else_block, counts);
        },
        [&](const syntax::Def* def) { count_assignments(def->body, counts); },
        [&](const auto& other) {
          if constexpr (requires { other.body; }) count_assignments(other.body, counts);
        });
  }
}

Text name_in(const syntax::Expr& target) {
  const auto* name = std::get_if<syntax::Name>(&target.form);
  return name != nullptr ? name->text : Text();
}

/// The innermost binding of a name in the open function, and whether `from` can simply replace it.
struct Existing {
  const Binding* binding = nullptr;
  bool replaceable = true;
};

Existing existing(const Scope* from, Text name) {
  bool in_caller = false;
  for (const Scope* scope = from; scope->in_function; scope = scope->parent) {
    if (const auto found = scope->names.find(name); found != scope->names.end()) {
      // An alias of an enclosing body would keep its old meaning once this body ends.
      return {&found->second, !found->second.is_bound && (scope == from || in_caller)};
    }
    in_caller = in_caller || scope->is_call;
  }
  return {};
}

}  // namespace

Result<> Evaluator::assignment(const syntax::Assign& node, Span span) {
  const syntax::Expr& first = *node.targets[0];
  if (node.annotation != nullptr && is_emitting()) return declaration(node, span);
  if (node.value == nullptr || symbol_declarations_.contains(&node)) return {};

  Object value = TRY(evaluate(*node.value, name_in(first)));
  if (names_one_element(name_in(first))) value = as_scalar(value);
  const Text builtin = is_emitting() ? builtin_called(*node.value) : Text();
  const bool alias = builtin == "T.meta_var" || (!builtin.empty() && value.is<Cell>());
  // In `a, b = b, a` and `a = b = a + 1`, the first store must not change what the second reads.
  const auto* several = std::get_if<syntax::Sequence>(&first.form);
  if (is_emitting() && !alias && several != nullptr) {
    std::vector<Object> held;
    for (const Object& item : TRY(unpacked(value, several->items.size()))) {
      const syntax::Expr& target = *several->items[held.size()];
      // A slice is only a name for its elements, until it is stored.
      const bool stores_slice = std::holds_alternative<syntax::Subscript>(target.form) &&
                                item.is<Expr>() && item.as<Expr>()->is<TensorRegion>();
      const Object read = stores_slice ? Object(builder().expr(TRY(number(item)))) : item;
      held.push_back(TRY(hold(read, name_in(target))));
    }
    value = sequence(held);
  } else if (is_emitting() && !alias && node.targets.size() > 1) {
    value = TRY(hold(value, name_in(first)));
  }
  for (const syntax::Expr* target : node.targets) TRY(assign(*target, value, alias, span));
  return {};
}

Result<> Evaluator::declaration(const syntax::Assign& node, Span span) {
  const Text name = name_in(*node.targets[0]);
  const Span target = node.targets[0]->span;
  if (name.empty() || node.targets.size() > 1) {
    return error(Code::Syntax, "only a single name can have an annotation").at(at(target));
  }
  TRY(check_first_definition(name, target));
  const Object annotation = TRY(evaluate(*node.annotation));
  const Object value = TRY(evaluate_or_none(node.value));
  const LetType* let = annotation.as<LetType>();
  const bool binds = let != nullptr || annotation.is_path("T.let");

  std::optional<Type> declared;
  if (!annotation.is_path("T.let")) declared = TRY(type(let != nullptr ? let->type : annotation));
  if (!binds && declared->prim()) {
    const Var tensor = builder_at(target).alloc_local(name, {1}, declared->prim());
    if (node.value != nullptr) TRY(store(Cell{tensor}, value, span));
    define(name, Cell{tensor}, target, /*is_bound=*/true);
  } else if (node.value != nullptr) {
    const DType wanted = declared ? declared->prim() : DType();
    const Operand given = TRY(wanted ? number(value) : operand(value));
    const Expr bound = builder_at(span).convert(given, wanted);
    const Var var = builder_at(target).var(name, declared.value_or(bound.type()));
    define(name, builder_at(span).bind(var, bound), target, /*is_bound=*/true);
  } else if (!binds && declared->is<TensorType>()) {
    define(name, builder_at(span).alloc(name, declared->to<TensorType>()), target,
           /*is_bound=*/true);
  } else {
    return error(Code::Syntax, "`{}` needs a value", name).at(at(span));
  }
  return {};
}

Result<> Evaluator::check_repeatable(const Object& operand, Span span) {
  const auto has_effects = [&](Call call) {
    const Operator* row = builder().operators().find(call.op_name());
    return row == nullptr || row->effect != Effect::Pure;
  };
  if (!operand.is<Expr>() || !any_of<Call>(*operand.as<Expr>(), has_effects)) return {};
  return error(Code::Unsupported, "the call in here would be made twice")
      .at(at(span))
      .help("assign its result to a name first");
}

Result<> Evaluator::update(const syntax::Update& node, Span span) {
  const Object place = TRY(evaluate(*node.target));
  TRY(check_repeatable(place, node.target->span));
  const Object amount = TRY(evaluate_after({&place, 1}, *node.value));
  Object value = TRY(combine(node.op, place, amount, span));
  value.span = span;
  if (std::holds_alternative<syntax::Subscript>(node.target->form))
    return store(place, value, span);
  return assign(*node.target, value, /*alias=*/false, span);
}

Result<> Evaluator::assign(const syntax::Expr& target, const Object& value, bool alias, Span span) {
  if (const Text name = name_in(target); !name.empty()) {
    return assign_name(name, target.span, value, alias, span);
  }
  if (const auto* several = std::get_if<syntax::Sequence>(&target.form)) {
    const Sequence parts = TRY(unpacked(value, several->items.size()));
    for (std::size_t i = 0; i < parts.size; ++i)
      TRY(assign(*several->items[i], parts[i], alias, span));
    return {};
  }
  const auto* element = std::get_if<syntax::Subscript>(&target.form);
  if (element == nullptr) {
    return error(Code::Syntax, "only a name or an element of a tensor can be assigned to")
        .at(at(target.span));
  }
  const Var written = TRY(tensor(TRY(evaluate(*element->object))));
  const Object index = TRY(evaluate_after({&value, 1}, *element->index));
  Object place = TRY(subscript_tensor(*this, written, index, target.span));
  place.span = target.span;
  return store(place, value, span);
}

Result<> Evaluator::assign_name(Text name, Span target, const Object& value, bool alias,
                                Span span) {
  if (!is_emitting()) {
    const bool is_top_level = scope_->parent == nullptr && !scope_->names.contains(name);
    define(name, is_top_level ? take_definition(name).value_or(value) : value, target);
    return {};
  }
  const Binding* old = existing(scope_, name).binding;
  if (old != nullptr && old->value.is<Cell>() && !alias) return store(old->value, value, span);
  const Expr* dynamic = value.as<Expr>();
  const bool is_number =
      value.is_literal() || value.is<Cell>() || (dynamic != nullptr && dynamic->dtype());
  // This is how Apache TVM prints a store to a tensor of one element.
  if (is_number && !alias && names_one_element(name)) return store(old->value, value, span);

  TRY(check_first_definition(name, target));
  if (old != nullptr && old->value.is_tensor() && is_number && old->is_bound) {
    warn(error(Code::Reassignment, "this hides the tensor `{}`, and stores nothing to it", name)
             .at(at(target))
             .help(fmt::format("store to an element, as in `{}[0] = ...`, or use another name",
                               name)));
  }

  if (alias) {
    define(name, value, target);
  } else if (is_number && is_assigned_again(name)) {
    const Expr first = TRY(expr(value));
    define(name, Cell{builder_at(span).scalar(name, first.dtype(), first).source()}, target, true);
  } else if (value.is_literal()) {
    const Expr constant = TRY(expr(value));
    define(name, builder_at(span).bind(name, constant), target, /*is_bound=*/true);
  } else {
    builder_at(span);
    define(name, TRY(hold(value, name)), target, value.is_dynamic());
  }
  return {};
}

Result<> Evaluator::store(const Object& place, const Object& value, Span span) {
  TRY(emitting("a store", span));
  const Operand element = TRY(number(place));
  const Operand stored = TRY(number(value));
  const auto load = element.expr() != nullptr ? element.expr()->as<TensorLoad>() : std::nullopt;
  if (!load) return mismatch(place, "an element of a tensor");
  for (const auto operands : waiting_) TRY(warn_of_late_reads(operands, *load, span));
  builder_at(span);
  Element{* load} = stored;
  return {};
}

Result<> Evaluator::warn_of_late_reads(std::span<const Object> operands, TensorLoad element,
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
      const Override deeper(depth_, depth_ + 1);
      TRY(descend(operand.span));
      TRY(warn_of_late_reads({items->first, items->size}, element, span));
    }
    const bool reads = operand.is<Cell>() ? operand.as<Cell>()->tensor.id() == element.source().id()
                                          : operand.is<Expr>() &&
                                                any_of<TensorLoad>(*operand.as<Expr>(), reads_it);
    if (!reads) continue;
    warn(error(Code::Reassignment, "this is read after the inline call that follows it")
             .at(at(operand.span))
             .at(at(span), "so it sees this store")
             .help("assign either this value or the call's result to a name first"));
  }
  return {};
}

Result<Object> Evaluator::hold(const Object& value, Text name) {
  const Override deeper(depth_, depth_ + 1);
  TRY(descend(value.span));
  Object held = value;
  if (const Sequence* listed = value.as<Sequence>()) {
    std::vector<Object> parts;
    for (const Object& item : *listed) parts.push_back(TRY(hold(item, name)));
    held.value = sequence(parts);
  } else if (value.is_dynamic()) {
    const Span statement = builder().span();
    const Expr computed = TRY(expr(value));
    if (computed.is<Var>() || computed.is<TensorRegion>()) return value;
    held.value = builder_at(statement).bind(name.empty() ? "value" : name, computed);
  }
  return held;
}

Result<> Evaluator::unpack(const syntax::Expr& target, const Object& value) {
  if (const Text name = name_in(target); !name.empty()) {
    define(name, value, target.span);
    return {};
  }
  const auto* several = std::get_if<syntax::Sequence>(&target.form);
  if (several == nullptr) return error(Code::Syntax, "expected a name").at(at(target.span));
  const Sequence parts = TRY(unpacked(value, several->items.size()));
  for (std::size_t i = 0; i < parts.size; ++i) TRY(unpack(*several->items[i], parts[i]));
  return {};
}

Result<Sequence> Evaluator::unpacked(const Object& value, std::size_t count) {
  const auto tuple = value.is<Expr>() ? value.as<Expr>()->type().as<TupleType>() : std::nullopt;
  if (tuple && tuple->fields().size() == count && is_emitting()) {
    const Expr whole = TRY(expr(TRY(hold(value, "tuple"))));
    std::vector<Object> parts;
    for (std::uint32_t i = 0; i < count; ++i)
      parts.emplace_back(builder().tuple_item(whole, i)).span = value.span;
    return sequence(parts);
  }
  if (value.is<Sequence>() && items(value).size() == count) return *value.as<Sequence>();
  return mismatch(value, fmt::format("a tuple of {}", count));
}

Result<> Evaluator::check_first_definition(Text name, Span span) {
  const auto [old, replaceable] = existing(scope_, name);
  if (name == "_") return {};
  // Apache TVM lets a new variable hide the old one.
  if (replaceable || follows_tvm()) {
    warn_if_hidden(name, span);
    return {};
  }
  return error(Code::Reassignment, "`{}` is assigned again", name)
      .at(at(span))
      .at(at(old->defined), "it is defined here")
      .help(old->value.is<Cell>()
                ? "leave out the annotation to store to the scalar"
                : fmt::format("use another name, or declare a mutable scalar: `{}: T.{} = ...`",
                              name,
                              to_string(old->value.is<Expr>() && old->value.as<Expr>()->dtype()
                                            ? old->value.as<Expr>()->dtype()
                                            : int32)));
}

/// In Python the new value would outlive the body that assigns it. Here the old one comes back.
void Evaluator::warn_if_hidden(Text name, Span span) {
  if (!scope_->is_inner_body || scope_->names.contains(name) || !span) return;
  const Scope* owner = scope_;
  bool in_caller = false;
  for (; owner != nullptr && !owner->names.contains(name); owner = owner->parent)
    in_caller = in_caller || owner->is_call;
  if (owner == nullptr || in_caller) return;
  const Binding& old = owner->names.at(name);
  if (!owner->in_function && !old.value.is_literal() && !old.value.is<Sequence>()) return;
  const bool is_number = old.value.is_literal() || old.value.is<Cell>() ||
                         (old.value.is<Expr>() && old.value.as<Expr>()->dtype());
  const DType dtype = is_number ? expr(old.value).map(&Expr::dtype).value_or(int32) : DType();
  warn(error(Code::Reassignment, "the new value of `{}` ends with this body", name)
           .at(at(span))
           .at(at(old.defined), "this value is seen again afterwards, and in each iteration")
           .help(is_number ? fmt::format("use another name; or to change it, first declare a "
                                         "mutable scalar, as in `{0}_now: T.{1} = {0}`",
                                         name, to_string(dtype))
                           : "use another name; or keep what changes in a mutable scalar, such as "
                             "an index that picks among tensors"));
}

bool Evaluator::names_one_element(Text name) const {
  const Binding* binding = existing(scope_, name).binding;
  if (binding == nullptr || !binding->value.is_tensor()) return false;
  const Object scalar = as_scalar(binding->value);
  return scalar.is<Cell>() && scalar.as<Cell>()->tensor.name() == name;
}

bool Evaluator::is_assigned_again(Text name) {
  if (!follows_tvm()) return false;
  if (!scope_->assignments) count_assignments(scope_->block, scope_->assignments.emplace());
  return (*scope_->assignments)[name] > 1;
}

}  // namespace flatir::ir::script
