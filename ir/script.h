#pragma once

// The text form of a module. A script looks like Python but is never run as Python;
// docs/script.md says what it may contain.

#include <flatir/ir/module.h>

#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace flatir::ir {

/// A script that an import read.
struct ImportedScript {
  /// The name that locations carry, such as "lib/tiles.py".
  std::string name;
  std::string path;
  std::string text;
};

struct ScriptOptions {
  /// The name that locations carry, and so the key under which `render` looks for the source.
  std::string file = "<script>";
  /// `-D NAME=VALUE`: a factory's arguments, and new values for top-level constants. A value is
  /// written as in a script, except that a string needs no quotes.
  std::map<std::string, std::string, std::less<>> definitions;
  /// A definition that nothing reads is usually misspelt, so it is an error, unless this is set
  /// to collect the names of those that are read.
  std::set<std::string, std::less<>>* used_definitions = nullptr;
  /// If not empty, the factory to call, or else a function that the script must define.
  std::string entry;
  const Registry* operators = &Registry::builtin();
  /// If set, collects a warning for each place whose meaning is likely to surprise its author.
  std::vector<Diagnostic>* warnings = nullptr;
  /// The file that the script was read from. Imports are first sought beside it. If it is empty,
  /// they are sought only in `include_dirs`.
  std::string path;
  /// `-I DIR`: where else imports are sought, in order.
  std::vector<std::string> include_dirs;
  /// If set, collects each imported script for `render` to quote, also when reading fails.
  std::vector<ImportedScript>* imported = nullptr;
};

/// Every function that the script defines, each verified on its own. `check` compares them.
Result<Module> parse_script(std::string_view source, const ScriptOptions& options = {});

/// The canonical paths of the scripts that the one at `options.path` may import, directly or not.
/// No script is evaluated, so even an import that is never used counts. A file that cannot be
/// parsed imports nothing.
Result<std::set<std::string>> imported_scripts(const ScriptOptions& options);

/// A script that parses back to an equal module. A module of one function and no attributes prints
/// as that function.
Result<std::string> print_script(const Module& module);
[[nodiscard]] std::string print_script(const Function& function);

/// Any part of a function, for people to read: a type, an expression or a statement.
[[nodiscard]] std::string print_script(Node node);

/// The function's type, as in `T.Func([T.Tensor((n,), T.float32)], T.Tuple())`.
[[nodiscard]] std::string print_signature(const Function& function);

}  // namespace flatir::ir
