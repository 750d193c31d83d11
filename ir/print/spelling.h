#pragma once

// Internal: the spellings that the printer writes and the script reader reads back.

#include <flatir/ir/value.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace flatir::ir::script {

/// Python's operators.
namespace syntax {

// clang-format off
enum class Operator : std::uint8_t {
  Or, And, Not,
  Less, LessEqual, Greater, GreaterEqual, Equal, NotEqual, Is, IsNot, In, NotIn,
  BitOr, BitXor, BitAnd, ShiftLeft, ShiftRight,
  Add, Subtract, Multiply, At, Divide, FloorDivide, Modulo,
  Plus, Minus, Invert,
  Power,
};

/// From the loosest binding to the tightest.
enum class Precedence : std::uint8_t {
  Or, And, Not, Comparison, BitOr, BitXor, BitAnd, Shift, Sum, Product, Unary, Power, Atom,
};
// clang-format on

[[nodiscard]] std::string_view spelling(Operator op);
[[nodiscard]] Precedence precedence(Operator op);
[[nodiscard]] std::optional<Operator> binary_operator(std::string_view text);
[[nodiscard]] std::optional<Operator> prefix_operator(std::string_view text);
/// The level that binds next more tightly.
[[nodiscard]] Precedence tighter(Precedence level);

}  // namespace syntax

/// "T.cuda.cta_sync" for "tirx.cuda.cta_sync".
[[nodiscard]] std::string path_of_operator(std::string_view name);
/// "Tx.wg.copy" for "tirx.tile.copy" at the scope "warpgroup".
[[nodiscard]] std::string tile_spelling(std::string_view name, std::string_view scope);
/// The value that "inf", "-inf" or "nan" stands for.
Result<Value> special_float(DType dtype, std::string_view name);

}  // namespace flatir::ir::script
