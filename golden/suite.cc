#include <flatir/engine/chosen.h>
#include <flatir/golden/loaded_case.h>

#include <filesystem>

namespace flatir::golden {
namespace {

void check_error(const LoadedCase& loaded, const std::string& expected, Verdict& verdict) {
  const auto compile = [&]() -> Result<ir::Module> {
    return engine::compile(TRY(loaded.chosen(loaded.asked.setup)),
                           {.arch = loaded.asked.setup.arch});
  };
  const Result<ir::Module> compiled = compile();
  if (!compiled && mentions(compiled.error(), expected)) return;
  verdict.problems.push_back({fmt::format(
      "expected an error with \"{}\", but {}", expected,
      compiled ? "the script compiles" : "got\n" + render(compiled.error(), loaded.sources))});
}

void check_case(const CaseFiles& files, const Options& options, Verdict& verdict) {
  if (!files.has_script && !files.has_toml) return check_orphans(files, {}, options, verdict);
  Sources sources;
  const Result<LoadedCase> loaded = LoadedCase::load(files, sources);
  if (!loaded) return verdict.problems.push_back({render(loaded.error(), sources)});

  const Case& asked = loaded->asked;
  if (asked.error) check_error(*loaded, *asked.error, verdict);
  verdict.skipped = !asked.runs.empty();
  for (const Run& run : asked.runs) {
    if (check_run(*loaded, run, options, verdict)) verdict.skipped = false;
  }
  check_snapshots(*loaded, files, options, verdict);
  check_orphans(files, asked.snapshots, options, verdict);
}

}  // namespace

bool mentions(const Diagnostic& diagnostic, std::string_view text) {
  if (diagnostic.code == Code::Case || diagnostic.code == Code::Io) return false;
  Diagnostic nameless = diagnostic;
  for (Label& label : nameless.labels) label.location.file.clear();
  return render(nameless).find(text) != std::string::npos;
}

Result<LoadedCase> LoadedCase::load(const CaseFiles& files, Sources& sources) {
  Case asked;
  if (files.has_toml) {
    const std::string& text = sources[files.path()] = TRY(read_file(files.path())).view();
    asked = TRY(parse_case(text, files.path()));
  }
  const std::string path = asked.script.empty() ? files.stem + ".py" : asked.script;
  const std::string script = std::filesystem::path(path).filename();
  sources[script] = TRY(read_file(path)).view();
  return LoadedCase{std::move(asked), script, sources};
}

Result<ir::Module> LoadedCase::module(const Setup& setup) const {
  ir::Module parsed = TRY(ir::parse_script(
      sources.at(script),
      {.file = script, .definitions = setup.definitions, .entry = setup.function}));
  TRY(check(parsed));
  return parsed;
}

Result<ir::Module> LoadedCase::chosen(const Setup& setup) const {
  return engine::narrowed_to(setup.function, TRY(module(setup)));
}

std::string Options::flags() const {
  using enum engine::DeviceChoice;
  return fmt::format("{}{}{}",
                     device == Auto   ? ""
                     : device == Cuda ? " --device cuda"
                                      : " --device sim",
                     check ? " --check" : "", compare ? " --compare" : "");
}

Verdict run_case(const CaseFiles& files, const Options& options) {
  const auto start = std::chrono::steady_clock::now();
  Verdict verdict{files.name, files.path(), options.flags()};
  check_case(files, options, verdict);
  verdict.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  return verdict;
}

}  // namespace flatir::golden
