#include <flatir/ir/builtins.h>
#include <flatir/script/builtins/library.h>
#include <flatir/script/evaluate/assign.h>
#include <flatir/script/evaluate/call.h>
#include <flatir/script/evaluate/definitions.h>
#include <flatir/script/evaluate/evaluator.h>
#include <flatir/script/evaluate/expr.h>
#include <flatir/script/imports/importer.h>
#include <flatir/script/tvm/printout.h>
#include <flatir/script/tvm/ptx.h>

#include <algorithm>
#include <unordered_set>

namespace flatir::ir::script {
namespace {

Result<Object> look_up(Evaluator& script, Text name, Span span) {
  if (Binding* binding = script.scopes.find(name)) return script.importer.value_of(*binding);
  if (const std::optional<Span> ended = script.scopes.find_ended(name)) {
    return error(Code::OutOfScope, "`{}` is not in scope here", name)
        .at(script.at(span))
        .at(script.at(*ended), "it is visible only to the end of this body")
        .help(fmt::format("declare a scalar before that body, as in `{}: T.int32 = 0`", name));
  }
  Definitions* const definitions = script.scopes.current().globals->definitions;
  if (const auto defined = definitions != nullptr ? definitions->take(name) : std::nullopt)
    return *defined;
  if (const std::optional<Object> known = predefined(name)) return *known;
  const bool misses_definition = script.session.options.definitions.contains(name);
  return error(Code::UnknownName, "`{}` is not defined", name)
      .at(script.at(span))
      .help(misses_definition ? "-D does not reach imported scripts; pass the value as an argument"
                              : "");
}

Result<Object> attribute(Evaluator& script, const Object& object, Text name, Span span) {
  if (object.is_path("pieces") || object.is_path("flatir.pieces"))
    return script.importer.builtin(script.arena.text(std::string("flatir.pieces.").append(name)));
  if (const Path* path = object.as<Path>()) {
    return resolve(script.arena.text(std::string(path->name).append(".").append(name)));
  }
  if (const Imported* imported = object.as<Imported>())
    return script.importer.attribute(*imported, name);
  if (const Members* members = object.as<Members>()) {
    const auto found = members->scope->names.find(name);
    if (found != members->scope->names.end()) return script.importer.value_of(found->second);
  }
  // A dict serves as a record too.
  if (const Mapping* fields = object.as<Mapping>();
      fields != nullptr && fields->find(name) != nullptr)
    return *fields->find(name);
  if (object.is<Type>() && name == "ty") return object;
  if (object.is<DType>() && name == "bits") return Object(Wide{object.as<DType>()->bits()});

  Text receiver = object.is<Pool>() ? "Pool." : object.is_dynamic() ? "Expr." : "";
  if (object.is_tensor() || object.is<Cell>()) {
    const Var var = TRY(script.convert.tensor(object));
    if (name == "data") return Object(TRY(tvm::data_of(script, var, span)));
    if (name == "buffer" || name == "source") return Object(var);
    if (name == "dtype") return Object(var.tensor_type().dtype());
    if (name == "shape") {
      std::vector<Object> extents;
      for (const Expr extent : var.tensor_type().shape()) {
        const std::optional<std::int64_t> known = extent.as_int();
        extents.emplace_back(known ? Object(Wide{*known}) : Object(extent)).span = span;
      }
      return Object(script.arena.sequence(extents));
    }
    if (name != "astype") receiver = "Tensor.";
  } else if (object.is<Expr>() && name == "dtype" && object.as<Expr>()->dtype()) {
    return Object(object.as<Expr>()->dtype());
  }
  const Builtin* method =
      receiver.empty() ? nullptr : find_builtin(std::string(receiver).append(name));
  if (method != nullptr) return Object(Method{method, script.arena.keep_one(object)});
  return error(Code::UnknownName, "{} has no attribute `{}`", describe(object), name)
      .at(script.at(span));
}

Result<Object> subscript_sequence(Evaluator& script, Sequence sequence, const Object& index) {
  const auto size = static_cast<std::int64_t>(sequence.size);
  const auto position = [&](const Object& given) -> Result<std::int64_t> {
    const std::int64_t value = TRY(script.convert.integer(given));
    return value < 0 ? value + size : value;
  };
  if (const Slice* slice = index.as<Slice>()) {
    const Sequence parts = slice->parts;
    if (!parts[2].is<None>())
      return script.session.unsupported("a stepped slice of a tuple", index.span);
    const auto begin =
        std::clamp<std::int64_t>(parts[0].is<None>() ? 0 : TRY(position(parts[0])), 0, size);
    const auto end = std::clamp(parts[1].is<None>() ? size : TRY(position(parts[1])), begin, size);
    return Object(Sequence{sequence.first + begin, static_cast<std::size_t>(end - begin)});
  }
  const std::int64_t item = TRY(position(index));
  if (0 <= item && item < size) return sequence[item];
  return error(Code::NotFound, "a tuple of {} has no such item", size)
      .at(script.at(index.span), describe(index));
}

Result<Object> subscript(Evaluator& script, const Object& object, const Object& index, Span span) {
  if (object.is_tensor() || object.is<Cell>()) {
    return subscript_tensor(script, TRY(script.convert.tensor(object)), index, span);
  }
  if (const Sequence* listed = object.as<Sequence>())
    return subscript_sequence(script, *listed, index);
  if (const Mapping* entries = object.as<Mapping>()) {
    if (const Object* value = entries->find(TRY(script.convert.string(index)))) return *value;
    return error(Code::NotFound, "the dict has no such key")
        .at(script.at(index.span), describe(index));
  }
  if (object.is<Expr>() && object.as<Expr>()->type().is<TupleType>()) {
    const Expr tuple = TRY(script.convert.expr(object));
    const std::int64_t item = TRY(script.convert.integer(index));
    return Object(
        script.builder_at(span).tuple_item(tuple, fits(item, uint32) ? item : UINT32_MAX));
  }
  if (const DType* element = object.as<DType>()) {
    const Operands shape = TRY(script.convert.operands(index));
    return Object(
        script.builder_at(span).tensor_type(shape, *element, {.scope = MemoryScope::Local}));
  }
  if (object.is_path("T.ptx"))
    return Object(tvm::ptx_path(script, TRY(script.convert.string(index))));
  if (object.is_path("T.let")) return Object(LetType{TRY(script.convert.type(index))});
  if (object.is_path("T.S") || object.is_path("T.R")) {
    script.builder_at(span);
    return subscript_layout(script, index, object.is_path("T.R"));
  }
  return script.convert.mismatch(object, "something to index");
}

Result<Object> chain(Evaluator& script, const syntax::Chain& node) {
  const syntax::Precedence level = precedence(node.links[0].op);
  const bool compares = level == syntax::Precedence::Comparison;
  const BinaryOp connective = level == syntax::Precedence::Or ? BinaryOp::Or : BinaryOp::And;
  Object left = TRY(evaluate(script, *node.first));
  Object result = left;
  for (const syntax::Link& link : node.links) {
    const Span span = syntax::join(node.first->span, link.operand->span);
    // `a < b < c` is `a < b and b < c`.
    if (level > syntax::Precedence::Comparison || (compares && &link == node.links.data())) {
      left = TRY(evaluate_after(script, {&result, 1}, *link.operand));
      result = TRY(script.arithmetic.combine(link.op, result, left, span));
    } else {
      if (!result.is_dynamic() && TRY(script.convert.truth(result)) == (connective == BinaryOp::Or))
        break;
      Object next = TRY(result.is_dynamic() ? evaluate_lazily(script, *link.operand)
                                            : evaluate(script, *link.operand));
      if (compares) {
        const Object previous = std::exchange(left, next);
        TRY(check_repeatable(script, previous, previous.span));
        next = TRY(script.arithmetic.combine(link.op, previous, left, span));
      }
      result = result.is_dynamic() ? TRY(script.arithmetic.connect(connective, result, next, span))
                                   : next;
    }
    result.span = span;
    if (script.builder().failure()) return *script.builder().failure();
  }
  return result;
}

Result<Object> conditional(Evaluator& script, const syntax::Conditional& node, Span span) {
  const Object test = TRY(evaluate(script, *node.condition));
  if (!test.is_dynamic())
    return evaluate(script, TRY(script.convert.truth(test)) ? *node.then_value : *node.else_value);
  Operands args{TRY(script.convert.condition(test))};
  for (const syntax::Expr* arm : {node.then_value, node.else_value}) {
    args.push_back(TRY(script.convert.number(TRY(evaluate_lazily(script, *arm)))));
  }
  return Object(script.builder_at(span).call(op::kIfThenElse, args));
}

Result<Object> comprehension(Evaluator& script, const syntax::Comprehension& node) {
  std::vector<Object> values;
  for (const Object& item : TRY(script.convert.iterate(TRY(evaluate(script, *node.items))))) {
    const Scopes::Nested scope = script.open_scope(script.scopes.current());
    TRY(unpack(script, *node.target, item));
    if (node.condition != nullptr) {
      const Object condition = TRY(evaluate(script, *node.condition));
      if (!TRY(script.convert.truth(condition))) continue;
    }
    values.push_back(TRY(evaluate_after(script, values, *node.element)));
  }
  return Object(script.arena.sequence(values));
}

Result<Object> dict_display(Evaluator& script, const syntax::Dict& node) {
  std::vector<Entry> entries;
  std::vector<Object> values;
  std::unordered_set<Text> seen;
  for (const auto [key, value] : node.entries) {
    const Object named = TRY(evaluate(script, *key));
    // Only `T.Let` takes a variable as a key.
    if (named.is<Expr>() && named.as<Expr>()->is<Var>() && node.entries.size() == 1) {
      const Object bound = TRY(evaluate(script, *value));
      return Object(script.arena.sequence(std::array{named, bound}));
    }
    const Text name = TRY(script.convert.string(named));
    if (!seen.insert(name).second) {
      return error(Code::Redefinition, "the key \"{}\" is repeated", name).at(script.at(key->span));
    }
    values.push_back(TRY(evaluate_after(script, values, *value)));
    entries.push_back({name, values.back()});
  }
  return Object(script.arena.mapping(entries));
}

}  // namespace

Result<Object> evaluate(Evaluator& script, const syntax::Expr& node, Text name_hint) {
  using Evaluated = Result<Object>;
  const Span span = node.span;
  const Budget::Level level = TRY(script.budget.descend(span));
  Evaluated result = match(
      node.form, [&](syntax::Name name) { return look_up(script, name.text, span); },
      [](syntax::None) -> Evaluated { return Object(); },
      [](syntax::Ellipsis) -> Evaluated { return Object(); },
      [](syntax::Boolean literal) -> Evaluated { return Object(literal.value); },
      [](syntax::Integer literal) -> Evaluated { return Object(Wide{literal.value}); },
      [](syntax::Float literal) -> Evaluated { return Object(literal.value); },
      [](syntax::String literal) -> Evaluated { return Object(literal.value); },
      [&](syntax::Attribute access) -> Evaluated {
        return attribute(script, TRY(evaluate(script, *access.object)), access.name, span);
      },
      [&](const syntax::Call& called) { return evaluate_call(script, called, span, name_hint); },
      [&](syntax::Subscript access) -> Evaluated {
        const Object object = TRY(evaluate(script, *access.object));
        return subscript(script, object, TRY(evaluate(script, *access.index)), span);
      },
      [&](syntax::Slice slice) -> Evaluated {
        std::array<Object, 3> parts;
        for (std::size_t i = 0; const syntax::Expr* part : {slice.lower, slice.upper, slice.step}) {
          if (part != nullptr) parts[i] = TRY(evaluate_after(script, parts, *part));
          ++i;
        }
        return Object(Slice{script.arena.sequence(parts)});
      },
      [&](syntax::Unary applied) -> Evaluated {
        return script.arithmetic.unary(applied.op, TRY(evaluate(script, *applied.operand)), span);
      },
      [&](const syntax::Chain& links) { return chain(script, links); },
      [&](const syntax::Conditional& choice) { return conditional(script, choice, span); },
      [&](syntax::Sequence listed) -> Evaluated {
        std::vector<Object> values;
        for (const syntax::Expr* item : listed.items) TRY(evaluate_into(script, *item, values));
        return Object(script.arena.sequence(values));
      },
      [&](syntax::Starred) -> Evaluated {
        return script.session.unsupported("`*` outside a tuple or a call", span);
      },
      [&](const syntax::Comprehension& generated) { return comprehension(script, generated); },
      [&](const syntax::Dict& display) { return dict_display(script, display); },
      [&](syntax::Lambda lambda) -> Evaluated {
        return Object(TRY(close_over(script, *lambda.def, span, {})));
      },
      [&](syntax::Unsupported other) -> Evaluated {
        return script.session.unsupported(other.construct, span);
      });
  if (result) result->span = span;
  return result;
}

Result<Object> evaluate_or_none(Evaluator& script, const syntax::Expr* node) {
  return node != nullptr ? evaluate(script, *node) : Object();
}

Result<Object> evaluate_after(Evaluator& script, std::span<const Object> earlier,
                              const syntax::Expr& node, Text name_hint) {
  script.waiting.push_back(earlier);
  Result<Object> value = evaluate(script, node, name_hint);
  script.waiting.pop_back();
  return value;
}

Result<Object> evaluate_lazily(Evaluator& script, const syntax::Expr& node) {
  script.builder().open_body();
  const Object value = TRY(evaluate(script, node));
  if (script.builder().close_body().seq().empty()) return value;
  return error(Code::Misplaced, "this expands to statements, which cannot be run from here")
      .at(script.at(node.span), "evaluated conditionally or repeatedly")
      .help("assign its result to a name first");
}

Result<> evaluate_into(Evaluator& script, const syntax::Expr& node, std::vector<Object>& out) {
  if (const auto* starred = std::get_if<syntax::Starred>(&node.form)) {
    const Sequence spread =
        TRY(script.convert.iterate(TRY(evaluate_after(script, out, *starred->items))));
    out.insert(out.end(), spread.begin(), spread.end());
    return script.budget.charge(spread.size, node.span);
  }
  out.push_back(TRY(evaluate_after(script, out, node)));
  return {};
}

Result<> check_repeatable(Evaluator& script, const Object& operand, Span span) {
  const auto has_effects = [&](Call call) {
    const Operator* row = script.builder().operators().find(call.op_name());
    return row == nullptr || row->effect != Effect::Pure;
  };
  if (!operand.is<Expr>() || !any_of<Call>(*operand.as<Expr>(), has_effects)) return {};
  return error(Code::Unsupported, "the call in here would be made twice")
      .at(script.at(span))
      .help("assign its result to a name first");
}

}  // namespace flatir::ir::script
