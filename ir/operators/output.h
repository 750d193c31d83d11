#pragma once

// Internal: the operators that turn values into text. The interpreter, kernels and exported C all
// format with printf's conversions, so they write the same text.

#include <flatir/ir/operator.h>

namespace flatir::ir {

namespace op {
/// Writes its operands as one line. Tiles and vectors among them are lowered to scalars first.
inline constexpr std::string_view kPrint = "tirx.print";
/// Ends the call with an error, whose message is its operands.
inline constexpr std::string_view kRefuse = "tirx.refuse";
}  // namespace op

namespace attr {
/// What stands between two operands; a space when absent.
inline constexpr std::string_view kSeparator = "sep";
/// Of `kRefuse`: the fault is in a launch's configuration, and not in an argument.
inline constexpr std::string_view kOfLaunch = "launch";
}  // namespace attr

/// CUDA's printf takes no more.
inline constexpr std::size_t kMaxPrintedNumbers = 32;

[[nodiscard]] std::string_view separator_of(Call call);

/// Whether an operand needs no lowering.
[[nodiscard]] inline bool is_text_or_scalar(Expr operand) {
  return operand.is<StringImm>() || operand.dtype().is_scalar();
}

/// How printf takes a number. A bool is passed as the text "True" or "False".
struct Conversion {
  std::string_view specifier;
  /// int64, uint64, float64 or bool.
  DType passed_as;

  /// A float gets enough digits to tell it from its neighbours.
  static Conversion of(DType scalar);
};

/// A call of either operator on text and scalars, as printf takes it.
struct Format {
  std::string text;
  std::vector<Expr> numbers;

  static Result<Format> of(Call call);
};

/// What printf would write for such a call.
Result<std::string> text_of(Call call, const std::function<Result<Value>(Expr)>& evaluate);

[[gnu::cold]] std::vector<Operator> output_rows();

}  // namespace flatir::ir
