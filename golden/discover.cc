#include <flatir/golden/case.h>
#include <flatir/golden/loaded_case.h>
#include <flatir/golden/snapshot.h>
#include <flatir/golden/suite.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <set>

namespace flatir::golden {
namespace {

namespace fs = std::filesystem;

bool is_hidden(const fs::path& path) { return path.filename().string().find_first_of("._") == 0; }

/// `a/b.py`, `a/b.cu`, `a/b.toml` and `a/b.tree.snap` all belong to the case `a/b`.
std::optional<fs::path> stem_of(fs::path file) {
  const fs::path extension = file.extension();
  constexpr std::array kExtensions{".py", ".cu", ".ptx", ".toml", ".snap"};
  if (std::ranges::count(kExtensions, extension.native()) == 0) return std::nullopt;
  if (extension == ".snap" && !file.replace_extension().has_extension()) return std::nullopt;
  return file.replace_extension();
}

/// Drops each `.`. It keeps `..`, which after a symbolic link does not cancel the previous
/// component.
fs::path without_dots(const fs::path& path) {
  fs::path kept;
  for (const fs::path& step : path) {
    if (step != ".") kept /= step;
  }
  return kept;
}

/// Whether `inner` is `outer` or lies beneath it, once links are followed.
bool lies_within(const fs::path& inner, const fs::path& outer) {
  std::error_code failure;
  const fs::path way = fs::relative(inner, outer, failure);
  return !way.empty() && *way.begin() != "..";
}

/// Whether `entry`, found `depth` folders down, is a folder that the search is already inside.
bool closes_a_cycle(const fs::directory_entry& entry, int depth) {
  std::error_code failure;
  if (!entry.is_directory(failure)) return false;
  for (fs::path above = entry.path().parent_path(); depth-- >= 0; above = above.parent_path()) {
    if (fs::equivalent(entry, above, failure)) return true;
  }
  return false;
}

Diagnostic broken_link(const fs::path& link) {
  return case_warning({}, link.string() + " is a broken link, so no case behind it runs")
      .help("mend or remove it, or start its name with `_`");
}

void add(std::map<std::string, CaseFiles>& cases, const fs::path& file, const fs::path& root) {
  const std::optional<fs::path> stem = stem_of(file);
  // Only a case file makes a case of these.
  if (!stem || file.extension() == ".cu" || file.extension() == ".ptx") return;
  const bool is_snapshot = file.extension() == ".snap";
  const std::string what = is_snapshot ? file.stem().extension().string().substr(1) : "";
  if (is_snapshot && !is_own_snapshot(file, what)) return;

  const std::string name = stem->lexically_relative(root);
  const auto [place, is_new] = cases.try_emplace(name, CaseFiles{name, without_dots(*stem)});
  CaseFiles& files = place->second;
  if (is_new) files.outside = !lies_within(file.parent_path(), root);
  files.has_script |= file.extension() == ".py";
  files.has_toml |= file.extension() == ".toml";
  if (is_snapshot) files.snapshots.push_back(what);
}

/// Whether nothing but its script says that it is a case.
bool is_bare(const CaseFiles& files) { return !files.has_toml && files.snapshots.empty(); }

/// The canonical paths of what a case's script imports, and of its references in Python with what
/// they import. A faulty case is reported when it runs.
std::set<std::string> imports_of(const CaseFiles& files,
                                 std::span<const std::string> include_dirs) {
  Sources sources;
  const Result<LoadedCase> loaded = LoadedCase::load(
      files, {.include_dirs = {include_dirs.begin(), include_dirs.end()}}, sources);
  if (!loaded) return {};
  std::set<std::string> paths;
  const auto add_imports = [&](const ir::ScriptOptions& script) {
    paths.merge(ir::imported_scripts(script).value_or(std::set<std::string>()));
  };
  if (!loaded->source) add_imports(loaded->script);
  for (const std::string& reference : loaded->asked.python_files()) {
    std::error_code missing;
    paths.insert(fs::canonical(reference, missing));
    add_imports({.path = reference});
  }
  return paths;
}

/// Drops the bare scripts that are there to be imported. Those that only import each other stay,
/// so that the cycle is reported.
void drop_helpers(std::map<std::string, CaseFiles>& cases,
                  std::span<const std::string> include_dirs) {
  const auto canonical = [](const CaseFiles& files) -> std::string {
    std::error_code failure;
    return fs::canonical(files.stem + ".py", failure);
  };
  std::map<std::string, std::set<std::string>> bare;
  for (const auto& [name, files] : cases) {
    if (is_bare(files)) bare[canonical(files)] = imports_of(files, include_dirs);
  }
  if (bare.empty()) return;

  std::set<std::string> helpers;
  for (const auto& [name, files] : cases) {
    if (!is_bare(files)) helpers.merge(imports_of(files, include_dirs));
  }
  for (const auto& [importer, imports] : bare) {
    for (const std::string& imported : imports) {
      const auto its = bare.find(imported);
      if (its != bare.end() && !its->second.contains(importer)) helpers.insert(imported);
    }
  }
  std::erase_if(cases, [&](const auto& named) {
    return is_bare(named.second) && helpers.contains(canonical(named.second));
  });
}

}  // namespace

std::string CaseFiles::path() const {
  if (!is_orphan()) return stem + (has_toml ? ".toml" : ".py");
  return snapshot_path(snapshots.front());
}

std::string CaseFiles::snapshot_path(std::string_view what) const {
  return fmt::format("{}.{}.snap", stem, what);
}

Result<std::vector<CaseFiles>> find_cases(const std::string& path) {
  std::vector<Diagnostic> unheard;
  return find_cases(path, unheard);
}

Result<std::vector<CaseFiles>> find_cases(const std::string& path,
                                          std::vector<Diagnostic>& warnings) {
  return find_cases(path, warnings, {});
}

Result<std::vector<CaseFiles>> find_cases(const std::string& path,
                                          std::vector<Diagnostic>& warnings,
                                          std::span<const std::string> include_dirs) {
  std::error_code failure;
  const bool is_folder = fs::is_directory(fs::status(path, failure));
  const fs::path given = path;
  const fs::path root = is_folder ? given : given.has_parent_path() ? given.parent_path() : ".";
  const std::optional<fs::path> only = stem_of(given.filename());

  std::map<std::string, CaseFiles> cases;
  fs::recursive_directory_iterator entry;
  if (!failure)
    entry = fs::recursive_directory_iterator(root, fs::directory_options::follow_directory_symlink,
                                             failure);
  for (; !failure && entry != fs::end(entry); entry.increment(failure)) {
    const bool wanted = is_folder ? !is_hidden(*entry) : stem_of(entry->path().filename()) == only;
    if (!wanted || !is_folder || closes_a_cycle(*entry, entry.depth()))
      entry.disable_recursion_pending();
    if (!wanted) continue;
    if (std::error_code missing; !entry->exists(missing)) warnings.push_back(broken_link(*entry));
    add(cases, *entry, root);
  }
  if (failure) return error(Code::Io, "cannot read {}: {}", path, failure.message());
  drop_helpers(cases, include_dirs);
  if (cases.empty()) {
    return error(Code::Case, "{} holds no case", path)
        .help(
            "a case is a script NAME.py, and optionally NAME.toml; or a NAME.toml with its "
            "NAME.cu or NAME.ptx");
  }
  std::vector<CaseFiles> found;
  for (auto& [name, files] : cases) {
    std::ranges::sort(files.snapshots);
    found.push_back(std::move(files));
  }
  return found;
}

}  // namespace flatir::golden
