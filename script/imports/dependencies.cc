#include <flatir/script/imports/dependencies.h>
#include <flatir/script/imports/search.h>
#include <flatir/script/syntax/syntax.h>
#include <flatir/support/match.h>

namespace flatir::ir::script {
namespace {

void collect_imports(syntax::Block block, std::vector<std::string_view>& paths) {
  for (const syntax::Stmt& statement : block) {
    match(
        statement.form,
        [&](const syntax::Import& import) {
          for (const syntax::Imported& each : import.names) paths.push_back(each.path);
        },
        [&](const syntax::If& choice) {
          collect_imports(choice.then_block, paths);
          collect_imports(choice.else_block, paths);
        },
        [&](const syntax::Def* def) { collect_imports(def->body, paths); },
        [&](const auto& other) {
          if constexpr (requires { other.body; }) collect_imports(other.body, paths);
        });
  }
}

}  // namespace

std::set<std::string> dependencies_of(const ScriptOptions& options) {
  std::set<std::string> reached;
  for (std::vector pending{main_script_file(options)}; !pending.empty();) {
    const ScriptFile file = std::move(pending.back());
    pending.pop_back();
    const Bytes text = read_file(file.path).value_or(Bytes());
    const Result<syntax::Tree> tree = syntax::parse(text.view(), file.name);
    std::vector<std::string_view> paths;
    if (tree) collect_imports(tree->body, paths);
    for (const std::string_view path : paths) {
      if (is_builtin_import(path, *options.operators)) continue;
      const Result<FoundScript> found = find_script(path, file, options);
      if (found && reached.insert(identity_of(found->file)).second) pending.push_back(found->file);
    }
  }
  return reached;
}

}  // namespace flatir::ir::script
