#pragma once

// Internal: C++ text for the IR's types, constants and scalar operations, with the IR's meaning.

#include <flatir/codegen/cuda/scalar_types.h>
#include <flatir/ir/value.h>

#include <optional>
#include <span>
#include <string>

namespace flatir::codegen {

/// C++'s, from the loosest.
enum class Precedence : std::uint8_t {
  Conditional,
  Or,
  And,
  Bitwise,
  Comparison,
  Shift,
  Sum,
  Product,
  Unary,
  Atom,
};

/// An expression. Its C++ type is always that of its dtype, whatever C++ would promote it to.
struct Text {
  std::string code;
  Precedence precedence = Precedence::Atom;
  /// Set for an integer constant, which allows simpler code.
  std::optional<ir::Wide> constant;

  /// In parentheses if it binds more loosely than `needed`.
  [[nodiscard]] std::string within(Precedence needed) const {
    return precedence < needed ? '(' + code + ')' : code;
  }
};

/// Whether the prelude defines it as a class.
[[nodiscard]] bool is_narrow_float(ir::DType type);

[[nodiscard]] Text call_text(std::string_view function, std::span<const Text> args);
[[nodiscard]] Text constant_text(ir::Value value);
[[nodiscard]] Text binary_text(ir::BinaryOp op, ir::DType operands, const Text& a, const Text& b);
[[nodiscard]] Text unary_text(ir::DType type, const Text& a);
[[nodiscard]] Text cast_text(ir::DType from, ir::DType to, const Text& value);
[[nodiscard]] Text conditional_text(const Text& condition, const Text& a, const Text& b);

}  // namespace flatir::codegen
