#include <flatir/script/imports/dependencies.h>
#include <flatir/script/imports/search.h>
#include <flatir/script/syntax/syntax.h>

namespace flatir::ir::script {
namespace {

std::vector<std::string_view> imports_in(syntax::Block block) {
  std::vector<std::string_view> paths;
  syntax::for_each_statement(block, [&](const syntax::Stmt& statement) {
    if (const auto* import = std::get_if<syntax::Import>(&statement.form)) {
      for (const syntax::Imported& each : import->names) paths.push_back(each.path);
    }
  });
  return paths;
}

}  // namespace

std::set<std::string> dependencies_of(const ScriptOptions& options) {
  std::set<std::string> reached;
  for (std::vector pending{main_script_file(options)}; !pending.empty();) {
    const ScriptFile file = std::move(pending.back());
    pending.pop_back();
    const Bytes text = read_file(file.path).value_or(Bytes());
    const Result<syntax::Tree> tree = syntax::parse(text.view(), file.name);
    if (!tree) continue;
    for (const std::string_view path : imports_in(tree->body)) {
      if (is_builtin_import(path, *options.operators)) continue;
      const Result<FoundScript> found = find_script(path, file, options);
      if (found && reached.insert(identity_of(found->file)).second) pending.push_back(found->file);
    }
  }
  return reached;
}

}  // namespace flatir::ir::script
