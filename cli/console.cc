#include <flatir/cli/console.h>
#include <flatir/ir/script.h>

#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <filesystem>
#include <set>

namespace flatir::cli {
namespace {

Result<ir::Module> with_callees(const ir::Module& module, const std::string& root) {
  std::vector<ir::Function> kept{TRY(module[root])};
  std::set<std::string, std::less<>> seen{root};
  for (std::size_t next = 0; next < kept.size(); ++next) {
    const ir::Tree tree = kept[next].tree();
    for (std::size_t id = 0; id < tree.size(); ++id) {
      const auto callee = tree[id].as<ir::GlobalVar>();
      if (callee && seen.emplace(callee->name()).second) kept.push_back(TRY(module[*callee]));
    }
  }
  // The images of a compiled module hold all its kernels, so they serve any part of it.
  return TRY(module.with_functions(std::move(kept)))
      .with_images({module.images().begin(), module.images().end()});
}

}  // namespace

Result<ir::Module> Console::open(const Source& source, bool allow_unused_definitions) {
  const auto definitions = TRY(split_pairs(source.reading.definitions, "-D"));
  const Bytes bytes = TRY(read_file(source.path));
  const bool from_stdin = source.path == "-";
  const std::string shown = from_stdin ? "<stdin>" : source.path;

  // A module that is cut off before its identifier is still no script.
  if (ir::Module::recognises(bytes.view()) ||
      (bytes.size() < 8 && bytes.view().find('\0') != std::string_view::npos)) {
    Result<ir::Module> module = ir::Module::open(bytes);
    if (!module) return std::move(module.error()).note("in " + shown);
    if (!definitions.empty() && !allow_unused_definitions) {
      return error(Code::Definition, "-D applies to scripts, and {} is packed already", shown);
    }
    if (!source.reading.function.empty()) TRY((*module)[source.reading.function]);
    return module;
  }
  const std::string file = std::filesystem::path(shown).filename();
  paths_[file] = shown;
  const std::string& text = sources_[shown] = bytes.view();
  return ir::parse_script(text,
                          {file, definitions, allow_unused_definitions, source.reading.function});
}

Result<ir::Module> Console::load(const Source& source) {
  ir::Module module = TRY(open(source));
  // Otherwise the name was a factory's, and the module is what that made.
  if (const std::string& name = source.reading.function; !name.empty() && module.contains(name)) {
    module = TRY(with_callees(module, name));
  }
  TRY(ir::check(module));
  return module;
}

Result<ir::Module> Console::select(const Source& source, bool allow_unused_definitions) {
  const ir::Module module = TRY(open(source, allow_unused_definitions));
  const std::string& name = source.reading.function;
  return !name.empty() && module.contains(name) ? ir::Module(TRY(module[name])) : module;
}

Result<> Console::write(std::string_view text) { return write_file("-", text); }

void Console::say(std::string_view line) {
  const std::string text = fmt::format("{}\n", line);
  std::fwrite(text.data(), 1, text.size(), stderr);
}

void Console::report(Diagnostic diagnostic) const {
  for (Label& label : diagnostic.labels) {
    if (const auto path = paths_.find(label.location.file); path != paths_.end())
      label.location.file = path->second;
  }
  std::string text = render(diagnostic, sources_);
  text.pop_back();
  say(text);
}

std::string_view Console::line_at(const Location& location) const {
  const auto path = paths_.find(location.file);
  const auto line =
      path != paths_.end() ? source_line(sources_, {path->second, location.span}) : std::nullopt;
  return line ? line->substr(std::min(line->find_first_not_of(" \t"), line->size())) : "";
}

Result<std::map<std::string, std::string, std::less<>>> split_pairs(
    std::span<const std::string> pairs, std::string_view what) {
  std::map<std::string, std::string, std::less<>> split;
  for (const std::string& pair : pairs) {
    const std::size_t equals = pair.find('=');
    if (equals == 0 || equals == std::string::npos || equals + 1 == pair.size()) {
      return error(Code::Usage, "{} takes NAME=VALUE, not `{}`", what, pair);
    }
    if (!split.emplace(pair.substr(0, equals), pair.substr(equals + 1)).second) {
      return error(Code::Usage, "{} is given `{}` twice", what, pair.substr(0, equals));
    }
  }
  return split;
}

Result<> write_binary(const std::string& path, std::string_view bytes) {
  if (path == "-" && ::isatty(STDOUT_FILENO) != 0) {
    return error(Code::Usage, "this output is binary, and would garble the terminal")
        .help("name a file with -o");
  }
  return write_file(path, bytes);
}

}  // namespace flatir::cli
