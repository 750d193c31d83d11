#include <flatir/ir/operators/output.h>

#include <fmt/printf.h>

#include <utility>

namespace flatir::ir {
namespace {

bool is_printable(DType type) { return type && type.bits() <= 64; }

Result<> check_output(Node node) {
  const auto call = node.to<Call>();
  const bool takes_tiles = call.op_name() == op::kPrint;
  const auto own_option = takes_tiles ? std::string_view("barrier") : attr::kOfLaunch;
  for (const StringImm key : call.attrs().keys()) {
    if (key.value() != attr::kSeparator && key.value() != own_option)
      return error(Code::Operands, "`{}` has no option `{}`", call.op_name(), key.value());
  }
  if (call.attrs().find(attr::kSeparator) && !call.attrs().string(attr::kSeparator))
    return error(Code::Operands, "`sep` is a string");
  if (any_of<StringImm>(
          call, [](StringImm text) { return text.value().find('\0') != std::string_view::npos; }))
    return error(Code::Operands, "printed text cannot hold a NUL character");

  for (const Expr operand : call.args()) {
    const auto region = operand.as<TensorRegion>();
    const auto tile = (region ? region->source() : operand).type().as<TensorType>();
    const DType type = tile ? tile->dtype() : operand.dtype();
    const bool is_nameless = tile && !region && !operand.is<Var>();
    if (operand.is<StringImm>() ||
        (is_printable(type) && !is_nameless && (takes_tiles || is_text_or_scalar(operand)))) {
      continue;
    }
    return error(Code::Type, "`{}` takes text{} of up to 64 bits, not {}", call.op_name(),
                 takes_tiles ? ", and numbers and tiles" : " and scalars",
                 describe(tile ? Type(*tile) : operand.type()));
  }
  return {};
}

/// Calls `text` on each piece of literal text, and `number` on each scalar.
Result<> for_each_piece(Call call, const std::function<void(std::string_view)>& text,
                        const std::function<Result<>(Expr)>& number) {
  std::string_view separator;
  for (const Expr operand : call.args()) {
    text(std::exchange(separator, separator_of(call)));
    if (!is_text_or_scalar(operand))
      return error(Code::Unsupported,
                   "printing a tile or a vector must be compiled before it can run");
    if (operand.is<StringImm>()) {
      text(operand.to<StringImm>().value());
    } else {
      TRY(number(operand));
    }
  }
  if (call.op_name() == op::kPrint) text("\n");
  return {};
}

std::string printed(Value value) {
  if (!value.type.is_float()) return to_string(value);
  return fmt::sprintf(Conversion::of(value.type).specifier, value.to_double());
}

}  // namespace

std::string_view separator_of(Call call) {
  return call.attrs().string(attr::kSeparator).value_or(" ");
}

Conversion Conversion::of(DType scalar) {
  if (scalar.is_bool()) return {"%s", boolean};
  if (scalar.is_signed()) return {"%ld", int64};
  if (scalar.is_unsigned()) return {"%lu", uint64};
  return {scalar == float64 ? "%.17g" : scalar == float32 ? "%.9g" : "%.5g", float64};
}

Result<Format> Format::of(Call call) {
  Format format;
  TRY(for_each_piece(
      call,
      [&](std::string_view text) {
        for (const char letter : text) format.text.append(letter == '%' ? 2 : 1, letter);
      },
      [&](Expr number) -> Result<> {
        format.text += Conversion::of(number.dtype()).specifier;
        format.numbers.push_back(number);
        return {};
      }));
  return format;
}

Result<std::string> text_of(Call call, const std::function<Result<Value>(Expr)>& evaluate) {
  std::string line;
  TRY(for_each_piece(
      call, [&](std::string_view text) { line += text; },
      [&](Expr number) -> Result<> {
        line += printed(TRY(evaluate(number)));
        return {};
      }));
  return line;
}

std::vector<Operator> output_rows() {
  return {
      {.name = std::string(op::kPrint),
       .rest = Accepts::Any,
       .has_attrs = true,
       .check = check_output,
       .summary =
           "Prints text, numbers and tiles, with `sep` between them. A tile comes in logical "
           "order. `barrier` numbers a barrier for the warpgroup that holds it."},
      {.name = std::string(op::kRefuse),
       .rest = Accepts::Any,
       .has_attrs = true,
       .place = Place::Host,
       .check = check_output,
       .summary = "Ends the call with an error, whose message is this text and these numbers."},
  };
}

}  // namespace flatir::ir
