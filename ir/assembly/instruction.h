#pragma once

// Internal: one PTX instruction as upstream writes it, with an opcode and a flat list of operands.
// The table of families says which of them are written, addresses, vectors and immediates.

#include <flatir/ir/assembly/asm.h>

namespace flatir::ir {

struct PtxOperand {
  /// Absent for the sink `_`.
  std::optional<Operand> value{};
  /// Whether an integer goes in a predicate register. A bool always does.
  bool is_predicate = false;
  /// What an address adds to its register, in bytes.
  std::optional<Operand> offset{};
  /// Only from `as_ptx`: the operand is written, and `value` is the address of its element.
  bool is_written = false;
  /// Only from `as_ptx`: it is an address that nothing is written through.
  bool is_only_read = false;
};

struct PtxInstruction {
  /// With its modifiers, as in "ld.global.v2.f32".
  std::string opcode;
  std::vector<PtxOperand> operands;
  /// The instruction runs only where this is not 0.
  std::optional<Operand> guard{};
  /// Whether the results keep their values where it does not run. Otherwise they are undefined.
  bool preserves = false;
};

/// Whether the operands fit a form of the opcode's family.
[[nodiscard]] bool has_form(const PtxInstruction& instruction);

/// Gives bare literals the types of their places, and turns pointers to shared memory into the
/// addresses that the instruction takes.
Result<Expr> call_ptx(Builder& out, const PtxInstruction& instruction);

/// The instruction that `call_ptx` would make this of, if there is one.
[[nodiscard]] std::optional<PtxInstruction> as_ptx(const Asm& assembly);

/// False only for one instruction that is known to work on registers alone.
[[nodiscard]] bool touches_memory(const Asm& assembly);

}  // namespace flatir::ir
