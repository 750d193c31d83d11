#pragma once

// Internal: the operator that holds any PTX.
//
//   tirx.asm("ld.global.v2.b32 {%0, %1}, [%2+%3];", "=r,=r,r,n", &x, &y, pointer, 16)
//
// The text is PTX in which `%N` stands for an operand, and the constraints give each operand's
// role. An operand that is written is the address of an element, so no pass mistakes it for a
// value.

#include <flatir/ir/builder.h>

namespace flatir::ir {

namespace op {
inline constexpr std::string_view kAsm = "tirx.asm";
}

struct Constraint {
  /// Spelled as nothing, `=` and `+`.
  enum class Access : std::uint8_t { Read, Write, Update };
  enum class Form : char {
    /// A register as wide as the operand, and at least of 16 bits.
    Register = 'r',
    /// A predicate register, which is true unless the operand is 0.
    Predicate = 'p',
    /// A register of 8 bits.
    Byte = 'b',
    /// A number in the text. The operand must be a constant once loops are unrolled.
    Immediate = 'n',
  };

  Access access = Access::Read;
  Form form = Form::Register;

  [[nodiscard]] bool writes() const { return access != Access::Read; }
  friend bool operator==(Constraint, Constraint) = default;
};

/// The parts of a verified call of the operator.
struct Asm {
  std::string_view text;
  std::vector<Constraint> constraints;
  List<Expr> operands;

  /// `std::nullopt` for any other node.
  static std::optional<Asm> of(Node node);
};

/// The addresses of the elements that some PTX writes. None for any other node.
[[nodiscard]] std::vector<Expr> results_of(Node node);

/// The type of the value that an operand carries: for one that is written, what it points to.
[[nodiscard]] DType carried_type(Constraint constraint, Expr operand);

/// Whether an instruction can write there: it is one element of a tensor.
[[nodiscard]] bool is_element(const Operand& operand);

/// Each operand that is written must be an element.
Expr call_asm(Builder& out, std::string_view text, std::span<const Constraint> constraints,
              const Operands& operands);

/// Some text, and the number of the operand that follows it.
struct AsmPiece {
  std::string_view text;
  std::optional<std::size_t> operand;
};
/// Takes the next piece off `rest`. `%%` gives one percent sign, as in CUDA.
AsmPiece take_piece(std::string_view& rest);

[[nodiscard]] Operator asm_row();

}  // namespace flatir::ir
