#pragma once

// Internal: the operands of each family of PTX instructions, as the PTX manual lists them.
//
// A pattern is the instruction's own operand list, with a letter for each operand:
//
//   written   d  a register         D  a predicate       B  a byte
//             e  a register exactly as wide as the instruction's type
//             u  a register that is read too
//   read      r  a register of the instruction's type    f  a float32
//             o  one of the first type, where the opcode names several
//             h, w, q  of 16, 32 and 64 bits             b  a byte
//             p  a predicate        n  an immediate
//   address   a  in the space that the opcode names      g  in global memory
//             A, G  the same, written through            s  in shared memory
//             t  in tensor memory                        m  `[t]`, or else `q`
//
// `x*` is as many as there are operands to spare, and `x#` as many as the opcode's shape says.
// `<x>` is a vector if the opcode has `.vN`. Which modifiers exist is for the assembler to judge.

#include <flatir/ir/assembly/opcode.h>

#include <optional>
#include <span>
#include <string>

namespace flatir::ir {

struct PtxSyntax {
  std::string_view family;
  /// The modifiers that the opcode must have, as `Opcode::has` takes them.
  std::vector<std::string_view> needs;
  std::string_view pattern;
  bool touches_memory;
};

/// Those of the opcode's family, in the order in which to try them. None if it is unknown.
[[nodiscard]] std::span<const PtxSyntax> syntaxes_of(const Opcode& opcode);

/// The operands that modifiers add to the end of any pattern.
[[nodiscard]] std::string trailing_operands(const Opcode& opcode);

/// In order of name.
[[nodiscard]] std::vector<std::string_view> family_names();

/// Upstream joins the words of a family by `_`, as in "shfl_sync". This gives the family that such
/// a name or a plain one stands for.
[[nodiscard]] std::optional<std::string_view> family_named(std::string_view name);

}  // namespace flatir::ir
