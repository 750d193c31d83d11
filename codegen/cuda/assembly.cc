// The code that a user spells out: PTX becomes an `asm` statement where it stands, and a snippet of
// CUDA goes above the kernels.

#include <flatir/codegen/cuda/function_emitter.h>
#include <flatir/ir/assembly/instruction.h>
#include <flatir/ir/builtins.h>
#include <flatir/support/strings.h>

#include <algorithm>

namespace flatir::codegen {

using namespace ir;

namespace {

using Form = Constraint::Form;

/// How a value crosses into inline assembly, which has no register of 1 or 8 bits and takes no
/// class.
struct Carrier {
  std::string_view type;
  char letter;
  /// Whether the value already is of a type that the letter takes.
  bool is_direct;
};

Carrier carrier_of(Form form, DType value) {
  if (!value) return {"const void*", 'l', true};
  const bool is_plain = value.is_scalar() && value.is_integer();
  if (form == Form::Predicate) return {"uint32_t", 'r', is_plain && value.bits() == 32};
  if (value == float32) return {"float", 'f', true};
  if (value == float64) return {"double", 'd', true};
  switch (value.total_bits()) {
    case 128: return {"unsigned __int128", 'q', false};
    case 64: return {"uint64_t", 'l', is_plain};
    case 32: return {"uint32_t", 'r', is_plain};
    default: return {"uint16_t", 'h', is_plain && value.bits() == 16};
  }
}

std::string into_carrier(Form form, DType type, const Text& value) {
  const Carrier carrier = carrier_of(form, type);
  if (carrier.is_direct) return value.code;
  if (form == Form::Predicate) return fmt::format("uint32_t(bool({}))", value.code);
  if (type == int8 || type == uint8) return fmt::format("uint16_t({})", value.code);
  if (type.total_bits() == 8) return fmt::format("uint16_t(bit_cast<uint8_t>({}))", value.code);
  return fmt::format("bit_cast<{}>({})", carrier.type, value.code);
}

std::string out_of_carrier(Form form, DType type, std::string_view carried) {
  if (form == Form::Predicate) return fmt::format("{}({})", type_name(type), carried);
  return type.total_bits() == 8 ? fmt::format("bit_cast<{}>(uint8_t({}))", type_name(type), carried)
                                : fmt::format("bit_cast<{}>({})", type_name(type), carried);
}

std::string immediate_text(Value value) {
  if (value.type == float32) return fmt::format("0f{:08X}", value.bits);
  return value.type == float64 ? fmt::format("0d{:016X}", value.bits)
                               : fmt::format("{}", value.integer());
}

/// Adds PTX to the inside of a C string that inline assembly reads.
void append_escaped(std::string& literal, std::string_view ptx) {
  for (const char sign : ptx) {
    if (sign == '%') {
      literal += "%%";
    } else if (sign == '\n') {
      literal += "\\n";
    } else if (sign < ' ' || sign > '~' || sign == '"' || sign == '\\' || sign == '?') {
      literal += fmt::format("\\{:03o}", static_cast<unsigned char>(sign));
    } else {
      literal += sign;
    }
  }
}

/// Whether the text is sure to be a single instruction, with no label, declaration or comment.
bool is_one_instruction(std::string_view text) {
  // A colon that stands alone ends a label. Those in modifiers come in pairs.
  for (auto at = text.find(':'); at != std::string_view::npos; at = text.find(':', at + 2)) {
    if (!text.substr(at).starts_with("::")) return false;
  }
  return std::ranges::count(text, ';') <= 1 && text.find(".reg") == std::string_view::npos &&
         text.find("//") == std::string_view::npos;
}

/// One `asm` statement under construction. CUDA numbers its outputs before its inputs.
class AsmStatement {
 public:
  explicit AsmStatement(const Asm& parts)
      : parts_(parts),
        is_single_(is_one_instruction(parts.text)),
        next_input_(std::ranges::count_if(parts.constraints, &Constraint::writes)) {}

  void add_immediate(Value value) { names_.push_back(immediate_text(value)); }

  void add_input(Form form, DType type, const Text& value) {
    inputs_.push_back(
        fmt::format("\"{}\"({})", carrier_of(form, type).letter, into_carrier(form, type, value)));
    add_name(next_input_++, {.form = form});
  }

  void add_output(Constraint constraint, DType type, const Text& place, Names& names) {
    // Where a guard is false, a result keeps its value. To the compiler, that is an update.
    if (parts_.text.find('@') != std::string_view::npos)
      constraint.access = Constraint::Access::Update;
    const Carrier carrier = carrier_of(constraint.form, type);
    const bool updates = constraint.access == Constraint::Access::Update;
    const std::string held = carrier.is_direct ? place.code : names.claim("carried");
    if (!carrier.is_direct) {
      before += fmt::format("{} {}{}; ", carrier.type, held,
                            updates ? " = " + into_carrier(constraint.form, type, place) : "");
      after_ += fmt::format(" {} = {};", place.code, out_of_carrier(constraint.form, type, held));
    }
    add_name(outputs_.size(), constraint);
    // Without `&`, an input of the same value may share the register, and be read after it changed.
    outputs_.push_back(fmt::format("\"{}{}{}\"({})", updates ? '+' : '=', is_single_ ? "" : "&",
                                   carrier.letter, held));
  }

  /// Always volatile, so that instructions stay in the order in which they were written.
  [[nodiscard]] std::string text() const {
    std::string ptx;
    for (std::string_view rest = parts_.text; !rest.empty();) {
      const auto [words, operand] = take_piece(rest);
      append_escaped(ptx, words);
      if (operand) ptx += names_[*operand];
    }
    // A scope of its own lets the same labels and registers be declared again.
    if (!bridge_in_.empty() || !is_single_)
      ptx = fmt::format("{{ {}{}\\n{}}}", bridge_in_, ptx, bridge_out_);
    const auto part = [](const std::vector<std::string>& operands) {
      return operands.empty() ? " :" : " : " + comma_list(operands);
    };
    const std::string statement =
        fmt::format("asm volatile(\"{}\"{}{}{});", ptx, part(outputs_), part(inputs_),
                    touches_memory(parts_) ? " : \"memory\"" : "");
    return before.empty() ? statement : fmt::format("{{ {}{}{} }}", before, statement, after_);
  }

  /// Declarations that must come first.
  std::string before;

 private:
  /// A predicate or a byte gets a register of its own kind, which is copied from and to the
  /// carrier.
  void add_name(std::size_t number, Constraint constraint) {
    if (constraint.form == Form::Register) return names_.push_back(fmt::format("%{}", number));
    const bool is_byte = constraint.form == Form::Byte;
    const std::string& name = names_.emplace_back(fmt::format("operand_{}", number));
    bridge_in_ += fmt::format(".reg .{} {}; ", is_byte ? "b8" : "pred", name);
    if (constraint.access != Constraint::Access::Write) {
      bridge_in_ += is_byte ? fmt::format("cvt.u8.u16 {}, %{}; ", name, number)
                            : fmt::format("setp.ne.b32 {}, %{}, 0; ", name, number);
    }
    if (constraint.writes()) {
      bridge_out_ += is_byte ? fmt::format("cvt.u16.u8 %{}, {}; ", number, name)
                             : fmt::format("selp.b32 %{}, 1, 0, {}; ", number, name);
    }
  }

  const Asm& parts_;
  bool is_single_;
  std::size_t next_input_;
  /// What stands in the PTX for each operand.
  std::vector<std::string> names_;
  std::vector<std::string> outputs_;
  std::vector<std::string> inputs_;
  std::string bridge_in_;
  std::string bridge_out_;
  std::string after_;
};

}  // namespace

Text FunctionEmitter::place_of(Expr address) {
  const std::optional<Call> of_element = as_call(address, op::kAddressOf);
  if (!of_element) return {'*' + expression(address).within(Precedence::Unary), Precedence::Unary};
  const auto tensor = of_element->args()[0].to<Var>();
  const std::optional<Expr> index = flat_index(address, tensor, of_element->args().drop(1));
  return index ? element(tensor, expression(*index)) : Text();
}

void FunctionEmitter::assembly(const Asm& parts, Node at) {
  const bool order_shows =
      std::ranges::any_of(parts.operands, [&](Expr operand) { return has_effects(operand); });
  const std::size_t outer = names_.mark();
  AsmStatement statement(parts);
  for (std::size_t i = 0; i < parts.operands.size(); ++i) {
    const Expr operand = parts.operands[i];
    const Constraint constraint = parts.constraints[i];
    if (constraint.form == Form::Immediate) {
      if (!operand.constant()) {
        fail(error(Code::Unsupported, "this instruction takes a constant here")
                 .at(operand.location().span ? operand.location() : at.location())
                 .help("a loop's variable is one only in T.unroll"),
             at);
        return;
      }
      statement.add_immediate(operand.constant().value());
      continue;
    }
    Text text = constraint.writes() ? place_of(operand) : expression(operand);
    // Where a result goes is settled before the instruction runs, which may change its index.
    if (constraint.writes() ? order_shows || contains<TensorLoad>(operand)
                            : order_shows && !kShareable.contains(operand.kind())) {
      const std::string name = names_.claim("operand");
      statement.before += fmt::format("{} {} = {}; ", constraint.writes() ? "auto&" : "const auto",
                                      name, std::exchange(text, {name}).code);
    }
    const DType type = carried_type(constraint, operand);
    constraint.writes() ? statement.add_output(constraint, type, text, names_)
                        : statement.add_input(constraint.form, type, text);
  }
  line(statement.text());
  names_.release(outer);
}

Text FunctionEmitter::call_snippet(const FuncCall& snippet, Call node) {
  const std::uint64_t site = first_site_ + node.id();
  const std::string caller =
      unit_.snippets.add(snippet, unit_.options.sites ? std::optional(site) : std::nullopt);
  const Text called = in_order(snippet.args.to_vector(), [&](std::span<const Text> given) {
    return call_text(caller, given);
  });
  return {fmt::format("({}){}", type(node.type(), node), called.code), Precedence::Unary};
}

}  // namespace flatir::codegen
