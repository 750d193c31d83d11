#include <flatir/ir/assembly/asm.h>

#include <algorithm>
#include <bit>
#include <charconv>

namespace flatir::ir {
namespace {

using Access = Constraint::Access;
using Form = Constraint::Form;

/// The text and the constraints come before the operands.
constexpr std::size_t kFirstOperand = 2;

std::optional<Constraint> take_constraint(std::string_view& rest) {
  Constraint taken;
  if (rest.starts_with('=')) taken.access = Access::Write;
  if (rest.starts_with('+')) taken.access = Access::Update;
  rest.remove_prefix(taken.writes() ? 1 : 0);
  if (rest.empty()) return std::nullopt;
  taken.form = static_cast<Form>(rest[0]);
  const bool known = taken.form == Form::Register || taken.form == Form::Predicate ||
                     taken.form == Form::Byte || (taken.form == Form::Immediate && !taken.writes());
  const bool is_last = rest.size() == 1;
  if (!known || !(is_last || (rest[1] == ',' && rest.size() > 2))) return std::nullopt;
  rest.remove_prefix(is_last ? 1 : 2);
  return taken;
}

/// What the operand should have been, or nothing if it is fine.
std::optional<std::string_view> objection_to(Constraint constraint, Expr operand) {
  const auto unless = [](bool fits, std::string_view wanted) {
    return fits ? std::nullopt : std::optional(wanted);
  };
  if (constraint.writes() && !operand.type().is<PtrType>()) return "the address of an element";
  const DType type = carried_type(constraint, operand);
  const auto bits = static_cast<unsigned>(type.total_bits());
  switch (constraint.form) {
    case Form::Register:
      if (!constraint.writes() && operand.type().is<PtrType>()) return std::nullopt;
      return unless(!type.is_bool() && bits >= 8 && bits <= 128 && std::has_single_bit(bits),
                    "a pointer, or a number of 8, 16, 32, 64 or 128 bits");
    case Form::Predicate:
      return unless(type.is_scalar() && type.has_arithmetic() && !type.is_float(),
                    "a bool or an integer");
    case Form::Byte: return unless(!type.is_bool() && bits == 8, "a number of 8 bits");
    case Form::Immediate: break;
  }
  return unless(type.is_scalar() && type.has_arithmetic() && (!type.is_float() || bits >= 32),
                "an integer, a float32 or a float64");
}

Result<> check_asm(Node node) {
  const List<Expr> args = node.to<Call>().args();
  const List<Expr> operands = args.drop(kFirstOperand);
  std::string_view constraints = args[1].to<StringImm>().value();
  for (std::size_t i = 0; i < operands.size() || !constraints.empty(); ++i) {
    const std::optional<Constraint> constraint = take_constraint(constraints);
    if (!constraint || i == operands.size())
      return error(Code::Operands, "PTX needs one constraint for each operand, as in \"=r,r,n\"");
    if (const auto wanted = objection_to(*constraint, operands[i])) {
      return error(Code::Type, "operand %{} of this PTX must be {}, but it is {}", i, *wanted,
                   describe(operands[i].type()));
    }
  }
  std::string_view rest = args[0].to<StringImm>().value();
  if (rest.find('\0') != std::string_view::npos)
    return error(Code::Operands, "PTX cannot hold a NUL character");
  while (!rest.empty()) {
    const std::optional<std::size_t> number = take_piece(rest).operand;
    if (number && *number >= operands.size()) {
      return error(Code::Operands, "this PTX names %{}, but it has {} operands", *number,
                   operands.size())
          .help("they count from %0: first the outputs, then the updates, then the inputs");
    }
  }
  return {};
}

}  // namespace

std::optional<Asm> Asm::of(Node node) {
  const std::optional<Call> call = as_call(node, op::kAsm);
  if (!call) return std::nullopt;
  Asm parts{call->args()[0].to<StringImm>().value(), {}, call->args().drop(kFirstOperand)};
  parts.constraints.reserve(parts.operands.size());
  std::string_view rest = call->args()[1].to<StringImm>().value();
  while (const auto constraint = take_constraint(rest)) parts.constraints.push_back(*constraint);
  return parts;
}

std::vector<Expr> results_of(Node node) {
  std::vector<Expr> results;
  const std::optional<Asm> assembly = Asm::of(node);
  for (std::size_t i = 0; assembly && i < assembly->operands.size(); ++i) {
    if (assembly->constraints[i].writes()) results.push_back(assembly->operands[i]);
  }
  return results;
}

DType carried_type(Constraint constraint, Expr operand) {
  return constraint.writes() ? operand.type().to<PtrType>().element_type().prim() : operand.dtype();
}

bool is_element(const Operand& operand) {
  const auto load = operand.expr() != nullptr ? operand.expr()->as<TensorLoad>() : std::nullopt;
  return load && (load->indices().empty() || load->indices().back().dtype().is_scalar());
}

Expr call_asm(Builder& out, std::string_view text, std::span<const Constraint> constraints,
              const Operands& operands) {
  std::string spelled;
  Operands args(kFirstOperand, 0);
  args.reserve(kFirstOperand + operands.size());
  for (std::size_t i = 0; i < operands.size(); ++i) {
    const auto [access, form] = constraints[i];
    if (i != 0) spelled += ',';
    if (access != Access::Read) spelled += access == Access::Write ? '=' : '+';
    spelled += static_cast<char>(form);
    args.push_back(operands[i]);
    if (access == Access::Read) continue;
    const auto element = operands[i].expr()->to<TensorLoad>();
    args.back() = out.address_of(element.source(), element.indices().to_vector<Operand>());
  }
  args[0] = out.string(text);
  args[1] = out.string(spelled);
  return out.call(out.op(op::kAsm), args, out.void_type());
}

AsmPiece take_piece(std::string_view& rest) {
  const std::size_t sign = rest.find('%');
  if (sign == std::string_view::npos) return {std::exchange(rest, {})};
  const std::string_view whole = std::exchange(rest, rest.substr(sign + 1));
  std::size_t number = SIZE_MAX;
  const char* end = std::from_chars(rest.begin(), rest.end(), number).ptr;
  if (end != rest.begin()) {
    rest = {end, rest.end()};
    return {whole.substr(0, sign), number};
  }
  rest.remove_prefix(rest.starts_with('%') ? 1 : 0);
  return {whole.substr(0, sign + 1)};
}

Operator asm_row() {
  return {.name = std::string(op::kAsm),
          .parameters = {{"text", Accepts::Text}, {"constraints", Accepts::Text}},
          .rest = Accepts::Any,
          .place = Place::Device,
          .check = check_asm,
          .summary = "Inline PTX, with operands as in CUDA's `asm`."};
}

}  // namespace flatir::ir
