#include <flatir/sim/ptx/syntax.h>

#include <algorithm>
#include <bit>
#include <cctype>
#include <charconv>
#include <tuple>
#include <utility>

namespace flatir::sim::ptx {
namespace {

/// A comment with this prefix holds a statement that only the simulator executes.
constexpr std::string_view kAnnotation = "//flatir annotate.";

/// No variable may have more elements, so that sizes cannot overflow.
constexpr std::uint64_t kMaxElements = std::uint64_t{1} << 36;

bool is_digit(char c) { return c >= '0' && c <= '9'; }

bool is_word_character(char c) {
  return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_' || c == '$' || c == '%' ||
         c == '.';
}

template <class T, class... Base>
std::optional<T> whole_number(std::string_view text, Base... base) {
  T value{};
  const auto [end, failure] =
      std::from_chars(text.data(), text.data() + text.size(), value, base...);
  if (failure != std::errc{} || end != text.data() + text.size()) return std::nullopt;
  return value;
}

std::optional<Term> literal(std::string_view text) {
  const auto in_base = [](std::string_view digits, int base, Term::Literal kind) {
    const auto value = whole_number<std::uint64_t>(digits, base);
    return value ? std::optional(Term{.value = *value, .literal = kind}) : std::nullopt;
  };
  if (text.ends_with('U')) text.remove_suffix(1);
  if (text.size() > 2 && text[0] == '0') {
    switch (std::tolower(static_cast<unsigned char>(text[1]))) {
      case 'x': return in_base(text.substr(2), 16, Term::Literal::Integer);
      case 'b': return in_base(text.substr(2), 2, Term::Literal::Integer);
      case 'f': return in_base(text.substr(2), 16, Term::Literal::Single);
      case 'd': return in_base(text.substr(2), 16, Term::Literal::Double);
      default: break;
    }
  }
  if (text.find_first_of(".eE") == std::string_view::npos) {
    return in_base(text, text.starts_with('0') ? 8 : 10, Term::Literal::Integer);
  }
  const auto value = whole_number<double>(text);
  if (!value) return std::nullopt;
  return Term{.value = std::bit_cast<std::uint64_t>(*value), .literal = Term::Literal::Double};
}

std::optional<Storage> storage_named(std::string_view word) {
  if (word == ".reg") return Storage::Register;
  if (word == ".param") return Storage::Parameter;
  if (word == ".local") return Storage::Local;
  if (word == ".shared") return Storage::Shared;
  if (word == ".global" || word == ".const") return Storage::Global;
  return std::nullopt;
}

/// The size of a type that a variable may have, or 0.
std::uint32_t bytes_of(std::string_view type) {
  if (type == "pred" || type == "f16x2") return 4;
  if (type.empty() || std::string_view("bsuf").find(type[0]) == std::string_view::npos) return 0;
  const std::uint32_t bits = whole_number<std::uint32_t>(type.substr(1)).value_or(0);
  return std::has_single_bit(bits) && bits <= 128 ? bits / 8 : 0;
}

/// Splits text into words, strings and single marks. The token at the end is empty.
class Lexer {
 public:
  explicit Lexer(std::string_view text) : rest_(text) { next(); }

  [[nodiscard]] std::string_view peek() const { return token_; }
  [[nodiscard]] std::uint32_t line() const { return line_; }

  std::string_view next() {
    const std::string_view token = token_;
    skip_blanks();
    token_ = rest_.substr(0, token_length());
    rest_.remove_prefix(token_.size());
    return token;
  }

  bool accept(std::string_view token) {
    if (token_ != token) return false;
    next();
    return true;
  }

 private:
  void skip_blanks() {
    while (!rest_.empty()) {
      std::size_t length = 1;
      if (rest_.starts_with(kAnnotation)) {
        length = kAnnotation.find(' ');
      } else if (rest_.starts_with("//")) {
        length = rest_.find('\n');
      } else if (rest_.starts_with("/*")) {
        length = std::min(rest_.find("*/", 2), rest_.size()) + 2;
      } else if (std::isspace(static_cast<unsigned char>(rest_[0])) == 0) {
        return;
      }
      const std::string_view blank = rest_.substr(0, length);
      line_ += static_cast<std::uint32_t>(std::ranges::count(blank, '\n'));
      rest_.remove_prefix(blank.size());
    }
  }

  [[nodiscard]] std::size_t token_length() const {
    std::size_t length = 0;
    if (rest_.starts_with('"')) {
      for (length = 1; length < rest_.size() && rest_[length] != '"'; ++length) {
        if (rest_[length] == '\\') ++length;
      }
      return length + 1;
    }
    while (length < rest_.size()) {
      if (is_word_character(rest_[length])) {
        ++length;
      } else if (rest_.substr(length, 2) == "::") {
        length += 2;
      } else {
        break;
      }
      // Directives may be written without spaces between them.
      if (rest_[0] == '.' && rest_.substr(length, 1) == ".") break;
    }
    return std::max<std::size_t>(length, 1);
  }

  std::string_view rest_;
  std::string_view token_;
  std::uint32_t line_ = 1;
};

class Parser {
 public:
  explicit Parser(Module& module) : module_(module), in_(*module.text) {}

  Result<> parse_module() {
    if (in_.peek() != ".version") return unexpected("`.version`");
    while (!in_.peek().empty()) TRY(top_level());
    if (module_.target.capability == 0) return unexpected("`.target`");
    return {};
  }

 private:
  [[nodiscard]] Diagnostic unexpected(std::string_view wanted) const {
    const std::string_view found = in_.peek().substr(0, 40);
    const bool printable = std::ranges::all_of(found, [](char c) { return c >= ' ' && c <= '~'; });
    return error(Code::Simulation, "PTX line {}: expected {}, found {}", in_.line(), wanted,
                 found.empty() ? "the end"
                 : printable   ? fmt::format("`{}`", found)
                               : "binary data");
  }

  Result<> expect(std::string_view token) {
    if (!in_.accept(token)) return unexpected(fmt::format("`{}`", token));
    return {};
  }

  [[nodiscard]] bool at_number() const { return !in_.peek().empty() && is_digit(in_.peek()[0]); }

  Result<std::string_view> name() {
    const std::string_view word = in_.peek();
    if (word.empty() || !is_word_character(word[0]) || word[0] == '.' || at_number()) {
      return unexpected("a name");
    }
    return in_.next();
  }

  Result<std::uint32_t> number() {
    const auto term = at_number() ? literal(in_.peek()) : std::nullopt;
    if (!term || term->value > UINT32_MAX) return unexpected("a 32-bit number");
    in_.next();
    return static_cast<std::uint32_t>(term->value);
  }

  Result<> skip_past(std::string_view token) {
    while (!in_.peek().empty() && in_.peek() != token) in_.next();
    return expect(token);
  }

  Result<> top_level() {
    if (in_.accept(".version")) {
      in_.next();
    } else if (in_.accept(".target")) {
      TRY(target());
    } else if (in_.accept(".address_size")) {
      TRY(expect("64"));
    } else if (in_.accept(".file")) {
      TRY(file());
    } else if (in_.accept(".section")) {
      TRY(skip_past("}"));
    } else if (in_.accept(".pragma") || in_.accept(".alias")) {
      TRY(skip_past(";"));
    } else if (in_.peek() == ".entry" || in_.peek() == ".func") {
      TRY(function());
    } else if (storage_named(in_.peek())) {
      for (Variable& variable : TRY(declaration())) {
        module_.variables[variable.name] = std::move(variable);
      }
    } else if (!in_.accept(".visible") && !in_.accept(".extern") && !in_.accept(".weak") &&
               !in_.accept(".common")) {
      return unexpected("a directive");
    }
    return {};
  }

  Result<> target() {
    const std::optional<Target> target = Target::parse(in_.peek());
    if (!target) return unexpected("an architecture");
    module_.target = *target;
    in_.next();
    while (in_.accept(",")) in_.next();
    return {};
  }

  Result<> file() {
    const std::uint32_t index = TRY(number());
    if (in_.peek().size() < 2 || !in_.peek().starts_with('"')) return unexpected("a file name");
    const std::string_view quoted = in_.next();
    module_.files[index] = quoted.substr(1, quoted.size() - 2);
    while (in_.accept(",")) in_.next();
    return {};
  }

  Result<> function() {
    Function function{.is_entry = in_.next() == ".entry"};
    if (in_.peek() == "(") function.results = TRY(parameters());
    function.name = TRY(name());
    if (in_.peek() == "(") function.parameters = TRY(parameters());
    while (in_.peek().starts_with('.')) {
      if (in_.accept(".pragma")) {
        TRY(skip_past(";"));
        continue;
      }
      auto& numbers = function.directives[in_.next()];
      while (at_number() || in_.accept(",")) numbers.push_back(TRY(number()));
    }
    if (!in_.accept(";")) TRY(body(function));
    Function& known = module_.functions[function.name];
    if (!known.is_defined) known = std::move(function);
    return {};
  }

  Result<std::vector<Variable>> parameters() {
    std::vector<Variable> list;
    TRY(expect("("));
    while (!in_.accept(")")) {
      if (!list.empty()) TRY(expect(","));
      list.push_back(TRY(declarator(TRY(specifiers()))));
    }
    return list;
  }

  Result<Variable> specifiers() {
    const auto storage = storage_named(in_.peek());
    if (!storage) return unexpected("a state space");
    in_.next();
    Variable variable{.storage = *storage};
    // What follows `.ptr` describes the memory pointed to.
    bool pointer = false;
    while (in_.peek().starts_with('.')) {
      if (in_.accept(".align")) {
        const std::uint32_t alignment = TRY(number());
        if (!std::has_single_bit(alignment)) return unexpected("a power of two before this");
        if (!pointer) variable.alignment = alignment;
      } else if (in_.accept(".attribute")) {
        TRY(expect("("));
        variable.is_managed |= in_.accept(".managed");
        TRY(skip_past(")"));
      } else if (in_.peek() == ".ptr" || (pointer && storage_named(in_.peek()))) {
        pointer = true;
        in_.next();
      } else {
        variable.type = in_.peek().substr(1);
        variable.element_bytes = bytes_of(variable.type);
        if (variable.element_bytes == 0) return unexpected("a scalar type");
        in_.next();
      }
    }
    if (variable.element_bytes == 0) return unexpected("a type");
    variable.alignment = std::max(variable.alignment, variable.element_bytes);
    return variable;
  }

  Result<Variable> declarator(Variable variable) {
    variable.name = TRY(name());
    if (in_.accept("<")) {
      variable.family = TRY(number());
      TRY(expect(">"));
    }
    while (in_.accept("[")) {
      const std::uint64_t extent = in_.peek() == "]" ? 0 : TRY(number());
      if (extent != 0 && variable.elements > kMaxElements / extent) {
        return unexpected("a smaller array");
      }
      variable.elements *= extent;
      TRY(expect("]"));
    }
    if (in_.accept("=")) {
      variable.initializer = in_.accept("{") ? TRY(terms("}", &Parser::initial_value))
                                             : std::vector{TRY(initial_value())};
      variable.elements = std::max<std::uint64_t>(variable.elements, variable.initializer.size());
    }
    return variable;
  }

  Result<std::vector<Variable>> declaration() {
    const Variable common = TRY(specifiers());
    std::vector<Variable> list{TRY(declarator(common))};
    while (in_.accept(",")) list.push_back(TRY(declarator(common)));
    TRY(expect(";"));
    return list;
  }

  Result<Term> signed_literal() {
    const bool minus = in_.accept("-");
    auto term = at_number() ? literal(in_.peek()) : std::nullopt;
    if (!term) return unexpected("a number");
    in_.next();
    if (!minus) return *term;
    switch (term->literal) {
      case Term::Literal::Integer: term->value = -term->value; break;
      case Term::Literal::Single: term->value ^= std::uint64_t{1} << 31; break;
      case Term::Literal::Double: term->value ^= std::uint64_t{1} << 63; break;
    }
    return *term;
  }

  Result<Term> term() {
    Term term;
    if (at_number() || in_.peek() == "-") {
      term = TRY(signed_literal());
    } else {
      term.negated = in_.accept("!");
      term.name = TRY(name());
      if (term.name == "generic" && in_.accept("(")) {
        term.name = TRY(name());
        TRY(expect(")"));
      }
    }
    while (in_.accept("+") || in_.peek() == "-") {
      const Term added = TRY(signed_literal());
      if (term.literal != Term::Literal::Integer || added.literal != Term::Literal::Integer) {
        return error(Code::Simulation,
                     "PTX line {}: a sum of constants is modelled only for integers", in_.line());
      }
      term.value += added.value;
    }
    return term;
  }

  /// A term, or one byte of it under a mask.
  Result<Term> initial_value() {
    const Term mask = TRY(term());
    if (!mask.name.empty() || in_.peek() != "(") return mask;
    const int byte = std::countr_zero(mask.value) / 8 % 8;
    if (mask.value != std::uint64_t{0xFF} << 8 * byte)
      return unexpected("the mask of one byte before this");
    in_.next();
    Term whole = TRY(term());
    whole.byte = static_cast<std::uint8_t>(byte);
    TRY(expect(")"));
    return whole;
  }

  Result<std::vector<Term>> terms(std::string_view closer,
                                  Result<Term> (Parser::*item)() = &Parser::term) {
    std::vector<Term> list;
    while (!in_.accept(closer)) {
      if (!list.empty()) TRY(expect(","));
      list.push_back(TRY((this->*item)()));
    }
    return list;
  }

  Result<Operand> bracketed(Operand::Form form, std::string_view closing) {
    std::vector<Term> inside = TRY(terms(closing));
    return Operand{form, std::move(inside)};
  }

  Result<Operand> operand() {
    if (in_.accept("{")) return bracketed(Operand::Form::Vector, "}");
    if (in_.accept("(")) return bracketed(Operand::Form::List, ")");
    const bool is_address = in_.accept("[");
    const Term first = TRY(term());
    Operand operand{is_address ? Operand::Form::Address : Operand::Form::Plain, {first}};
    if (is_address) {
      if (in_.accept(",")) {
        TRY(expect("{"));
        for (const Term& coordinate : TRY(terms("}"))) operand.terms.push_back(coordinate);
      }
      TRY(expect("]"));
    } else if (in_.accept("|")) {
      operand.form = Operand::Form::Pair;
      operand.terms.push_back(TRY(term()));
    }
    return operand;
  }

  using Place = std::tuple<std::uint32_t, std::uint32_t, std::uint32_t>;

  Result<Place> place() {
    const std::uint32_t file = TRY(number());
    const std::uint32_t line = TRY(number());
    const std::uint32_t column = TRY(number());
    return Place{file, line, column};
  }

  /// `inlined_at` names an earlier `.loc`, which may itself have been inlined.
  Result<> location() {
    const Place here = TRY(place());
    Position outermost{std::get<0>(here), std::get<1>(here)};
    while (in_.accept(",")) {
      if (in_.accept("inlined_at")) {
        const Place caller = TRY(place());
        const auto known = outermost_.find(caller);
        outermost = known != outermost_.end() ? known->second
                                              : Position{std::get<0>(caller), std::get<1>(caller)};
      } else {
        TRY(expect("function_name"));
        TRY(term());
      }
    }
    outermost_[here] = outermost;
    if (outermost.line != 0) source_ = outermost;
    return {};
  }

  Result<Statement> label_or_operation(std::uint32_t scope) {
    Operation operation{.ptx_line = in_.line(), .source = source_};
    if (in_.accept("@")) operation.guard = TRY(term());
    operation.opcode = TRY(name());
    if (!operation.guard && in_.accept(":")) {
      Label label{operation.opcode};
      if (in_.accept(".branchtargets")) label.targets = TRY(terms(";"));
      if (in_.accept(".callprototype") || in_.accept(".calltargets")) TRY(skip_past(";"));
      return Statement{scope, std::move(label)};
    }
    operation.used_bytes = std::exchange(used_bytes_, UINT64_MAX);
    while (!in_.accept(";")) {
      if (!operation.operands.empty()) TRY(expect(","));
      operation.operands.push_back(TRY(operand()));
    }
    return Statement{scope, std::move(operation)};
  }

  /// Only `used_bytes_mask` matters here. The other pragmas steer ptxas.
  Result<> statement_pragma() {
    constexpr std::string_view kMask = "\"used_bytes_mask ";
    if (std::string_view text = in_.peek(); text.starts_with(kMask) && text.ends_with('"')) {
      text = text.substr(kMask.size(), text.size() - kMask.size() - 1);
      const std::optional<Term> mask = literal(text);
      if (!mask) return unexpected("a mask of bytes");
      used_bytes_ = mask->value;
    }
    return skip_past(";");
  }

  Result<> body(Function& function) {
    TRY(expect("{"));
    function.is_defined = true;
    source_ = {};
    for (std::uint32_t scope = 0;;) {
      if (in_.accept("{")) {
        function.outer_scopes.push_back(scope);
        scope = static_cast<std::uint32_t>(function.outer_scopes.size() - 1);
      } else if (in_.accept("}")) {
        if (scope == 0) return {};
        scope = function.outer_scopes[scope];
      } else if (in_.accept(".loc")) {
        TRY(location());
      } else if (in_.accept(".pragma")) {
        TRY(statement_pragma());
      } else if (storage_named(in_.peek())) {
        for (Variable& variable : TRY(declaration())) {
          function.body.push_back({scope, std::move(variable)});
        }
      } else if (!in_.accept(";")) {
        function.body.push_back(TRY(label_or_operation(scope)));
      }
    }
  }

  Module& module_;
  Lexer in_;
  Position source_;
  /// For the next operation.
  std::uint64_t used_bytes_ = UINT64_MAX;
  std::map<Place, Position> outermost_;
};

}  // namespace

std::uint64_t Term::bits_as(std::string_view type) const {
  if (type == "pred") return value != 0 ? UINT32_MAX : 0;
  if (type == "f32" && literal == Literal::Double) {
    return std::bit_cast<std::uint32_t>(static_cast<float>(std::bit_cast<double>(value)));
  }
  if (type == "f64" && literal == Literal::Single) {
    return std::bit_cast<std::uint64_t>(
        double{std::bit_cast<float>(static_cast<std::uint32_t>(value))});
  }
  return value;
}

std::optional<Target> Target::parse(std::string_view name) {
  if (!name.starts_with("sm_")) return std::nullopt;
  const Suffix suffix = name.ends_with('a')   ? Suffix::Specific
                        : name.ends_with('f') ? Suffix::Family
                                              : Suffix::None;
  name.remove_suffix(suffix == Suffix::None ? 0 : 1);
  const std::optional<int> capability = whole_number<int>(name.substr(3));
  if (!capability) return std::nullopt;
  return Target{*capability, suffix};
}

std::string Target::name() const {
  return fmt::format("sm_{}{}", capability,
                     suffix == Suffix::Specific ? "a"
                     : suffix == Suffix::Family ? "f"
                                                : "");
}

Result<Module> parse(std::string text) {
  Module module{.text = std::make_unique<const std::string>(std::move(text))};
  TRY(Parser(module).parse_module());
  return module;
}

}  // namespace flatir::sim::ptx
