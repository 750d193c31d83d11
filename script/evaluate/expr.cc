#include <flatir/ir/builtins.h>
#include <flatir/script/evaluate/evaluator.h>

#include <algorithm>
#include <unordered_set>

namespace flatir::ir::script {

Result<Object> Evaluator::evaluate(const syntax::Expr& node, Text name_hint) {
  using Evaluated = Result<Object>;
  const Span span = node.span;
  const Override deeper(depth_, depth_ + 1);
  TRY(descend(span));
  Evaluated result = match(
      node.form, [&](syntax::Name name) { return look_up(name.text, span); },
      [](syntax::None) -> Evaluated { return Object(); },
      [](syntax::Ellipsis) -> Evaluated { return Object(); },
      [](syntax::Boolean literal) -> Evaluated { return Object(literal.value); },
      [](syntax::Integer literal) -> Evaluated { return Object(Wide{literal.value}); },
      [](syntax::Float literal) -> Evaluated { return Object(literal.value); },
      [](syntax::String literal) -> Evaluated { return Object(literal.value); },
      [&](syntax::Attribute access) -> Evaluated {
        return attribute(TRY(evaluate(*access.object)), access.name, span);
      },
      [&](const syntax::Call& called) { return call(called, span, name_hint); },
      [&](syntax::Subscript access) -> Evaluated {
        const Object object = TRY(evaluate(*access.object));
        return subscript(object, TRY(evaluate(*access.index)), span);
      },
      [&](syntax::Slice slice) -> Evaluated {
        std::array<Object, 3> parts;
        for (std::size_t i = 0; const syntax::Expr* part : {slice.lower, slice.upper, slice.step}) {
          if (part != nullptr) parts[i] = TRY(evaluate_after(parts, *part));
          ++i;
        }
        return Object(Slice{sequence(parts)});
      },
      [&](syntax::Unary applied) -> Evaluated {
        return unary(applied.op, TRY(evaluate(*applied.operand)), span);
      },
      [&](const syntax::Chain& links) { return chain(links); },
      [&](const syntax::Conditional& choice) { return conditional(choice, span); },
      [&](syntax::Sequence listed) -> Evaluated {
        std::vector<Object> values;
        for (const syntax::Expr* item : listed.items) TRY(append(*item, values));
        return Object(sequence(values));
      },
      [&](syntax::Starred) -> Evaluated {
        return unsupported("`*` outside a tuple or a call", span);
      },
      [&](const syntax::Comprehension& generated) { return comprehension(generated); },
      [&](const syntax::Dict& display) { return dict_display(display); },
      [&](syntax::Lambda lambda) -> Evaluated {
        return Object(TRY(close_over(*lambda.def, span, {})));
      },
      [&](syntax::Unsupported other) -> Evaluated { return unsupported(other.construct, span); });
  if (result) result->span = span;
  return result;
}

Result<Object> Evaluator::evaluate_or_none(const syntax::Expr* node) {
  return node != nullptr ? evaluate(*node) : Object();
}

Result<Object> Evaluator::evaluate_after(std::span<const Object> earlier,
                                         const syntax::Expr& node) {
  waiting_.push_back(earlier);
  Result<Object> value = evaluate(node);
  waiting_.pop_back();
  return value;
}

Result<Object> Evaluator::evaluate_lazily(const syntax::Expr& node) {
  builder().open_body();
  const Object value = TRY(evaluate(node));
  if (builder().close_body().seq().empty()) return value;
  return error(Code::Misplaced, "this expands to statements, which cannot be run from here")
      .at(at(node.span), "evaluated conditionally or repeatedly")
      .help("assign its result to a name first");
}

Result<> Evaluator::append(const syntax::Expr& node, std::vector<Object>& out) {
  if (const auto* starred = std::get_if<syntax::Starred>(&node.form)) {
    const Sequence spread = TRY(iterate(TRY(evaluate_after(out, *starred->items))));
    out.insert(out.end(), spread.begin(), spread.end());
    return charge(spread.size, node.span);
  }
  out.push_back(TRY(evaluate_after(out, node)));
  return {};
}

Result<Object> Evaluator::attribute(const Object& object, Text name, Span span) {
  if (const Path* path = object.as<Path>()) {
    return resolve(text(std::string(path->name).append(".").append(name)));
  }
  if (const Members* members = object.as<Members>()) {
    const auto found = members->scope->names.find(name);
    if (found != members->scope->names.end()) return found->second.value;
  }
  // A dict serves as a record too.
  if (const Mapping* fields = object.as<Mapping>();
      fields != nullptr && fields->find(name) != nullptr)
    return *fields->find(name);
  if (object.is<Type>() && name == "ty") return object;
  if (object.is<DType>() && name == "bits") return Object(Wide{object.as<DType>()->bits()});

  Text receiver = object.is<Pool>() ? "Pool." : object.is_dynamic() ? "Expr." : "";
  if (object.is_tensor() || object.is<Cell>()) {
    const Var var = TRY(tensor(object));
    if (name == "data") return Object(builder_at(span).data(var));
    if (name == "buffer") return Object(var);
    if (name == "dtype") return Object(var.tensor_type().dtype());
    if (name == "shape") {
      std::vector<Object> extents;
      for (const Expr extent : var.tensor_type().shape()) {
        const std::optional<std::int64_t> known = extent.as_int();
        extents.emplace_back(known ? Object(Wide{*known}) : Object(extent)).span = span;
      }
      return Object(sequence(extents));
    }
    if (name != "astype") receiver = "Tensor.";
  } else if (object.is<Expr>() && name == "dtype" && object.as<Expr>()->dtype()) {
    return Object(object.as<Expr>()->dtype());
  }
  const Builtin* method =
      receiver.empty() ? nullptr : find_builtin(std::string(receiver).append(name));
  if (method != nullptr) return Object(Method{method, keep_one(object)});
  return error(Code::UnknownName, "{} has no attribute `{}`", describe(object), name).at(at(span));
}

Result<Object> Evaluator::subscript(const Object& object, const Object& index, Span span) {
  if (object.is_tensor() || object.is<Cell>()) {
    return subscript_tensor(*this, TRY(tensor(object)), index, span);
  }
  if (const Sequence* listed = object.as<Sequence>()) return subscript_sequence(*listed, index);
  if (const Mapping* entries = object.as<Mapping>()) {
    if (const Object* value = entries->find(TRY(string(index)))) return *value;
    return error(Code::NotFound, "the dict has no such key").at(at(index.span), describe(index));
  }
  if (object.is<Expr>() && object.as<Expr>()->type().is<TupleType>()) {
    const Expr tuple = TRY(expr(object));
    const std::int64_t item = TRY(integer(index));
    return Object(builder_at(span).tuple_item(tuple, fits(item, uint32) ? item : UINT32_MAX));
  }
  if (const DType* element = object.as<DType>()) {
    const Operands shape = TRY(operands(index));
    return Object(builder_at(span).tensor_type(shape, *element, {.scope = MemoryScope::Local}));
  }
  if (object.is_path("T.let")) return Object(LetType{TRY(type(index))});
  if (object.is_path("T.S") || object.is_path("T.R")) {
    builder_at(span);
    return subscript_layout(*this, index, object.is_path("T.R"));
  }
  return mismatch(object, "something to index");
}

Result<Object> Evaluator::subscript_sequence(Sequence sequence, const Object& index) {
  const auto size = static_cast<std::int64_t>(sequence.size);
  const auto position = [&](const Object& given) -> Result<std::int64_t> {
    const std::int64_t value = TRY(integer(given));
    return value < 0 ? value + size : value;
  };
  if (const Slice* slice = index.as<Slice>()) {
    const Sequence parts = slice->parts;
    if (!parts[2].is<None>()) return unsupported("a stepped slice of a tuple", index.span);
    const auto begin =
        std::clamp<std::int64_t>(parts[0].is<None>() ? 0 : TRY(position(parts[0])), 0, size);
    const auto end = std::clamp(parts[1].is<None>() ? size : TRY(position(parts[1])), begin, size);
    return Object(Sequence{sequence.first + begin, static_cast<std::size_t>(end - begin)});
  }
  const std::int64_t item = TRY(position(index));
  if (0 <= item && item < size) return sequence[item];
  return error(Code::NotFound, "a tuple of {} has no such item", size)
      .at(at(index.span), describe(index));
}

Result<Object> Evaluator::conditional(const syntax::Conditional& node, Span span) {
  const Object test = TRY(evaluate(*node.condition));
  if (!test.is_dynamic()) return evaluate(TRY(truth(test)) ? *node.then_value : *node.else_value);
  Operands args{TRY(condition(test))};
  for (const syntax::Expr* arm : {node.then_value, node.else_value}) {
    args.push_back(TRY(number(TRY(evaluate_lazily(*arm)))));
  }
  return Object(builder_at(span).call(op::kIfThenElse, args));
}

Result<Object> Evaluator::comprehension(const syntax::Comprehension& node) {
  std::vector<Object> values;
  for (const Object& item : TRY(iterate(TRY(evaluate(*node.items))))) {
    const Nested scope(*this, scope_, {});
    TRY(unpack(*node.target, item));
    values.push_back(TRY(evaluate_after(values, *node.element)));
  }
  return Object(sequence(values));
}

Result<Object> Evaluator::dict_display(const syntax::Dict& node) {
  std::vector<Entry> entries;
  std::vector<Object> values;
  std::unordered_set<Text> seen;
  for (const auto [key, value] : node.entries) {
    const Object named = TRY(evaluate(*key));
    // Only `T.Let` takes a variable as a key.
    if (named.is<Expr>() && named.as<Expr>()->is<Var>() && node.entries.size() == 1)
      return Object(sequence(std::array{named, TRY(evaluate(*value))}));
    const Text name = TRY(string(named));
    if (!seen.insert(name).second) {
      return error(Code::Redefinition, "the key \"{}\" is repeated", name).at(at(key->span));
    }
    values.push_back(TRY(evaluate_after(values, *value)));
    entries.push_back({name, values.back()});
  }
  return Object(mapping(entries));
}

}  // namespace flatir::ir::script
