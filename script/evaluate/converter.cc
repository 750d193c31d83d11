#include <flatir/script/builtins/library.h>
#include <flatir/script/evaluate/converter.h>
#include <flatir/script/tvm/prim_func.h>

#include <algorithm>

namespace flatir::ir::script {

Diagnostic Converter::mismatch(const Object& found, std::string_view wanted) const {
  const Location place = session_.sources.at(found.span);
  if (const Imported* imported = found.as<Imported>();
      imported != nullptr && imported->failure != nullptr)
    return Diagnostic(*imported->failure).at(place, "needed here");

  const Registry& operators = *session_.options.operators;
  const Path* path = found.as<Path>();
  if (path == nullptr || find_builtin(path->name) != nullptr ||
      find_operator(path->name, operators).row != nullptr) {
    return error(Code::Type, "expected {}, found {}", wanted, describe(found)).at(place);
  }
  // Quote the script's own spelling, unless it is a bare name, which says less than its path.
  std::string written = session_.sources.text_at(found.span);
  if (written.find('.') == std::string::npos) written = path->name;
  return error(Code::UnknownName, "`{}` is not known as {}", written, wanted)
      .at(place)
      .help(suggest(path->name, written, operators));
}

/// A node that was made outside the open function is copied into it.
template <class View>
Result<View> Converter::adopt(View node, Span span) {
  if (node.nodes().builder == &emitter_.builder()) return node;
  TRY(session_.budget.charge(node.entry().expansion, span));
  return emitter_.builder().import(node);
}

Result<Operand> Converter::operand(const Object& object) {
  const Budget::Level level = TRY(session_.budget.descend(object.span));
  const auto type_value = [&]() -> Result<Operand> {
    const Type value = TRY(type(object));
    return Operand(
        emitter_.builder().make<TypeImm>(emitter_.builder().opaque_type(opaque::kType), value));
  };
  return match(
      object.value, [](bool value) -> Result<Operand> { return Operand(value); },
      [](Wide value) -> Result<Operand> { return Operand(value); },
      [](double value) -> Result<Operand> { return Operand(value); },
      [](Text value) -> Result<Operand> { return Operand(value); },
      [&](Expr value) -> Result<Operand> { return Operand(TRY(adopt(value, object.span))); },
      [&](Cell cell) -> Result<Operand> {
        return Operand(emitter_.builder_at(object.span).load(cell.tensor, {0}));
      },
      [&](Sequence) -> Result<Operand> {
        const Operands fields = TRY(operands(object));
        return Operand(emitter_.builder_at(object.span).tuple(fields));
      },
      [&](Mapping entries) -> Result<Operand> {
        const NamedOperands named = TRY(named_operands(entries));
        return Operand(emitter_.builder_at(object.span).dict(named));
      },
      [&](DType) { return type_value(); }, [&](Type) { return type_value(); },
      [&](const Closure* closure) -> Result<Operand> {
        if (!closure->decorator.makes_function()) return mismatch(object, "a value");
        return Operand(emitter_.reference(*closure));
      },
      [&](const auto&) -> Result<Operand> { return mismatch(object, "a value"); });
}

Result<Operand> Converter::number(const Object& object) {
  const Operand value = TRY(operand(tvm::as_scalar(emitter_, object)));
  const auto region = value.expr() != nullptr ? value.expr()->as<TensorRegion>() : std::nullopt;
  if (!region) return value;
  const List<Expr> extents = region->extents();
  const std::int64_t lanes = extents.empty() ? 0 : extents.back().as_int().value_or(0);
  const auto rows = std::ranges::count(extents, std::optional<std::int64_t>(1), &Expr::as_int);
  if (lanes < 2 || lanes > kMaxLanes || rows + 1 != std::ssize(extents)) {
    return error(Code::Type, "only a slice of 2 to {} elements of the last dimension is a vector",
                 kMaxLanes)
        .at(session_.sources.at(object.span))
        .help("tile operations, such as Tx.copy, take other slices");
  }
  Builder& out = emitter_.builder_at(object.span);
  Operands indices = region->begins().to_vector<Operand>();
  indices.back() = out.ramp(indices.back(), 1, static_cast<int>(lanes));
  return Operand(out.load(region->source(), indices));
}

Result<Expr> Converter::expr(const Object& object) {
  const Operand value = TRY(operand(object));
  return emitter_.builder().expr(value);
}

Result<Expr> Converter::condition(const Object& object) {
  const Expr value = TRY(expr(tvm::as_scalar(emitter_, object)));
  if (!value.dtype().is_integer()) return value;
  return emitter_.builder_at(object.span).binary(BinaryOp::NE, value, 0);
}

Result<Type> Converter::type(const Object& object) {
  if (const Type* value = object.as<Type>()) return adopt(*value, object.span);
  if (object.is_path("T.handle"))
    return Type(emitter_.builder().pointer_type(emitter_.builder().void_type()));
  if (object.is<None>()) return emitter_.builder().void_type();
  if (const Result<DType> number = dtype(object)) return emitter_.builder().type(*number);
  return mismatch(object, "a type");
}

Result<LayoutNode> Converter::layout(const Object& object) {
  if (const LayoutNode* value = object.as<LayoutNode>()) return adopt(*value, object.span);
  return mismatch(object, "a layout");
}

Result<TileLayout> Converter::tile_layout(const Object& object) {
  const LayoutNode given = TRY(layout(object));
  if (!given.is<TileLayout>()) return mismatch(object, "a layout without a swizzle");
  return given.to<TileLayout>();
}

Result<Var> Converter::tensor(const Object& object) {
  if (const Cell* cell = object.as<Cell>()) return cell->tensor;
  if (!object.is_tensor() || !object.as<Expr>()->is<Var>()) return mismatch(object, "a tensor");
  return adopt(object.as<Expr>()->to<Var>(), object.span);
}

Result<Operands> Converter::operands(std::span<const Object> objects) {
  Operands values;
  values.reserve(objects.size());
  for (const Object& object : objects) values.push_back(TRY(operand(object)));
  return values;
}

Result<Operands> Converter::numbers(std::span<const Object> objects) {
  Operands values;
  for (const Object& object : objects) values.push_back(TRY(number(object)));
  return values;
}

Result<std::vector<Type>> Converter::types(const Object& object) {
  std::vector<Type> values;
  for (const Object& item : items_of(object)) values.push_back(TRY(type(item)));
  return values;
}

Result<NamedOperands> Converter::named_operands(std::span<const Entry> entries) {
  NamedOperands values;
  for (const auto& [key, value] : entries) {
    if (!value.is<None>()) values.emplace_back(key, TRY(operand(value)));
  }
  return values;
}

Result<bool> Converter::truth(const Object& object) const {
  if (object.is_dynamic() || object.is<Path>() || object.is<Imported>())
    return mismatch(object, "a constant");
  return match(
      object.value, [](None) { return false; }, [](bool value) { return value; },
      [](Wide value) { return value != 0; }, [](double value) { return value != 0; },
      [](Text value) { return !value.empty(); }, [](Sequence items) { return items.size != 0; },
      [](Mapping items) { return items.size != 0; }, [](const auto&) { return true; });
}

Result<std::int64_t> Converter::integer(const Object& object) const {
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

Result<Text> Converter::string(const Object& object) const {
  if (const Text* value = object.as<Text>()) return *value;
  return mismatch(object, "a string");
}

Result<DType> Converter::dtype(const Object& object) const {
  if (const DType* value = object.as<DType>()) return *value;
  if (const Type* value = object.as<Type>(); value != nullptr && value->prim())
    return value->prim();
  if (const Text* name = object.as<Text>()) {
    if (const auto parsed = parse_dtype(*name)) return *parsed;
  }
  return mismatch(object, "a number type");
}

Result<MemoryScope> Converter::scope(const Object& object, MemoryScope if_none) const {
  if (object.is<None>()) return if_none;
  // A kernel reaches its parameters through generic pointers, as it does global memory.
  if (TRY(string(object)) == "param") return MemoryScope::Global;
  if (const auto parsed = parse_scope(TRY(string(object)))) return *parsed;
  return mismatch(object, R"("global", "shared", "shared.dyn", "local" or "tmem")");
}

Result<Mapping> Converter::dict(const Object& object) const {
  if (object.is<None>()) return Mapping();
  if (const Mapping* entries = object.as<Mapping>()) return *entries;
  return mismatch(object, "a dict");
}

Result<Sequence> Converter::iterate(const Object& object) {
  if (const Mapping* entries = object.as<Mapping>()) {
    std::vector<Object> keys;
    for (const Entry& entry : *entries) keys.emplace_back(entry.key);
    return session_.arena.sequence(keys);
  }
  if (const Sequence* listed = object.as<Sequence>()) return *listed;
  const Loops* loops = object.as<Loops>();
  if (loops == nullptr || loops->levels.size() != 1) return mismatch(object, "a tuple or a range");
  const Loops::Level& range = loops->levels[0];
  const Wide end = TRY(integer(range.end));
  const Wide step = TRY(integer(range.step));
  std::vector<Object> values;
  for (Wide value = TRY(integer(range.begin)); step < 0 ? value > end : value < end;
       value += step) {
    TRY(session_.budget.charge(1, object.span));
    values.emplace_back(value).span = object.span;
  }
  return session_.arena.sequence(values);
}

}  // namespace flatir::ir::script
