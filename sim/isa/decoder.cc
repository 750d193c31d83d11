#include <flatir/sim/isa/dataflow.h>
#include <flatir/sim/isa/decoder.h>
#include <flatir/sim/isa/lanewise.h>
#include <flatir/sim/isa/requirements.h>

#include <algorithm>
#include <charconv>
#include <ranges>

namespace flatir::sim {
namespace {

using Form = ptx::Operand::Form;

}  // namespace

bool is_among(std::string_view word, std::string_view choices) {
  for (std::size_t at = 0; !word.empty() && (at = choices.find(word, at)) != std::string_view::npos;
       ++at) {
    const std::size_t end = at + word.size();
    if ((at == 0 || choices[at - 1] == ' ') && (end == choices.size() || choices[end] == ' ')) {
      return true;
    }
  }
  return false;
}

std::vector<Reg> words_of(const std::vector<Reg>& regs) {
  std::vector<Reg> words;
  for (const Reg reg : regs) {
    for (u32 word = 0; word < reg.rows; ++word) words.push_back(reg.word(word));
  }
  return words;
}

Type Type::named(std::string_view name) {
  const bool packed = name.ends_with("x2");
  const u32 elements = packed ? 2 : 1;
  const std::string_view element = name.substr(0, name.size() - (packed ? 2 : 0));
  if (element == "f16") return {name, 16 * elements, kFloat16, elements};
  if (element == "bf16") return {name, 16 * elements, kBFloat16, elements};
  if (element == "e4m3") return {name, 8 * elements, kFloat8E4M3, elements};
  if (element == "e5m2") return {name, 8 * elements, kFloat8E5M2, elements};
  if (element == "e2m1") return {name, 4 * elements, FloatFormat{2, 1, false, false}, elements};
  // Each 6-bit element is padded to a byte.
  if (element == "e2m3") return {name, 8 * elements, FloatFormat{2, 3, false, false}, elements};
  if (element == "e3m2") return {name, 8 * elements, FloatFormat{3, 2, false, false}, elements};
  if (element == "ue8m0") return {name, 8 * elements, FloatFormat{8, 0, false}, elements};
  if (element == "tf32") return {name, 32, FloatFormat{8, 10}};
  if (element == "f32") return {name, 32 * elements, kFloat32, elements};
  if (element == "f64") return {name, 64, FloatFormat{11, 52}};
  u32 bits = 32;
  if (!element.empty()) std::from_chars(element.data() + 1, element.data() + element.size(), bits);
  return {name, bits};
}

Decoder::Decoder(Frame& frame, u32 scope, const ptx::Operation& operation, u32 line)
    : frame(frame),
      scope(scope),
      operation_(operation),
      line_(line),
      first_instruction_(frame.assembly.kernel.code.size()),
      mnemonic_(operation.opcode.substr(0, operation.opcode.find('.'))) {
  for (std::string_view rest = operation.opcode.substr(mnemonic_.size()); !rest.empty();) {
    modifiers_.push_back(rest.substr(1, rest.find('.', 1) - 1));
    rest.remove_prefix(modifiers_.back().size() + 1);
  }
  if (!operation.guard) return;
  guard_ = read({.name = operation.guard->name}, Type::named("pred"));
  reads_ = {{*guard_, 32, RegisterUse::Role::Guard}};
}

bool Decoder::has(std::string_view choices) const {
  return std::ranges::any_of(modifiers_,
                             [&](auto modifier) { return is_among(modifier, choices); });
}

std::string_view Decoder::choose(std::string_view choices) {
  const auto found =
      std::ranges::find_if(modifiers_, [&](auto it) { return is_among(it, choices); });
  if (found == modifiers_.end()) return {};
  const std::string_view modifier = *found;
  modifiers_.erase(found);
  return modifier;
}

std::string_view Decoder::require(std::string_view choices) {
  const std::string_view chosen = choose(choices);
  if (!chosen.empty()) return chosen;
  reject(fmt::format("it is modelled only with one of these modifiers: {}", choices));
  return choices.substr(0, choices.find(' '));
}

void Decoder::ignore(std::string_view choices) {
  std::erase_if(modifiers_, [&](auto modifier) { return is_among(modifier, choices); });
}

std::string_view Decoder::take_prefixed(std::string_view prefix) {
  for (const std::string_view modifier : modifiers_) {
    if (modifier.starts_with(prefix)) return choose(modifier).substr(prefix.size());
  }
  return {};
}

Window Decoder::window(std::string_view choices) {
  const std::string_view space = choose(choices);
  if (space.empty()) return Window::Generic;
  if (space == "global" || space == "const") return Window::Global;
  if (space == "local") return Window::Local;
  if (space.starts_with("param")) return Window::Parameter;
  if (space != "shared::cluster") return Window::Shared;
  return Window::SharedCluster;
}

void Decoder::needs(Feature feature) {
  if (!frame.assembly.features.has(feature))
    reject(fmt::format("it needs .target {}", targets_with(feature)));
}

void Decoder::reject(std::string why) {
  if (complaint_.empty()) complaint_ = std::move(why);
}

const ptx::Operand& Decoder::peek() const {
  const bool exists = has_operand() && !operation_.operands[next_].terms.empty();
  return exists ? operation_.operands[next_] : missing_;
}

const ptx::Operand& Decoder::operand() {
  const ptx::Operand& next = peek();
  if (&next == &missing_) reject("an operand is missing");
  ++next_;
  return next;
}

std::span<const ptx::Term> Decoder::terms(std::size_t count) {
  const ptx::Operand& next = operand();
  if (next.terms.size() == count && (next.form == Form::Plain || next.form == Form::Vector)) {
    return next.terms;
  }
  reject(fmt::format("operand {} should be {} register{}", next_, count, count == 1 ? "" : "s"));
  missing_.terms.resize(std::max(missing_.terms.size(), count));
  return std::span(missing_.terms).first(count);
}

std::optional<Symbol> Decoder::resolve(std::string_view name) {
  const std::optional<Symbol> symbol = frame.symbol(scope, name);
  if (const auto feature = feature_of_special(name)) needs(*feature);
  if (!symbol) reject(fmt::format("`{}` is not declared, or not modelled", name));
  return symbol;
}

Reg Decoder::read(const ptx::Term& term, const Type& type) {
  if (term.name.empty() && type.rows() <= 2)
    return reads_.emplace_back(RegisterUse{constant(term.bits_as(type.name), type.rows())}).reg;
  const std::optional<Symbol> symbol = resolve(term.name);
  if (!symbol) return {0, type.rows()};
  if (symbol->reg.rows < type.rows()) reject(fmt::format("`{}` is too narrow", term.name));
  const Reg reg{symbol->reg.row, type.rows()};
  reads_.push_back({reg, symbol->bits});
  if (!term.negated && term.value == 0) return reg;

  const Reg result = temporary(type.rows());
  if (term.negated) {
    compute(*this, result, {reg}, [](bool p) { return !p; });
  } else if (type.rows() == 1) {
    compute(*this, result, {reg},
            [offset = static_cast<u32>(term.value)](u32 a) { return a + offset; });
  } else {
    compute(*this, result, {reg}, [offset = term.value](u64 a) { return a + offset; });
  }
  return result;
}

Reg Decoder::written(const ptx::Term& term, const Type& type, bool may_be_wider) {
  if (term.name == "_") return temporary(type.rows());
  const std::optional<Symbol> symbol = resolve(term.name);
  if (!symbol) return {0, type.rows()};
  const Reg reg = symbol->reg;
  if (reg.row < 0) reject(fmt::format("`{}` cannot be written", term.name));
  if (reg.rows != type.rows() && !(may_be_wider && reg.rows == 2 && type.rows() == 1)) {
    reject(fmt::format("`{}` has the wrong width", term.name));
  }
  writes_.push_back({reg, symbol->bits});
  return reg;
}

Reg Decoder::source(const Type& type) { return read(terms(1)[0], type); }

Reg Decoder::destination(const Type& type, bool may_be_wider) {
  return written(terms(1)[0], type, may_be_wider);
}

std::pair<Reg, Reg> Decoder::destination_pair(const Type& type) {
  if (peek().form != Form::Pair) return {destination(type), temporary()};
  const ptx::Operand& pair = operand();
  return {written(pair.terms[0], type, false), written(pair.terms[1], Type::named("pred"), false)};
}

std::vector<Reg> Decoder::sources(const Type& type, std::size_t count) {
  std::vector<Reg> regs;
  for (const ptx::Term& term : terms(count)) regs.push_back(read(term, type));
  return regs;
}

std::vector<Reg> Decoder::destinations(const Type& type, std::size_t count, bool may_be_wider) {
  std::vector<Reg> regs;
  for (const ptx::Term& term : terms(count)) regs.push_back(written(term, type, may_be_wider));
  return regs;
}

std::vector<Reg> Decoder::accumulators(std::size_t count) {
  std::vector<Reg> regs = destinations(Type::named("f32"), count);
  writes_.clear();
  return regs;
}

std::vector<Reg> Decoder::carried(std::vector<Reg> sources) {
  for (RegisterUse& use : reads_ | std::views::reverse | std::views::take(sources.size())) {
    if (use.role == RegisterUse::Role::Value && std::ranges::count(sources, use.reg) != 0)
      use.role = RegisterUse::Role::Carried;
  }
  return sources;
}

Address Decoder::address(Window window) {
  const ptx::Operand& next = operand();
  if (next.form != Form::Address) reject(fmt::format("operand {} should be an address", next_));
  has_coordinates_ |= next.terms.size() > 1;
  const ptx::Term& term = next.terms[0];
  if (term.name.empty()) return {constant(0, 2), term.value, window};
  const Symbol symbol = resolve(term.name).value_or(Symbol{});
  reads_.push_back({symbol.reg, symbol.bits, RegisterUse::Role::Address});
  if (symbol.storage == ptx::Storage::Local) window = Window::Local;
  if (window == Window::Generic && symbol.storage == ptx::Storage::Shared) window = Window::Shared;
  if (window == Window::Generic && symbol.storage == ptx::Storage::Parameter)
    window = Window::Parameter;
  return {symbol.reg, term.value, window};
}

std::vector<Reg> Decoder::coordinates(std::size_t count) {
  std::vector<Reg> regs;
  if (std::exchange(has_coordinates_, false)) {
    for (const ptx::Term& term : std::span(operation_.operands[next_ - 1].terms).subspan(1)) {
      regs.push_back(read(term, Type::named("s32")));
    }
  }
  if (regs.size() != count) reject(fmt::format("it needs {} coordinates", count));
  return regs;
}

s64 Decoder::immediate() {
  const ptx::Term& term = terms(1)[0];
  if (!term.name.empty()) reject(fmt::format("operand {} should be a constant", next_));
  return static_cast<s64>(term.value);
}

LabelId Decoder::label(std::string_view name) {
  const auto target = frame.label(scope, name);
  if (!target) reject(fmt::format("there is no label `{}`", name));
  return target ? target->id : frame.end;
}

Instruction& Decoder::emit(Action action) {
  return frame.assembly.kernel.code.emplace_back(
      Instruction{.run = std::move(action),
                  .guard = guard_,
                  .guard_flip = operation_.guard && operation_.guard->negated ? kAllLanes : 0,
                  .opcode = operation_.opcode,
                  .ptx_line = operation_.ptx_line,
                  .line = line_});
}

void Decoder::copy(const std::vector<Reg>& out, const std::vector<Reg>& in) {
  Instruction& move = emit([to = words_of(out), from = words_of(in)](Warp& warp) {
    for (std::size_t at = 0; at < to.size(); ++at) warp.write(to[at], *warp[from[at]]);
    return Step::Next;
  });
  move.is_move = true;
}

void Decoder::emit_nothing() {
  emit([](Warp&) { return Step::Next; });
}

void Decoder::extend(Reg reg, const Type& type) {
  if (reg.rows == type.rows()) return;
  const s32 kept = type.is_signed() ? -1 : 0;
  compute(*this, reg.word(1), {reg}, [kept](s32 low) { return low >> 31 & kept; });
}

Result<> Decoder::finish() {
  if (!modifiers_.empty()) reject(fmt::format("the modifier .{} is not modelled", modifiers_[0]));
  if (has_operand() || has_coordinates_) reject("it has more operands than are modelled");
  if (!complaint_.empty()) {
    return error(Code::Simulation, "PTX line {}: cannot simulate `{}`: {}", operation_.ptx_line,
                 operation_.opcode, complaint_);
  }
  std::vector<Instruction>& code = frame.assembly.kernel.code;
  if (first_instruction_ < code.size()) {
    Instruction& first = code[first_instruction_];
    first.starts_statement = true;
    first.reads = std::move(reads_);
    first.writes = std::move(writes_);
    first.flow = flow;
    if (flow == Flow::Elementwise) describe_computation(first);
  }
  return {};
}

}  // namespace flatir::sim
