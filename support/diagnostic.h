#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace flatir {

/// What went wrong. Users search for and match on these numbers, so one is never reused.
enum class Code : std::uint16_t {
  // Files and usage.
  Io = 1,
  Usage = 2,
  DamagedFile = 3,
  NewerFormat = 4,
  Limit = 5,
  NotFound = 6,

  // Scripts.
  Syntax = 101,
  UnsupportedSyntax = 102,
  UnknownName = 103,
  Reassignment = 104,
  Definition = 105,

  // Well-formedness.
  Type = 201,
  OutOfScope = 202,
  Redefinition = 203,
  Misplaced = 204,
  Operands = 205,
  Layout = 206,

  // Compiling.
  NoLowering = 301,
  Architecture = 302,
  Resources = 303,
  UnknownOperator = 304,
  Unsupported = 305,

  // Running.
  Argument = 401,
  Assertion = 402,
  Fault = 403,
  Driver = 404,
  Launch = 405,

  // Simulating.
  Simulation = 501,

  // Golden cases.
  Case = 601,

  /// A bug in flatir, not in its input.
  Internal = 999,
};

enum class Severity : std::uint8_t { Error, Warning };

/// A range of source text. Lines and byte columns count from 1, the end column is exclusive, and
/// line 0 means unknown.
struct Span {
  std::uint32_t line = 0;
  std::uint32_t column = 0;
  std::uint32_t end_line = 0;
  std::uint32_t end_column = 0;

  explicit operator bool() const { return line != 0; }
  friend bool operator==(const Span&, const Span&) = default;
};

struct Location {
  std::string file;
  Span span;
};

struct Label {
  Location location;
  std::string text;
};

/// How the simulator classes a finding.
struct FindingTag {
  /// Such as "race". The message starts with it.
  std::string kind;
  /// Such as "data-race", which `--allow` and `--deny` take. A finding that stops the kernel has
  /// the name of its kind.
  std::string name;
  /// How often one schedule showed it.
  std::uint64_t count = 1;
};

/// An error or a warning, built fluently: `error(...).at(place, "why").help("what to try")`.
struct Diagnostic {
  Code code;
  Severity severity = Severity::Error;
  std::string message;
  /// The first label is the place of the problem; the others explain it.
  std::vector<Label> labels;
  std::vector<std::string> notes;
  std::string hint;
  /// The error that a failed assertion names, such as "ValueError".
  std::string error_kind;
  /// Set if the simulator found it.
  std::optional<FindingTag> finding;
  /// The first schedule that showed it, if the user asked for a number of them.
  std::optional<std::uint64_t> seed;

  // Out of line, because every TRY would otherwise inline them.
  Diagnostic(Code code, std::string message);
  Diagnostic(const Diagnostic&);
  Diagnostic(Diagnostic&&) noexcept;
  Diagnostic& operator=(const Diagnostic&);
  Diagnostic& operator=(Diagnostic&&) noexcept;
  ~Diagnostic();

  /// Adds a label, unless the location is unknown.
  Diagnostic&& at(Location location, std::string text = {}) &&;
  /// Gives a place to a diagnostic that has none yet.
  Diagnostic&& or_at(Location location) &&;
  Diagnostic&& note(std::string text) &&;
  Diagnostic&& help(std::string text) &&;
};

template <class... Args>
[[nodiscard]] Diagnostic error(Code code, fmt::format_string<Args...> format, Args&&... args) {
  return {code, fmt::format(format, std::forward<Args>(args)...)};
}

/// The text of each file that diagnostics may quote, by the name that locations use.
using Sources = std::map<std::string, std::string, std::less<>>;

/// "E0201", as a diagnostic's first line shows it.
[[nodiscard]] std::string to_string(Code code);

/// The line on which a location starts, if `sources` holds it.
[[nodiscard]] std::optional<std::string_view> source_line(const Sources& sources,
                                                          const Location& location);

/// Formats a diagnostic as rustc does, quoting the lines that `sources` holds.
[[nodiscard]] std::string render(const Diagnostic& diagnostic, const Sources& sources = {});

}  // namespace flatir
