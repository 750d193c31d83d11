#include <flatir/engine/foreign/launch.h>
#include <flatir/engine/lint_names.h>
#include <flatir/engine/selection.h>
#include <flatir/golden/launch/signature.h>
#include <flatir/golden/loaded_case.h>
#include <flatir/golden/report.h>
#include <flatir/golden/weak.h>

#include <algorithm>
#include <filesystem>
#include <utility>

namespace flatir::golden {
namespace {

void check_error(const LoadedCase& loaded, const std::string& expected, const Options& options,
                 Verdict& verdict) {
  const Setup& setup = loaded.asked.setup;
  const auto compile = [&]() -> Result<> {
    if (loaded.source) {
      TRY(sim::arch_for(TRY(loaded.ptx(setup))));
    } else {
      TRY(engine::compile(TRY(loaded.chosen(setup)),
                          {.arch = setup.arch, .fast_math = setup.fast_math}));
    }
    return {};
  };
  const Result<> compiled = compile();
  if (!compiled && loaded.mentions(compiled.error(), expected))
    return warn(loaded, weak_error(compiled.error(), expected, {}), options, verdict);
  if (!compiled) loaded.record(compiled.error(), verdict);
  verdict.problems.push_back(
      {fmt::format("expected an error with \"{}\", but {}", expected,
                   compiled ? fmt::format("the {} compiles", loaded.source ? "source" : "script")
                            : "got\n" + render(compiled.error(), loaded.sources))});
}

void check_case(const CaseFiles& files, const Options& options, Verdict& verdict) {
  if (files.is_orphan()) return check_orphans(files, {}, options, verdict);
  Sources sources;
  const Result<LoadedCase> loaded = LoadedCase::load(files, options, sources);
  const Result<> sound = !loaded          ? loaded.error()
                         : loaded->source ? loaded->source->check_definitions(loaded->asked)
                                          : Result<>();
  if (!sound) {
    verdict.diagnostics.push_back(sound.error());
    return verdict.problems.push_back({render(sound.error(), sources)});
  }

  const Case& asked = loaded->asked;
  warn(*loaded, asked.warnings, options, verdict);
  if (asked.error) check_error(*loaded, *asked.error, options, verdict);
  check_runs(*loaded, options, verdict);
  check_snapshots(*loaded, files, options, verdict);
  warn(*loaded, loaded->script_warnings, options, verdict);
  check_orphans(files, asked.snapshots, options, verdict);
}

}  // namespace

void warn(const LoadedCase& loaded, std::span<const Diagnostic> warnings, const Options& options,
          Verdict& verdict) {
  for (Diagnostic warning : warnings) {
    if (options.deny_warnings) warning.notes.emplace_back("--deny-warnings makes this a failure");
    std::string text = render(warning, loaded.sources);
    if (std::ranges::count(verdict.warnings, text) != 0 ||
        std::ranges::count(verdict.problems, text, &Problem::text) != 0)
      continue;
    if (options.deny_warnings || warning.severity == Severity::Error) {
      verdict.problems.push_back({std::move(text)});
    } else {
      verdict.warnings.push_back(std::move(text));
    }
    loaded.record(std::move(warning), verdict);
  }
}

bool LoadedCase::mentions(const Diagnostic& diagnostic, std::string_view text) const {
  constexpr std::array kNotAboutTheScript{Code::Case, Code::Io, Code::Internal};
  if (std::ranges::count(kNotAboutTheScript, diagnostic.code) != 0) return false;
  if (diagnostic.finding && diagnostic.finding->name == text) return true;
  // Other compilers quote the user's names, so "race" would be met by any complaint about `trace`.
  if (source && engine::is_finding_name(text))
    return diagnostic.finding && diagnostic.finding->kind == text;
  Diagnostic placeless = diagnostic;
  placeless.finding.reset();
  placeless.seed.reset();
  std::erase_if(placeless.notes, engine::names_an_origin);
  for (Label& label : std::exchange(placeless.labels, {}))
    placeless.notes.push_back(std::move(label.text));
  return render(placeless).find(text) != std::string::npos;
}

Result<LoadedCase> LoadedCase::load(const CaseFiles& files, const Options& options,
                                    Sources& sources) {
  for (const std::string& name : options.allow) TRY(check_name(name));
  for (const std::string& name : options.deny) TRY(check_name(name));
  Levels levels;
  levels.set(options.allow, options.deny);
  Case asked;
  if (files.has_toml) {
    const std::string& text = sources[files.path()] = TRY(read_file(files.path())).view();
    asked = TRY(parse_case(text, files.path(), levels));
  }
  const std::string path = asked.script.empty() ? files.stem + ".py" : asked.script;
  ir::ScriptOptions script{.file = std::filesystem::path(path).filename(),
                           .path = path,
                           .include_dirs = asked.include_dirs};
  std::ranges::copy(options.include_dirs, std::back_inserter(script.include_dirs));
  LoadedCase loaded{std::move(asked), script, sources};
  if (!loaded.asked.source.empty()) {
    loaded.source.emplace(loaded.asked.source, script.include_dirs, sources);
    return loaded;
  }
  sources[script.file] = TRY(read_file(path)).view();
  loaded.paths[script.file] = path;
  return loaded;
}

void LoadedCase::record(Diagnostic diagnostic, Verdict& verdict) const {
  for (Label& label : diagnostic.labels) {
    if (const auto path = paths.find(label.location.file); path != paths.end())
      label.location.file = path->second;
  }
  verdict.diagnostics.push_back(std::move(diagnostic));
}

Result<ir::Module> LoadedCase::module(const Setup& setup) const {
  if (source) return ir::Module(TRY(signature_of(asked.launch.value(), setup.definitions)));
  std::vector<ir::ImportedScript> imported;
  ir::ScriptOptions options = script;
  options.definitions = setup.definitions;
  options.entry = setup.function;
  options.warnings = &script_warnings;
  options.imported = &imported;
  Result<ir::Module> parsed = ir::parse_script(sources.at(script.file), options);
  for (ir::ImportedScript& each : imported) {
    sources[each.name] = std::move(each.text);
    paths[each.name] = each.path;
  }
  if (parsed) TRY(check(*parsed));
  return parsed;
}

Result<ir::Module> LoadedCase::chosen(const Setup& setup) const {
  return engine::narrowed_to(setup.function, TRY(module(setup)));
}

Result<std::string> LoadedCase::ptx(const Setup& setup) const {
  if (source) return TRY(source->compiled(asked, setup))->ptx();
  const ir::Module compiled = TRY(engine::compile(
      TRY(chosen(setup)), {.arch = setup.arch, .fast_math = setup.fast_math, .assemble = false}));
  return std::string(TRY(engine::image_of(compiled, ir::Image::Kind::Ptx)).data.view());
}

std::string Options::flags() const {
  using enum engine::DeviceChoice;
  std::string valued;
  for (const std::string& name : allow) valued += " --allow " + name;
  for (const std::string& name : deny) valued += " --deny " + name;
  if (seeds != 0) valued += fmt::format(" --seeds {}", seeds);
  for (const std::string& folder : include_dirs) valued += " -I " + shell_word(folder);
  return fmt::format("{}{}{}{}{}",
                     device == Auto   ? ""
                     : device == Cuda ? " --device cuda"
                                      : " --device sim",
                     check ? " --check" : "", compare ? " --compare" : "",
                     deny_warnings ? " --deny-warnings" : "", valued);
}

Verdict run_case(const CaseFiles& files, const Options& options) {
  const auto start = std::chrono::steady_clock::now();
  Verdict verdict{files.name, files.path(), options.flags()};
  check_case(files, options, verdict);
  verdict.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  return verdict;
}

}  // namespace flatir::golden
