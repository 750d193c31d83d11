#include <flatir/cli/console.h>
#include <flatir/cli/json.h>
#include <flatir/engine/findings.h>
#include <flatir/engine/selection.h>
#include <flatir/ir/script.h>

#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <filesystem>

namespace flatir::cli {
namespace {

void write_line_to_stderr(std::string line) {
  if (!line.ends_with('\n')) line += '\n';
  std::fwrite(line.data(), 1, line.size(), stderr);
}

}  // namespace

Result<ir::Module> Console::open(const Source& source, Names* used) {
  const auto definitions = TRY(split_pairs(source.reading.definitions, "-D"));
  const Bytes bytes = TRY(read_file(source.path));
  const bool from_stdin = source.path == "-";
  const std::string shown = from_stdin ? "<stdin>" : source.path;

  // A packed module that is truncated before its identifier must not be read as a script.
  if (ir::Module::recognises(bytes.view()) ||
      (bytes.size() < 8 && bytes.view().find('\0') != std::string_view::npos)) {
    Result<ir::Module> module = ir::Module::open(bytes);
    if (!module) return std::move(module.error()).note("in " + shown);
    if (!definitions.empty() && used == nullptr) {
      return error(Code::Definition, "-D applies to scripts, and {} is packed already", shown);
    }
    if (!source.reading.function.empty()) TRY((*module)[source.reading.function]);
    return module;
  }
  const std::string file = std::filesystem::path(shown).filename();
  paths_[file] = shown;
  const std::string& text = sources_[shown] = bytes.view();
  std::vector<Diagnostic> warnings;
  std::vector<ir::ImportedScript> imported;
  Result<ir::Module> module = ir::parse_script(text, {.file = file,
                                                      .definitions = definitions,
                                                      .used_definitions = used,
                                                      .entry = source.reading.function,
                                                      .warnings = &warnings,
                                                      .path = from_stdin ? "" : source.path,
                                                      .include_dirs = source.reading.include_dirs,
                                                      .imported = &imported});
  for (ir::ImportedScript& script : imported) {
    paths_[script.name] = script.path;
    sources_[script.path] = std::move(script.text);
  }
  for (const Diagnostic& warning : warnings) report(warning);
  return module;
}

Result<ir::Module> Console::load(const Source& source) {
  ir::Module module = TRY(engine::narrowed_to(source.reading.function, TRY(open(source))));
  TRY(ir::check(module));
  return module;
}

Result<ir::Module> Console::select(const Source& source, Names* used) {
  const ir::Module module = TRY(open(source, used));
  const std::string& name = source.reading.function;
  return !name.empty() && module.contains(name) ? ir::Module(TRY(module[name])) : module;
}

Result<> Console::write(std::string_view text) { return write_file("-", text); }

void Console::say(std::string_view line) const {
  status_.clear();
  write_line_to_stderr(format_ == MessageFormat::Json ? note_to_json(line) : std::string(line));
}

void Console::report(Diagnostic diagnostic) {
  status_.clear();
  has_warned_ = has_warned_ || diagnostic.severity == Severity::Warning;
  // The first error, or else the first warning. A missing file or a wrong option needs no example.
  if (diagnostic.code != Code::Io && diagnostic.code != Code::Usage && !topic_is_error_ &&
      (topic_.empty() || diagnostic.severity == Severity::Error)) {
    topic_ = diagnostic.finding ? diagnostic.finding->name : to_string(diagnostic.code);
    topic_is_error_ = diagnostic.severity == Severity::Error;
  }
  for (Label& label : diagnostic.labels) {
    if (const auto path = paths_.find(label.location.file); path != paths_.end())
      label.location.file = path->second;
  }
  write_line_to_stderr(format_ == MessageFormat::Json ? to_json(diagnostic, sources_)
                                                      : render(diagnostic, sources_));
}

void Console::report_all(std::span<const Diagnostic> diagnostics,
                         std::optional<std::uint64_t> input_seed) {
  for (Diagnostic& diagnostic : format_ == MessageFormat::Json
                                    ? std::vector(diagnostics.begin(), diagnostics.end())
                                    : engine::abridged(diagnostics)) {
    if (diagnostic.seed) {
      const bool needs_inputs = input_seed && input_seed != diagnostic.seed;
      diagnostic.notes.push_back(
          fmt::format("`--check --seed {}{}` repeats that schedule alone", *diagnostic.seed,
                      needs_inputs ? fmt::format(" --input-seed {}", *input_seed) : ""));
    }
    report(std::move(diagnostic));
  }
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

bool wants_colour() {
  const char* const refusal = std::getenv("NO_COLOR");
  return ::isatty(STDOUT_FILENO) != 0 && (refusal == nullptr || *refusal == '\0');
}

Result<> write_binary(const std::string& path, std::string_view bytes) {
  if (path == "-" && ::isatty(STDOUT_FILENO) != 0) {
    return error(Code::Usage, "this output is binary, and would garble the terminal")
        .help("name a file with -o");
  }
  return write_file(path, bytes);
}

}  // namespace flatir::cli
