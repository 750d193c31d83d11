#include <flatir/codegen/cuda/instructions.h>
#include <flatir/support/c_names.h>

#include <algorithm>

namespace flatir::codegen {

using namespace ir;

namespace {

constexpr std::size_t kPerLine = 8;
constexpr std::int64_t kMaxRegisters = 256;

bool is_literal(const Parameter& parameter) {
  return parameter.accepts == Accepts::Constant || parameter.accepts == Accepts::Text;
}

std::string literal(Expr operand) {
  return operand.is<StringImm>() ? std::string(operand.to<StringImm>().value())
                                 : std::to_string(operand.as_int().value_or(0));
}

std::string_view take_name(std::string_view& text) {
  if (const std::size_t close = text.find('}'); text.starts_with('{') && close != text.npos) {
    return std::exchange(text, text.substr(close + 1)).substr(1, close - 1);
  }
  const auto* end = std::ranges::find_if_not(text, is_in_c_name);
  const std::string_view name(text.begin(), end);
  text.remove_prefix(name.size());
  return name;
}

/// For "value.bits" and its kin: that property of the type of an operand, or of the result.
std::optional<std::string> type_property(std::string_view name, const Operator& row, Call call) {
  const std::size_t dot = name.find('.');
  if (dot == std::string_view::npos) return std::nullopt;
  const std::optional<std::size_t> position = row.position(name.substr(0, dot));
  const DType type = position ? call.args()[*position].dtype() : call.dtype();
  const std::string_view property = name.substr(dot + 1);
  if (property == "bits") return std::to_string(type.bits());
  const bool is_signed = type.is_signed() && property != "unsigned_type";
  return fmt::format("{}{}", type.is_float() ? 'f' : is_signed ? 's' : 'u', type.bits());
}

/// Resolves `?name(text)` and the literal operands, and asks `operand` for every other `$name`.
template <class Operand>
std::string expand(std::string_view text, const Operator& row, Call call, const Operand& operand) {
  std::string out;
  while (!text.empty()) {
    const char letter = text.front();
    std::string_view rest = text.substr(1);
    const std::string_view name = letter == '$' || letter == '?' ? take_name(rest) : "";
    const std::optional<std::size_t> position = row.position(name);
    if (letter == '?' && position && rest.starts_with('(')) {
      const std::size_t close = std::min(rest.find(')'), rest.size() - 1);
      const Expr value = call.args()[*position];
      if (value.as_int() != 0 && !(value.is<StringImm>() && literal(value).empty())) {
        out += expand(rest.substr(1, close - 1), row, call, operand);
      }
      text = rest.substr(close + 1);
    } else if (const auto property = type_property(name, row, call)) {
      out += *property;
      text = rest;
    } else if (letter == '$' && (position || name == "result")) {
      out += position && is_literal(row.parameters[*position]) ? literal(call.args()[*position])
                                                               : operand(name, position);
      text = rest;
    } else {
      const std::string_view plain = text.substr(0, text.find_first_of("$?", 1));
      out += plain;
      text.remove_prefix(plain.size());
    }
  }
  return out;
}

/// The instruction with its operands still as `$name`.
std::string form_of(const Operator& row, Call call) {
  return expand(row.ptx, row, call,
                [](std::string_view name, auto) { return '$' + std::string(name); });
}

/// How inline assembly takes a number.
struct Register {
  std::string type;
  char constraint;
  std::string_view member{};
};

Register register_for(DType type) {
  if (type.is_bool()) return {"uint32_t", 'r'};
  if (type == float32 || type == float64) return {type_name(type), type == float32 ? 'f' : 'd'};
  return {type_name(type),
          type.bits() == 64   ? 'l'
          : type.bits() == 32 ? 'r'
                              : 'h',
          type.is_float() ? ".bits" : ""};
}

Register register_for(Accepts accepts, Expr operand) {
  switch (accepts) {
    case Accepts::Integer16: return {"uint16_t", 'h'};
    case Accepts::Integer64: return {"uint64_t", 'l'};
    case Accepts::Pointer: return {"const void*", 'l'};
    case Accepts::TensorMap: return {"const TensorMap&", 'l'};
    case Accepts::Number:
    case Accepts::Float: return register_for(operand.dtype());
    default: return {"uint32_t", 'r'};
  }
}

/// Results that are floats stay floats: moves between kinds of register would make the assembler
/// serialise wgmma. What is only read goes as bits, which is the one way to give a tf32.
Register register_of(const Parameter& parameter, Expr pointer) {
  const bool is_float = pointer.type().to<PtrType>().element_type().prim() == float32;
  return register_for(is_float && parameter.accepts != Accepts::RegistersIn ? float32 : uint32);
}

std::string key_of(const Operator& row, Call call) {
  std::string key = row.name + form_of(row, call);
  if (call.dtype()) key += to_string(call.dtype());
  for (std::size_t i = 0; i < row.parameters.size(); ++i) {
    const Accepts accepts = row.parameters[i].accepts;
    if (accepts == Accepts::Number || accepts == Accepts::Float)
      key += to_string(call.args()[i].dtype());
    if (row.parameters[i].count) key += register_of(row.parameters[i], call.args()[i]).constraint;
    if (is_literal(row.parameters[i])) key += ',' + literal(call.args()[i]);
  }
  return key;
}

std::string join(std::span<const std::string> items, std::string_view line_break) {
  std::string text;
  for (std::size_t i = 0; i < items.size(); ++i) {
    text += fmt::format("{}{}", i == 0 ? "" : i % kPerLine == 0 ? line_break : ", ", items[i]);
  }
  return text;
}

/// As adjacent string literals, in a scope of its own if it declares anything.
std::string quoted(std::string ptx) {
  if (ptx.starts_with(".reg")) ptx = "{\n" + ptx + "\n}";
  std::string text = "\"";
  for (const char letter : ptx) text += letter == '\n' ? "\\n\"\n      \"" : std::string(1, letter);
  return text + '"';
}

/// One function under construction. Assembly numbers its outputs before its inputs.
struct Wrapper {
  std::vector<std::string> parameters;
  std::string setup;
  std::vector<std::string> outputs;
  std::vector<std::string> inputs;
  /// For each operand by name: whether it is an output, its first position and its registers.
  struct Slot {
    bool output;
    std::size_t first;
    std::int64_t registers;
  };
  std::map<std::string, Slot, std::less<>> slots;

  void add(const Parameter& parameter, Call call, Expr operand) {
    const std::string& name = parameter.name;
    const std::string_view mode = parameter.accepts == Accepts::RegistersOut     ? "="
                                  : parameter.accepts == Accepts::RegistersInOut ? "+"
                                                                                 : "";
    std::vector<std::string>& list = mode.empty() ? inputs : outputs;
    Slot& slot = slots[name] = {!mode.empty(), list.size(), 0};
    if (parameter.count) {
      slot.registers = std::clamp<std::int64_t>(parameter.count(call.args()), 1, kMaxRegisters);
      const std::string_view qualifier = mode.empty() ? "const " : "";
      const Register word = register_of(parameter, operand);
      if (word.constraint == 'f') {
        parameters.push_back("float* " + name);
      } else {
        parameters.push_back(fmt::format("{}void* {}_pointer", qualifier, name));
        setup += fmt::format("  {0}auto* {1} = static_cast<{0}uint32_t*>({1}_pointer);\n",
                             qualifier, name);
      }
      for (std::int64_t i = 0; i < slot.registers; ++i)
        list.push_back(fmt::format("\"{}{}\"({}[{}])", mode, word.constraint, name, i));
    } else if (parameter.accepts == Accepts::SharedPointer) {
      parameters.push_back("const void* " + name);
      list.push_back(fmt::format("\"r\"(shared_address({}))", name));
    } else {
      const Register passed = register_for(parameter.accepts, operand);
      parameters.push_back(passed.type + ' ' + name);
      list.push_back(fmt::format("\"{}\"({}{}{})", passed.constraint,
                                 parameter.accepts == Accepts::TensorMap ? "&" : "", name,
                                 passed.member));
    }
  }

  [[nodiscard]] std::string placeholder(std::string_view name) const {
    const Slot& slot = slots.find(name)->second;
    const std::size_t first = slot.first + (slot.output ? 0 : outputs.size());
    if (slot.registers == 0) return fmt::format("%{}", first);
    std::vector<std::string> all(slot.registers);
    for (std::size_t i = 0; i < all.size(); ++i) all[i] = fmt::format("%{}", first + i);
    return '{' + join(all, ",\n") + '}';
  }

  /// On one line if it fits, and else with a line for each part.
  [[nodiscard]] std::string statement(const std::string& ptx, bool pure) const {
    const auto spell = [&](std::string_view gap) {
      const auto part = [&](std::span<const std::string> items) {
        return fmt::format("{}:{}{}", gap, items.empty() ? "" : " ", join(items, ",\n        "));
      };
      return fmt::format("asm{}({}{}{}{}{});", pure ? "" : " volatile",
                         gap.substr(gap == " " ? 1 : 0), quoted(ptx), part(outputs), part(inputs),
                         pure ? "" : part(std::array<std::string, 1>{"\"memory\""}));
    };
    const std::string line = spell(" ");
    return line.size() < 98 && line.find('\n') == std::string::npos ? line : spell("\n      ");
  }
};

}  // namespace

Text expand_cuda(const Operator& row, Call call, std::span<const Text> operands) {
  // A template that is one call, with operands for arguments, needs no parentheses at all.
  const std::size_t open = row.cuda.find('(');
  const bool is_call = open != std::string::npos && row.cuda.find(' ') > open &&
                       row.cuda.find(')') + 1 == row.cuda.size() &&
                       row.cuda.find_first_of("+-*/%&|^<>?!~[", open) == std::string::npos;
  const auto operand = [&](std::string_view name, std::optional<std::size_t> position) {
    return position
               ? operands[*position].within(is_call ? Precedence::Conditional : Precedence::Atom)
               : std::string(name);
  };
  return {expand(row.cuda, row, call, operand),
          is_call ? Precedence::Atom : Precedence::Conditional};
}

Result<> Instructions::declare(const Operator& row, Call call) {
  const auto [entry, is_new] = functions_.try_emplace(key_of(row, call));
  if (!is_new) return {};
  Function& function = entry->second;

  Wrapper wrapper;
  const DType result = call.dtype();
  if (result) {
    const Register returned = register_for(result);
    wrapper.setup = fmt::format("  {} result;\n", returned.type);
    wrapper.slots["result"] = {true, 0, 0};
    wrapper.outputs.push_back(
        fmt::format("\"={}\"(result{})", returned.constraint, returned.member));
  }
  std::vector<bool> used(row.parameters.size());
  expand(row.ptx, row, call, [&](std::string_view, std::optional<std::size_t> position) {
    if (position) used[*position] = true;
    return std::string();
  });
  for (std::size_t i = 0; i < used.size(); ++i) {
    if (!used[i]) continue;
    const DType passed = call.args()[i].dtype();
    const Accepts accepts = row.parameters[i].accepts;
    if ((accepts == Accepts::Number || accepts == Accepts::Float) &&
        (passed.is_vector() || passed.bits() <= 8 || passed.bits() > 64)) {
      return error(Code::Unsupported, "`{}` cannot take {} in a register", row.name,
                   to_string(passed));
    }
    function.passed.push_back(i);
    wrapper.add(row.parameters[i], call, call.args()[i]);
  }

  std::string_view stem = row.name;
  for (const std::string_view prefix : {"tirx.", "ptx.", "cuda."})
    stem.remove_prefix(stem.starts_with(prefix) ? prefix.size() : 0);
  function.name = globals_.claim(stem);

  // Inline assembly takes `%%` for the percent sign of a special register.
  std::string escaped;
  for (const char letter : row.ptx) escaped += letter == '%' ? "%%" : std::string(1, letter);
  const std::string ptx = expand(
      escaped, row, call, [&](std::string_view name, auto) { return wrapper.placeholder(name); });
  definitions_ += fmt::format("\n__device__ __forceinline__ {} {}({}) {{\n{}  {}\n{}}}\n",
                              result ? type_name(result) : "void", function.name,
                              join(wrapper.parameters, ",\n    "), wrapper.setup,
                              wrapper.statement(ptx, row.effect == Effect::Pure),
                              result ? "  return result;\n" : "");
  return {};
}

Text Instructions::call(const Operator& row, Call call, std::span<const Text> operands) const {
  const Function& function = functions_.at(key_of(row, call));
  std::vector<Text> passed;
  passed.reserve(function.passed.size());
  for (const std::size_t position : function.passed) passed.push_back(operands[position]);
  return call_text(function.name, passed);
}

}  // namespace flatir::codegen
