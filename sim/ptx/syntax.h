#pragma once

#include <flatir/support/result.h>

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

/// PTX as it is written. Nothing here knows what an instruction means.
namespace flatir::sim::ptx {

/// A name, a literal, or a name plus an offset.
struct Term {
  enum class Literal : std::uint8_t { Integer, Single, Double };

  std::string_view name;
  /// The literal's bits, or the offset from the name.
  std::uint64_t value = 0;
  Literal literal = Literal::Integer;
  /// `!p`
  bool negated = false;
  /// In an initial value such as `0xFF00(x)`: which byte of the whole is meant.
  std::optional<std::uint8_t> byte;

  /// A literal as a value of a type such as "f32".
  [[nodiscard]] std::uint64_t bits_as(std::string_view type) const;
};

struct Operand {
  enum class Form : std::uint8_t {
    Plain,    // a
    Pair,     // a|b
    Vector,   // {a, b}
    Address,  // [a], or [a, {x, y}] with the coordinates as further terms
    List,     // (a, b)
  };

  Form form = Form::Plain;
  std::vector<Term> terms;
};

/// Constant memory is kept with global memory.
enum class Storage : std::uint8_t { Register, Parameter, Local, Shared, Global };

struct Variable {
  Storage storage = Storage::Register;
  std::string_view name;
  /// Without its dot.
  std::string_view type;
  std::uint32_t element_bytes = 0;
  /// 0 for an array of unstated size.
  std::uint64_t elements = 1;
  std::uint32_t alignment = 1;
  /// The N of `%r<N>`, or 0.
  std::uint64_t family = 0;
  std::vector<Term> initializer;
  /// Whether it has `.attribute(.managed)`, so that the host can address it too.
  bool is_managed = false;

  [[nodiscard]] std::uint64_t bytes() const { return elements * element_bytes; }
};

struct Label {
  std::string_view name;
  /// The list of a `.branchtargets` directive.
  std::vector<Term> targets;
};

/// A `.file` number and a line in that file.
struct Position {
  std::uint32_t file = 0;
  std::uint32_t line = 0;

  friend auto operator<=>(const Position&, const Position&) = default;
};

struct Operation {
  /// With all its modifiers, such as "ld.global.v4.f32".
  std::string_view opcode;
  std::optional<Term> guard;
  std::vector<Operand> operands;
  std::uint32_t ptx_line = 0;
  Position source;
  /// A bit for each byte of a load that the kernel uses, from the `used_bytes_mask` pragma.
  std::uint64_t used_bytes = UINT64_MAX;
};

struct Statement {
  /// The innermost braces around it, as an index into `Function::outer_scopes`.
  std::uint32_t scope = 0;
  std::variant<Variable, Label, Operation> what;
};

struct Function {
  std::string_view name;
  bool is_entry = false;
  bool is_defined = false;
  std::vector<Variable> results;
  std::vector<Variable> parameters;
  /// Such as ".maxntid", with their numbers.
  std::map<std::string_view, std::vector<std::uint32_t>> directives;
  std::vector<Statement> body;
  /// For each scope, the one around it. Scope 0 is the function's own.
  std::vector<std::uint32_t> outer_scopes{0};
};

/// The architecture that `.target` names.
struct Target {
  /// None, `f` or `a`.
  enum class Suffix : std::uint8_t { None, Family, Specific };

  /// 90 for sm_90a.
  int capability = 0;
  Suffix suffix = Suffix::None;

  static std::optional<Target> parse(std::string_view name);
  [[nodiscard]] std::string name() const;
};

struct Module {
  /// What the views point into.
  std::unique_ptr<const std::string> text;
  Target target;
  std::map<std::string_view, Variable> variables;
  std::map<std::string_view, Function> functions;
  std::map<std::uint32_t, std::string> files;
};

Result<Module> parse(std::string text);

}  // namespace flatir::sim::ptx
