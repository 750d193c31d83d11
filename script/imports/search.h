#pragma once

// Which file an import names.

#include <flatir/ir/script.h>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace flatir::ir::script {

/// Where a script lies, and what locations call it.
struct ScriptFile {
  /// Such as "lib/tiles.py", which holds nothing of the folder that the search began in.
  std::string name;
  /// Empty for text that was given without a file.
  std::string path;
};

[[nodiscard]] ScriptFile main_script_file(const ScriptOptions& options);

/// Fails if one is no folder, since a script of the same name in a later one would be read instead.
Result<> check_include_dirs(const ScriptOptions& options);

/// Whether an import is of a package that is built in, rather than of a script: upstream's, our
/// own, or that of a library's operators. Paths are dotted, and start with a dot if relative.
[[nodiscard]] bool is_builtin_import(std::string_view path, const Registry& operators);

/// The script that a dotted path leads into.
struct FoundScript {
  ScriptFile file;
  /// The rest of the path, such as "x" if "lib.tiles.x" led to lib/tiles.py.
  std::string_view member;
};

/// Tries "a.py", "a/b.py" and "a/b/c.py" for "a.b.c", each beside the importer and then in the
/// include folders. The error lists what was tried.
Result<FoundScript> find_script(std::string_view path, const ScriptFile& importer,
                                const ScriptOptions& options);

/// The same text for every path to one file.
[[nodiscard]] std::string identity_of(const ScriptFile& file);

}  // namespace flatir::ir::script
