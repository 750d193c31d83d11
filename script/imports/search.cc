#include <flatir/script/imports/search.h>
#include <flatir/script/tvm/names.h>

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>

namespace flatir::ir::script {
namespace {

namespace fs = std::filesystem;

/// How many parts of a dotted path are tried.
constexpr std::size_t kMaxFolders = 32;

struct Folder {
  fs::path path;
  /// What the names of its scripts start with.
  fs::path name;
};

/// `dots` is how many the import starts with. As in Python, a relative one has a single folder.
std::vector<Folder> folders_to_search(std::size_t dots, const ScriptFile& importer,
                                      const ScriptOptions& options) {
  std::vector<Folder> folders;
  if (!importer.path.empty()) {
    Folder& beside = folders.emplace_back(
        Folder{fs::path(importer.path).parent_path(), fs::path(importer.name).parent_path()});
    for (std::size_t i = 1; i < dots; ++i) beside = {beside.path / "..", beside.name / ".."};
  }
  if (dots != 0) return folders;
  for (const std::string& folder : options.include_dirs) folders.push_back({folder, ""});
  return folders;
}

Diagnostic not_found(std::string_view path, const std::vector<std::string>& files,
                     const std::vector<Folder>& folders) {
  Diagnostic failure = error(Code::NotFound, "cannot find a script for the import of `{}`", path);
  std::vector<std::string> sought;
  for (const Folder& folder : folders) sought.push_back(folder.path.empty() ? "." : folder.path);
  if (folders.empty()) {
    failure.notes.emplace_back("this script was not read from a file, so nothing lies beside it");
  } else if (!files.empty()) {
    failure.notes.push_back(
        fmt::format("sought {} in {}", fmt::join(files, " or "), fmt::join(sought, ", ")));
  }
  return std::move(failure).help(
      "name the script's folder with -I or `include_dirs`; Python's own packages cannot be used");
}

}  // namespace

ScriptFile main_script_file(const ScriptOptions& options) {
  return {fs::path(options.file).filename(), options.path};
}

Result<> check_include_dirs(const ScriptOptions& options) {
  for (const std::string& folder : options.include_dirs) {
    if (std::error_code failure; !fs::is_directory(folder, failure))
      return error(Code::Io, "cannot seek imports in `{}`: it is not a folder", folder);
  }
  return {};
}

bool is_builtin_import(std::string_view path, const Registry& operators) {
  const std::string_view package = path.substr(0, path.find('.'));
  if (package.empty()) return false;
  if (package == "flatir" || package == "__future__" || tvm::is_package(package)) return true;
  if (tvm::usual_name(path) == "TypeVar") return true;
  const std::string prefix = fmt::format("{}.", package);
  return operators.find(package) != nullptr ||
         std::ranges::any_of(operators.all(),
                             [&](const Operator* row) { return row->name.starts_with(prefix); });
}

Result<FoundScript> find_script(std::string_view path, const ScriptFile& importer,
                                const ScriptOptions& options) {
  const std::size_t dots = std::min(path.find_first_not_of('.'), path.size());
  const std::vector<Folder> folders = folders_to_search(dots, importer, options);
  std::vector<std::string> tried;
  fs::path stem;
  for (std::string_view rest = path.substr(dots); !rest.empty() && tried.size() < kMaxFolders;) {
    const std::string_view step = rest.substr(0, rest.find('.'));
    rest.remove_prefix(std::min(step.size() + 1, rest.size()));
    stem /= step;
    const std::string& file = tried.emplace_back(stem.string() + ".py");
    for (const Folder& folder : folders) {
      if (std::error_code failure; fs::is_regular_file(folder.path / file, failure))
        return FoundScript{{(folder.name / file).lexically_normal(), folder.path / file}, rest};
    }
  }
  return not_found(path, tried, folders);
}

std::string identity_of(const ScriptFile& file) {
  std::error_code failure;
  return fs::canonical(file.path, failure);
}

}  // namespace flatir::ir::script
