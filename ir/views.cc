#include <flatir/ir/views.h>
#include <flatir/support/strings.h>

namespace flatir::ir {
namespace {

std::string describe_extent(Expr extent) {
  if (const auto value = extent.constant()) return to_string(*value);
  return extent.is<Var>() ? std::string(extent.to<Var>().name()) : "...";
}

template <class View, class Describe>
std::string parenthesize(List<View> items, Describe describe_item) {
  return fmt::format("({}{})", comma_list(items, describe_item), items.size() == 1 ? "," : "");
}

}  // namespace

std::optional<Expr> Attrs::find(std::string_view key) const {
  const List<StringImm> names = keys();
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (names[i].value() == key) return values()[i];
  }
  return std::nullopt;
}

std::optional<std::int64_t> Attrs::integer(std::string_view key) const {
  const std::optional<Expr> value = find(key);
  return value ? value->as_int() : std::nullopt;
}

std::optional<std::string_view> Attrs::string(std::string_view key) const {
  const std::optional<Expr> value = find(key);
  if (!value || !value->is<StringImm>()) return std::nullopt;
  return value->to<StringImm>().value();
}

std::vector<std::int64_t> Attrs::integers(std::string_view key) const {
  const std::optional<Expr> value = find(key);
  if (!value || !value->is<Tuple>()) return {};
  return as_ints(value->to<Tuple>().fields()).value_or(std::vector<std::int64_t>());
}

std::optional<std::vector<std::int64_t>> as_ints(List<Expr> exprs) {
  std::vector<std::int64_t> values;
  for (const Expr expr : exprs) {
    const std::optional<std::int64_t> value = expr.as_int();
    if (!value) return std::nullopt;
    values.push_back(*value);
  }
  return values;
}

Diagnostic AssertStmt::failure() const {
  std::string message;
  for (const StringImm part : message_parts()) message += part.value();
  Diagnostic diagnostic(Code::Assertion, message.empty() ? "assertion failed" : message);
  diagnostic.error_kind = error_kind().value();
  return std::move(diagnostic).at(location());
}

std::string describe(Type type) {
  return match(
      type, [](PrimType prim) { return to_string(prim.prim()); },
      [](PtrType pointer) {
        return fmt::format("a {} pointer to {}", to_string(pointer.scope()),
                           describe(pointer.element_type()));
      },
      [](TensorType tensor) {
        return fmt::format("a {} {} tensor of shape {}", to_string(tensor.scope()),
                           to_string(tensor.dtype()),
                           parenthesize(tensor.shape(), describe_extent));
      },
      [](TupleType tuple) {
        return tuple.is_void() ? "nothing" : "a tuple " + parenthesize(tuple.fields(), describe);
      },
      [](FuncType function) {
        return fmt::format("a function from {} to {}", parenthesize(function.arg_types(), describe),
                           describe(function.ret_type()));
      },
      [](OpaqueType opaque) { return fmt::format("a {}", opaque.name()); });
}

}  // namespace flatir::ir
