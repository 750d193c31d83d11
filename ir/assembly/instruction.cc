#include <flatir/ir/assembly/families.h>
#include <flatir/ir/assembly/instruction.h>
#include <flatir/ir/builtins.h>
#include <flatir/ir/operators/cuda.h>
#include <flatir/support/strings.h>

#include <algorithm>

namespace flatir::ir {
namespace {

using Access = Constraint::Access;
using Form = Constraint::Form;

bool is_letter(char sign) { return ('a' <= sign && sign <= 'z') || ('A' <= sign && sign <= 'Z'); }
bool is_among(char letter, std::string_view letters) {
  return letters.find(letter) != std::string_view::npos;
}

/// A pattern with one letter for each of `count` operands, if it can have so many.
std::optional<std::string> spelled_out(std::string_view pattern, const Opcode& opcode,
                                       std::size_t count) {
  const auto list_of = [](char letter, std::size_t length) {
    std::string list;
    for (std::size_t i = 0; i < length; ++i) list.append(i == 0 ? "" : ", ") += letter;
    return list;
  };
  std::string letters;
  std::size_t shaped = 0;
  for (std::size_t at = 0; at < pattern.size(); ++at) {
    if (pattern[at] == '<') {
      const int length = opcode.vector_length();
      const char letter = pattern[at + 1];
      letters += length == 0 ? list_of(letter, 1) : '{' + list_of(letter, length) + '}';
      at += 2;
    } else if (pattern.substr(at + 1).starts_with('#')) {
      letters += list_of(pattern[at++], opcode.is("mma") ? opcode.fragment_registers().at(shaped++)
                                                         : opcode.coordinates());
    } else {
      letters += pattern[at];
    }
  }
  letters += trailing_operands(opcode);
  const std::size_t least = std::ranges::count_if(letters, is_letter);
  const std::size_t star = letters.find('*');
  if (star == std::string::npos ? count != least : count < least) return std::nullopt;
  if (star != std::string::npos)
    letters.replace(star - 1, 2, list_of(letters[star - 1], count - least + 1));
  return letters;
}

const Expr* expr_of(const PtxOperand& operand) {
  return operand.value ? operand.value->expr() : nullptr;
}

bool is_pointer(const PtxOperand& operand) {
  return expr_of(operand) != nullptr && !operand.is_written &&
         expr_of(operand)->type().is<PtrType>();
}

/// No type for a literal number, and for a pointer the integer that holds it.
DType type_of(const PtxOperand& operand) {
  if (is_pointer(operand)) return uint64;
  if (const Expr* expr = expr_of(operand))
    return carried_type({operand.is_written ? Access::Write : Access::Read}, *expr);
  return operand.value && std::holds_alternative<bool>(operand.value->value()) ? boolean : DType();
}

/// The letter with its choices made: where `a`, `A` and `m` are, given the opcode and the operand.
char settled(char letter, const Opcode& opcode, const PtxOperand& operand) {
  if (letter == 'm') return type_of(operand).total_bits() == 32 ? 't' : 'q';
  if (letter != 'a' && letter != 'A') return letter;
  return opcode.has("shared*") ? 's' : letter == 'a' ? 'g' : 'G';
}

/// The modifier that gives a place its type, if one does.
std::string_view type_of_place(char letter, const Opcode& opcode) {
  if (letter == 'f') return "f32";
  return letter == 'r' ? opcode.type() : letter == 'o' ? opcode.first_type() : "";
}

DType float_named(std::string_view type) {
  return type == "f16"    ? float16
         : type == "bf16" ? bfloat16
         : type == "f32"  ? float32
         : type == "f64"  ? float64
                          : DType();
}

/// To the assembler a register is only bits, so it would take an integer for a float, or the other
/// way round. An unsigned integer suits any place, since that is how bits are held.
bool is_of_wrong_kind(DType given, std::string_view place) {
  if (float_named(place)) return given.is_integer() && given.is_signed();
  constexpr auto kIntegers =
      std::to_array<std::string_view>({"s16", "s32", "s64", "u16", "u32", "u64"});
  return given.is_float() && std::ranges::count(kIntegers, place) != 0;
}

bool fits_place(char letter, const Opcode& opcode, const PtxOperand& operand, bool in_vector) {
  if (!operand.value) return in_vector;
  if (operand.offset && !is_among(letter, "sgG")) return false;
  const DType type = type_of(operand);
  if (is_among(letter, "dDBeu")) {
    return (operand.is_written || is_element(*operand.value)) && !operand.is_predicate &&
           (letter != 'e' || type.total_bits() == bits_of_type(opcode.type()));
  }
  if (operand.is_written || (letter == 'p') != (operand.is_predicate || type.is_bool()))
    return false;
  const bool is_literal = expr_of(operand) == nullptr;
  const int address_bits = type.is_integer() ? type.total_bits() : 0;
  switch (letter) {
    case 'q': return is_literal || type.total_bits() == 64;
    case 't': return is_literal || address_bits == 32;
    case 's': return is_literal || address_bits != 0;
    case 'g':
    case 'G':
      // A generic pointer is no address in these spaces.
      return address_bits == 64 && !opcode.has("local") && !opcode.has("param*") &&
             !opcode.has("const");
    default:
      return opcode.is("st") || opcode.is("mov") ||
             !is_of_wrong_kind(type, type_of_place(letter, opcode));
  }
}

Constraint constraint_of(char letter, bool preserves) {
  const Access access = letter == 'u'               ? Access::Update
                        : !is_among(letter, "dDBe") ? Access::Read
                        : preserves                 ? Access::Update
                                                    : Access::Write;
  return {access, is_among(letter, "pD")   ? Form::Predicate
                  : is_among(letter, "bB") ? Form::Byte
                  : letter == 'n'          ? Form::Immediate
                                           : Form::Register};
}

/// An instruction as the operator holds it.
struct Fitted {
  std::string text;
  std::vector<Constraint> constraints;
  /// The settled letter of each of the instruction's operands.
  std::string letters;
  /// For each, the number of the vector that it is in, from 1, or else 0.
  std::vector<int> vectors;
};

std::optional<Fitted> fit_to(std::string_view pattern, const Opcode& opcode,
                             const PtxInstruction& instruction) {
  Fitted fitted{instruction.opcode + (pattern.empty() ? "" : " ")};
  const auto placeholder = [&](Constraint constraint) {
    fitted.constraints.push_back(constraint);
    return '%' + std::to_string(fitted.constraints.size() - 1);
  };
  bool in_vector = false;
  int vectors = 0;
  for (const char sign : pattern) {
    if (!is_letter(sign)) {
      if (sign == '{') ++vectors;
      in_vector = sign == '{' || (in_vector && sign != '}');
      fitted.text += sign;
      continue;
    }
    const PtxOperand& operand = instruction.operands[fitted.letters.size()];
    const char letter = fitted.letters.append(1, settled(sign, opcode, operand)).back();
    if (!fits_place(letter, opcode, operand, in_vector)) return std::nullopt;
    fitted.vectors.push_back(in_vector ? vectors : 0);
    const std::string name =
        operand.value ? placeholder(constraint_of(letter, instruction.preserves)) : "_";
    fitted.text += sign == 'm' && letter == 't' ? '[' + name + ']' : name;
    if (operand.offset) fitted.text += '+' + placeholder({.form = Form::Immediate});
  }
  fitted.text += ';';
  if (instruction.guard) fitted.text.insert(0, '@' + placeholder({.form = Form::Predicate}) + ' ');
  return fitted;
}

bool applies(const PtxSyntax& syntax, const Opcode& opcode) {
  return std::ranges::all_of(syntax.needs, [&](std::string_view need) { return opcode.has(need); });
}

std::optional<Fitted> fit(const Opcode& opcode, const PtxInstruction& instruction) {
  for (const PtxSyntax& syntax : syntaxes_of(opcode)) {
    if (!applies(syntax, opcode)) continue;
    const auto pattern = spelled_out(syntax.pattern, opcode, instruction.operands.size());
    if (auto fitted = pattern ? fit_to(*pattern, opcode, instruction) : std::nullopt) return fitted;
  }
  return std::nullopt;
}

/// The type that a bare literal takes as operand `index`. No type if it needs one of its own.
DType literal_type(const PtxInstruction& instruction, const Fitted& fitted, std::size_t index,
                   const Opcode& opcode, const Operand& literal) {
  const char letter = fitted.letters[index];
  const std::string_view type = type_of_place(letter, opcode);
  if (const DType real = float_named(type)) return real;
  // Where the instruction only moves bits, it goes with the floats of its vector.
  for (std::size_t i = 0; i < fitted.vectors.size() && fitted.vectors[index] != 0; ++i) {
    const DType other = type_of(instruction.operands[i]);
    if (fitted.vectors[i] == fitted.vectors[index] && other.is_float() && other.is_scalar())
      return other;
  }
  if (std::holds_alternative<bool>(literal.value())) return boolean;
  const Wide* number = std::get_if<Wide>(&literal.value());
  if (number == nullptr) return {};
  const int bits = !type.empty()   ? bits_of_type(type)
                   : letter == 'q' ? 64
                   : letter == 'h' ? 16
                   : letter == 'b' ? 8
                                   : 32;
  for (const DType candidate : {int8, uint8, int16, uint16, int32, uint32, int64, uint64}) {
    if (candidate.bits() == bits && fits(*number, candidate)) return candidate;
  }
  return {};
}

Result<Operand> converted(Builder& out, const PtxInstruction& instruction, const Fitted& fitted,
                          std::size_t index, const Opcode& opcode) {
  const PtxOperand& operand = instruction.operands[index];
  const char letter = fitted.letters[index];
  const Operand& value = operand.value.value();
  if (letter == 's' && is_pointer(operand)) return Operand(out.call(op::kGenericToShared, {value}));
  if (is_among(letter, "gG") && !is_pointer(operand))
    return Operand(out.call(op::kReinterpret, {value}, {}, {out.pointer_type(out.void_type())}));
  if (value.expr() != nullptr) return value;
  if (const DType type = literal_type(instruction, fitted, index, opcode, value))
    return Operand(out.convert(value, type));
  return error(Code::Type, "a bare number here does not suit `{}`", opcode.text())
      .help("give it a type, as in T.float32(1.0) or T.uint32(1)");
}

Diagnostic no_form(const Opcode& opcode, std::size_t count) {
  constexpr std::string_view kWayOut = "T.asm takes any instruction, with its operands spelled out";
  if (syntaxes_of(opcode).empty()) {
    return error(Code::UnknownName, "the operands of `{}` are not known", opcode.text())
        .help(std::string(kWayOut));
  }
  return error(Code::Operands, "no form of `{}` takes these {} operands", opcode.text(), count)
      .note("the results come first, and each is a mutable scalar or an element of a tensor")
      .note("a predicate is a bool or T.ptx.pred(x), and an address is a pointer or an integer")
      .note("a float does not suit a place for an integer, nor a signed integer one for a float")
      .help(std::string(kWayOut));
}

/// The text of one instruction: "@%2 ", an opcode, and what follows it.
struct Line {
  bool is_guarded;
  std::string_view opcode;
  std::string_view operands;
};

Line parts_of(std::string_view text) {
  const bool is_guarded = text.starts_with('@');
  if (is_guarded) text.remove_prefix(text.find(' ') + 1);
  const std::size_t end = std::min(text.find_first_of(" ;"), text.size());
  return {is_guarded, text.substr(0, end), text.substr(end)};
}

/// The operands in the order in which the text names them. Only a vector has sinks of the user's.
std::optional<std::vector<PtxOperand>> operands_in(std::string_view text, const Asm& assembly) {
  std::vector<PtxOperand> operands;
  bool in_vector = false;
  for (std::size_t next = 0; !text.empty();) {
    const auto [before, number] = take_piece(text);
    for (const char sign : before) {
      in_vector = sign == '{' || (in_vector && sign != '}');
      if (in_vector && sign == '_') operands.emplace_back();
    }
    if (!number) continue;
    if (*number != next++) return std::nullopt;
    const Expr value = assembly.operands[*number];
    const Constraint constraint = assembly.constraints[*number];
    if (before == "+" && !operands.empty()) {
      operands.back().offset = value;
    } else if (constraint.writes()) {
      if (!as_call(value, op::kAddressOf)) return std::nullopt;
      operands.push_back({.value = value, .is_written = true});
    } else {
      operands.push_back({value, constraint.form == Form::Predicate && value.dtype() != boolean});
    }
  }
  return operands;
}

}  // namespace

bool has_form(const PtxInstruction& instruction) {
  return fit(Opcode(instruction.opcode), instruction).has_value();
}

Result<Expr> call_ptx(Builder& out, const PtxInstruction& instruction) {
  const Opcode opcode(instruction.opcode);
  const auto is_in_opcode = [](char sign) {
    return is_letter(sign) || is_among(sign, "0123456789_.:");
  };
  if (!std::ranges::all_of(opcode.text(), is_in_opcode))
    return error(Code::Syntax, "`{}` is no opcode", opcode.text()).help("T.asm takes any text");
  const std::optional<Fitted> fitted = fit(opcode, instruction);
  if (!fitted) return no_form(opcode, instruction.operands.size());

  Operands operands;
  operands.reserve(fitted->constraints.size());
  for (std::size_t i = 0; i < instruction.operands.size(); ++i) {
    const PtxOperand& operand = instruction.operands[i];
    if (operand.value) operands.push_back(TRY(converted(out, instruction, *fitted, i, opcode)));
    if (operand.offset) operands.push_back(*operand.offset);
  }
  if (instruction.guard) operands.push_back(*instruction.guard);
  return call_asm(out, fitted->text, fitted->constraints, operands);
}

std::optional<PtxInstruction> as_ptx(const Asm& assembly) {
  const Line line = parts_of(assembly.text);
  auto operands = operands_in(line.operands, assembly);
  if (!operands || (line.is_guarded && assembly.operands.empty())) return std::nullopt;
  PtxInstruction instruction{std::string(line.opcode), *std::move(operands)};
  if (line.is_guarded) instruction.guard = assembly.operands.back();

  const Opcode opcode(line.opcode);
  std::optional<Fitted> fitted = fit(opcode, instruction);
  if (fitted && fitted->constraints != assembly.constraints && line.is_guarded) {
    instruction.preserves = true;
    fitted = fit(opcode, instruction);
  }
  if (!fitted || fitted->text != assembly.text || fitted->constraints != assembly.constraints)
    return std::nullopt;
  for (std::size_t i = 0; i < instruction.operands.size(); ++i) {
    PtxOperand& operand = instruction.operands[i];
    const char letter = fitted->letters[i];
    if (!operand.value) continue;
    if (is_among(letter, "sgG") && is_pointer(operand) == (letter == 's')) return std::nullopt;
    operand.is_only_read = letter == 'g';
    const auto number = expr_of(operand)->as_int();
    if (number && literal_type(instruction, *fitted, i, opcode, *number) == type_of(operand))
      operand.value = *number;
  }
  return instruction;
}

bool touches_memory(const Asm& assembly) {
  if (assembly.text.find(';') + 1 != assembly.text.size()) return true;
  const std::span<const PtxSyntax> syntaxes = syntaxes_of(Opcode(parts_of(assembly.text).opcode));
  return syntaxes.empty() || syntaxes.front().touches_memory;
}

}  // namespace flatir::ir
