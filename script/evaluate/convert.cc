#include <flatir/ir/print/text.h>
#include <flatir/script/evaluate/evaluator.h>

#include <algorithm>

namespace flatir::ir::script {

const Object* Mapping::find(Text key) const {
  const Entry* found = std::ranges::find(*this, key, &Entry::key);
  return found != end() ? &found->value : nullptr;
}

std::string describe(const Object& object) {
  using Name = std::string;
  return match(
      object.value, [](None) { return Name("None"); },
      [](bool value) { return Name(value ? "True" : "False"); },
      [](Wide value) { return fmt::format("the integer {}", value); },
      [](double value) { return "the float " + float_repr(value); },
      [](Text value) { return "the string " + quote(value); },
      [](Sequence items) { return fmt::format("a tuple of {}", items.size); },
      [](Mapping) { return Name("a dict"); }, [](Slice) { return Name("a slice"); },
      [](DType dtype) { return "the type " + to_string(dtype); },
      [](Type type) { return "the type of " + ir::describe(type); },
      [](LayoutNode) { return Name("a layout"); },
      [](Expr expr) {
        return ir::describe(expr.type()) + (expr.dtype() ? " known at run time" : "");
      },
      [](Cell cell) { return fmt::format("the mutable scalar `{}`", cell.tensor.name()); },
      [](OnAxis) { return Name("a stride"); }, [](LetType) { return Name("`T.let`"); },
      [](Path path) { return fmt::format("`{}`", path.name); },
      [](Method method) { return fmt::format("the method `{}`", method.builtin->name); },
      [](const Decorator*) { return Name("a decorator"); },
      [](const Closure* closure) { return fmt::format("the function `{}`", closure->name()); },
      [](Members) { return Name("a module"); }, [](Pool) { return Name("a pool"); },
      [](Loops) { return Name("a range"); }, [](const RegionHead*) { return Name("a region"); });
}

Diagnostic Evaluator::mismatch(const Object& found, std::string_view wanted) const {
  const Path* path = found.as<Path>();
  if (path != nullptr && find_builtin(path->name) == nullptr &&
      find_operator(path->name, *options_.operators).row == nullptr) {
    return error(Code::UnknownName, "`{}` is not known as {}", written(found), wanted)
        .at(at(found.span))
        .help(suggest(path->name, written(found), *options_.operators));
  }
  return error(Code::Type, "expected {}, found {}", wanted, describe(found)).at(at(found.span));
}

std::string Evaluator::written(const Object& path) const {
  const auto [line, column, end_line, end_column] = path.span;
  const Sources sources{{options_.file, std::string(source_)}};
  const Text text =
      line != 0 && line == end_line ? source_line(sources, at(path.span)).value_or("") : Text();
  const Text spelled =
      text.substr(std::min<std::size_t>(column - 1, text.size()), end_column - column);
  // A bare name says less than what it stands for.
  return std::string(spelled.find('.') != Text::npos ? spelled : path.as<Path>()->name);
}

/// A node that was made outside the open function is copied into it.
template <class View>
Result<View> Evaluator::adopt(View node, Span span) {
  if (node.nodes().builder == &builder()) return node;
  TRY(charge(node.entry().expansion, span));
  return builder().import(node);
}

Result<Operand> Evaluator::operand(const Object& object) {
  const Override deeper(depth_, depth_ + 1);
  TRY(descend(object.span));
  const auto type_value = [&]() -> Result<Operand> {
    const Type value = TRY(type(object));
    return Operand(builder().make<TypeImm>(builder().opaque_type(opaque::kType), value));
  };
  return match(
      object.value, [](bool value) -> Result<Operand> { return Operand(value); },
      [](Wide value) -> Result<Operand> { return Operand(value); },
      [](double value) -> Result<Operand> { return Operand(value); },
      [](Text value) -> Result<Operand> { return Operand(value); },
      [&](Expr value) -> Result<Operand> { return Operand(TRY(adopt(value, object.span))); },
      [&](Cell cell) -> Result<Operand> {
        return Operand(builder_at(object.span).load(cell.tensor, {0}));
      },
      [&](Sequence) -> Result<Operand> {
        const Operands fields = TRY(operands(object));
        return Operand(builder_at(object.span).tuple(fields));
      },
      [&](Mapping entries) -> Result<Operand> {
        const NamedOperands named = TRY(named_operands(entries));
        return Operand(builder_at(object.span).dict(named));
      },
      [&](DType) { return type_value(); }, [&](Type) { return type_value(); },
      [&](const Closure* closure) -> Result<Operand> {
        if (!closure->decorator.makes_function()) return mismatch(object, "a value");
        return Operand(builder().global_var(closure->name()));
      },
      [&](const auto&) -> Result<Operand> { return mismatch(object, "a value"); });
}

Object Evaluator::as_scalar(const Object& object) const {
  if (!object.is_tensor() || !follows_tvm()) return object;
  const auto tensor = object.as<Expr>()->as<Var>();
  if (!tensor || tensor->nodes().builder != &function_->builder ||
      tensor->tensor_type().static_shape() != std::vector<std::int64_t>{1}) {
    return object;
  }
  Object scalar = Cell{*tensor};
  scalar.span = object.span;
  return scalar;
}

Result<Operand> Evaluator::number(const Object& object) {
  const Operand value = TRY(operand(as_scalar(object)));
  const auto region = value.expr() != nullptr ? value.expr()->as<TensorRegion>() : std::nullopt;
  if (!region) return value;
  const List<Expr> extents = region->extents();
  const std::int64_t lanes = extents.empty() ? 0 : extents.back().as_int().value_or(0);
  const auto rows = std::ranges::count(extents, std::optional<std::int64_t>(1), &Expr::as_int);
  if (lanes < 2 || lanes > kMaxLanes || rows + 1 != std::ssize(extents)) {
    return error(Code::Type, "only a slice of 2 to {} elements of the last dimension is a vector",
                 kMaxLanes)
        .at(at(object.span))
        .help("tile operations, such as Tx.copy, take other slices");
  }
  Builder& out = builder_at(object.span);
  Operands indices = region->begins().to_vector<Operand>();
  indices.back() = out.ramp(indices.back(), 1, static_cast<int>(lanes));
  return Operand(out.load(region->source(), indices));
}

Result<Operands> Evaluator::numbers(std::span<const Object> objects) {
  Operands values;
  for (const Object& object : objects) values.push_back(TRY(number(object)));
  return values;
}

Result<Expr> Evaluator::expr(const Object& object) {
  const Operand value = TRY(operand(object));
  return builder().expr(value);
}

Result<Expr> Evaluator::condition(const Object& object) {
  const Expr value = TRY(expr(as_scalar(object)));
  if (!value.dtype().is_integer()) return value;
  return builder_at(object.span).binary(BinaryOp::NE, value, 0);
}

Result<bool> Evaluator::truth(const Object& object) const {
  if (object.is_dynamic() || object.is<Path>()) return mismatch(object, "a constant");
  return match(
      object.value, [](None) { return false; }, [](bool value) { return value; },
      [](Wide value) { return value != 0; }, [](double value) { return value != 0; },
      [](Text value) { return !value.empty(); }, [](Sequence items) { return items.size != 0; },
      [](Mapping items) { return items.size != 0; }, [](const auto&) { return true; });
}

Result<std::int64_t> Evaluator::integer(const Object& object) const {
  if (const Wide* value = object.as<Wide>(); value != nullptr && fits(*value, int64)) {
    return static_cast<std::int64_t>(*value);
  }
  if (const bool* value = object.as<bool>()) return std::int64_t{*value};
  if (const Expr* value = object.as<Expr>()) {
    if (const auto constant = value->as_int()) return *constant;
  }
  Diagnostic failure = mismatch(object, "a constant integer");
  if (object.is_dynamic()) failure.hint = "inside a function, name a constant with T.meta_var(...)";
  return failure;
}

Result<Text> Evaluator::string(const Object& object) const {
  if (const Text* value = object.as<Text>()) return *value;
  return mismatch(object, "a string");
}

Result<DType> Evaluator::dtype(const Object& object) const {
  if (const DType* value = object.as<DType>()) return *value;
  if (const Type* value = object.as<Type>(); value != nullptr && value->prim())
    return value->prim();
  if (const Text* name = object.as<Text>()) {
    if (const auto parsed = parse_dtype(*name)) return *parsed;
  }
  return mismatch(object, "a number type");
}

Result<MemoryScope> Evaluator::scope(const Object& object, MemoryScope if_none) const {
  if (object.is<None>()) return if_none;
  if (const auto parsed = parse_scope(TRY(string(object)))) return *parsed;
  return mismatch(object, R"("global", "shared", "shared.dyn", "local" or "tmem")");
}

Result<Type> Evaluator::type(const Object& object) {
  if (const Type* value = object.as<Type>()) return adopt(*value, object.span);
  if (object.is_path("T.handle")) return Type(builder().pointer_type(builder().void_type()));
  if (object.is<None>()) return builder().void_type();
  if (const Result<DType> number = dtype(object)) return builder().type(*number);
  return mismatch(object, "a type");
}

Result<LayoutNode> Evaluator::layout(const Object& object) {
  if (const LayoutNode* value = object.as<LayoutNode>()) return adopt(*value, object.span);
  return mismatch(object, "a layout");
}

Result<Var> Evaluator::tensor(const Object& object) {
  if (const Cell* cell = object.as<Cell>()) return cell->tensor;
  if (!object.is_tensor() || !object.as<Expr>()->is<Var>()) return mismatch(object, "a tensor");
  return adopt(object.as<Expr>()->to<Var>(), object.span);
}

Result<Mapping> Evaluator::dict(const Object& object) const {
  if (object.is<None>()) return Mapping();
  if (const Mapping* entries = object.as<Mapping>()) return *entries;
  return mismatch(object, "a dict");
}

Result<Sequence> Evaluator::iterate(const Object& object) {
  if (const Sequence* listed = object.as<Sequence>()) return *listed;
  const Loops* loops = object.as<Loops>();
  if (loops == nullptr || loops->levels.size() != 1) return mismatch(object, "a tuple or a range");
  const Loops::Level& range = loops->levels[0];
  const Wide end = TRY(integer(range.end));
  const Wide step = TRY(integer(range.step));
  std::vector<Object> values;
  for (Wide value = TRY(integer(range.begin)); step < 0 ? value > end : value < end;
       value += step) {
    TRY(charge(1, object.span));
    values.emplace_back(value).span = object.span;
  }
  return sequence(values);
}

std::span<const Object> Evaluator::items(const Object& object) {
  if (const Sequence* listed = object.as<Sequence>()) return *listed;
  return {&object, object.is<None>() ? 0U : 1U};
}

Result<Operands> Evaluator::shape(const Object& object) {
  Operands extents;
  for (Object extent : items(object)) {
    if (const Text* text = extent.as<Text>()) {
      const Result<syntax::Tree> tree = syntax::parse(*text, options_.file, /*spans=*/false);
      const syntax::Expr* only = tree ? syntax::only_expression(*tree) : nullptr;
      if (only == nullptr) return mismatch(extent, "an extent");
      Result<Object> value = evaluate(*only);
      if (!value) return std::move(value).error().or_at(at(extent.span));
      if (!value->is<Wide>() && !value->is<Expr>()) return mismatch(extent, "an extent");
      extent.value = value->value;
    }
    extents.push_back(TRY(operand(extent)));
  }
  return extents;
}

Result<Operands> Evaluator::operands(std::span<const Object> objects) {
  Operands values;
  values.reserve(objects.size());
  for (const Object& object : objects) values.push_back(TRY(operand(object)));
  return values;
}

Result<std::vector<Type>> Evaluator::types(const Object& object) {
  std::vector<Type> values;
  for (const Object& item : items(object)) values.push_back(TRY(type(item)));
  return values;
}

Result<NamedOperands> Evaluator::named_operands(std::span<const Entry> entries) {
  NamedOperands values;
  for (const auto& [key, value] : entries) {
    if (!value.is<None>()) values.emplace_back(key, TRY(operand(value)));
  }
  return values;
}

}  // namespace flatir::ir::script
