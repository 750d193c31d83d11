#include <flatir/engine/foreign/cuda_file.h>
#include <flatir/engine/lint_names.h>
#include <flatir/golden/case.h>
#include <flatir/golden/snapshot.h>
#include <flatir/golden/table.h>

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <functional>
#include <ranges>
#include <utility>

namespace flatir::golden {
namespace {

Result<engine::Input> read_input(const Table& table, const toml::node& node) {
  Result<engine::Input> input = engine::parse_input(spelled(node));
  if (!input) return std::move(input.error()).at(table.at(node));
  if (auto* file = std::get_if<engine::File>(&*input)) file->path = table.resolve(file->path);
  if (auto* map = std::get_if<engine::MappedFile>(&*input))
    map->file.path = table.resolve(map->file.path);
  return input;
}

Result<ir::Arch> read_arch(const Table& table, const toml::node& node) {
  if (const auto arch = ir::parse_arch(spelled(node))) return *arch;
  return table.wrong(node, to_string(ir::Archs()));
}

Result<std::string> read_definition(const Table& table, const toml::node& node) {
  if (node.is_string() || node.is_number() || node.is_boolean() || node.is_array())
    return spelled(node);
  return table.wrong(node, "a number, a string, a list, true or false");
}

Result<std::vector<std::string>> read_names(Table& table, std::string_view key) {
  std::vector<std::string> names;
  for (const toml::node& name : *TRY(table.nested<toml::array>(key, "a list"))) {
    TRY(of_the_case(check_name(names.emplace_back(spelled(name))), table.at(name)));
  }
  return names;
}

Result<Setup> read_setup(Table& table, Setup setup) {
  for (const auto& [name, value] : *TRY(table.nested<toml::table>("define", "a table"))) {
    setup.definitions[std::string(name.str())] = TRY(read_definition(table, value));
    setup.definition_keys[std::string(name.str())] = table.at(name);
  }
  if (const auto function = TRY(table.text("function"))) {
    setup.function = *function;
    setup.function_key = table.at(*table.find("function"));
  }
  setup.fast_math = TRY(table.get<bool>("fast_math", "true or false")).value_or(setup.fast_math);
  if (const toml::node* arch = table.find("arch")) setup.arch = TRY(read_arch(table, *arch));
  const std::optional<bool> check = TRY(table.get<bool>("check", "true or false"));
  const std::vector<std::string> allow = TRY(read_names(table, "allow"));
  const std::vector<std::string> deny = TRY(read_names(table, "deny"));
  setup.levels.set(allow, deny);
  constexpr std::string_view kSeeds = "a count of 1 or more";
  const auto seeds = TRY(table.get<std::uint32_t>("seeds", kSeeds));
  if (seeds == 0U) return table.wrong(*table.find("seeds"), kSeeds);
  setup.seeds = seeds.value_or(setup.seeds);
  setup.check = check.value_or(setup.check || seeds || std::ranges::any_of(deny, names_a_finding));
  return setup;
}

Result<Matmul> read_matmul(const Table& table, const toml::node& node) {
  const toml::array* names = node.as_array();
  if (names == nullptr || names->size() != 2 || !names->is_homogeneous<std::string>()) {
    return table.wrong(node, R"(two inputs, as in ["A", "B.T"])");
  }
  Matmul product;
  for (std::size_t i = 0; i < 2; ++i) {
    const std::string name = spelled((*names)[i]);
    const bool transposed = name.ends_with(".T");
    product.factors[i] = {name.substr(0, name.size() - (transposed ? 2 : 0)), transposed};
  }
  return product;
}

Result<PythonFunction> read_python(const Table& table, std::string_view library,
                                   const toml::node& node) {
  const std::string text = spelled(node);
  const std::size_t colon = text.rfind(':');
  if (colon == std::string::npos || colon == 0 || !is_identifier(text.substr(colon + 1)))
    return table.wrong(node, R"(a file and a function in it, as in "reference.py:scale")");
  return PythonFunction{std::string(library), table.resolve(text.substr(0, colon)),
                        text.substr(colon + 1)};
}

Result<> read_output(Table table, std::string_view name, Run& run) {
  if (const toml::node* ignore = table.find("ignore")) {
    if (ignore->value_exact<bool>() != true) return table.wrong(*ignore, "true");
    run.ignored.push_back({std::string(name), table.location()});
    return table.finish();
  }
  std::vector<Reference> references;
  for (const std::string_view key : {"values", "recorded"}) {
    if (const toml::node* values = table.find(key))
      references.emplace_back(TRY(read_input(table, *values)));
  }
  for (const std::string_view library : {"numpy", "torch"}) {
    if (const toml::node* function = table.find(library))
      references.emplace_back(TRY(read_python(table, library, *function)));
  }
  if (const auto function = TRY(table.text("function")))
    references.emplace_back(HostFunction{*function});
  if (const toml::node* factors = table.find("matmul"))
    references.emplace_back(TRY(read_matmul(table, *factors)));
  constexpr std::string_view kTolerance = "a tolerance: 0 or more, and a float if it is above 2^53";
  const auto rtol = TRY(table.get<double>("rtol", kTolerance));
  const auto atol = TRY(table.get<double>("atol", kTolerance));
  const auto ulps = TRY(table.get<std::uint32_t>("ulps", "a count"));
  TRY(table.finish());
  if (references.size() != 1) {
    return error(Code::Case,
                 "an output needs exactly one of `values`, `function`, `matmul`, `numpy`, `torch`, "
                 "`recorded` and `ignore`")
        .at(table.location());
  }
  if (ulps && (rtol || atol))
    return error(Code::Case, "give either `ulps`, or `rtol` and `atol`").at(table.location());
  run.outputs.push_back({table.location(), std::string(name), references[0], rtol, atol,
                         ulps ? std::optional(Ulps{*ulps}) : std::nullopt,
                         table.find("recorded") != nullptr});
  return {};
}

/// Replaces each run by one for every value in `choices`.
Result<> sweep_over(std::vector<Run>& runs, const Table& table, std::string_view name,
                    const toml::node& choices,
                    const std::function<Result<>(Run&, const toml::node&)>& apply) {
  constexpr std::size_t kMaxRuns = 10'000;
  const toml::array* values = choices.as_array();
  if (values == nullptr || values->empty())
    return table.wrong(choices, "a list of values to sweep");
  if (runs.size() * values->size() > kMaxRuns) {
    return error(Code::Limit, "this sweep has more than the limit of {} points", kMaxRuns)
        .at(table.at(choices));
  }
  for (const Run& run : std::exchange(runs, {})) {
    for (const toml::node& value : *values) {
      Run& point = runs.emplace_back(run);
      point.point += fmt::format("{}{}={}", run.point.empty() ? "" : ", ", name, spelled(value));
      TRY(apply(point, value));
    }
  }
  return {};
}

Result<std::vector<Run>> read_sweep(Table table, const Run& base) {
  std::vector<Run> runs{base};
  if (const toml::node* archs = table.find("arch")) {
    TRY(sweep_over(runs, table, "arch", *archs, [&](Run& run, const toml::node& value) -> Result<> {
      run.setup.arch = TRY(read_arch(table, value));
      return {};
    }));
  }
  for (const auto& [key, choices] : *TRY(table.nested<toml::table>("define", "a table"))) {
    const std::string name(key.str());
    TRY(sweep_over(runs, table, name, choices, [&](Run& run, const toml::node& value) -> Result<> {
      run.setup.definitions[name] = TRY(read_definition(table, value));
      run.setup.definition_keys[name] = table.at(choices);
      return {};
    }));
  }
  for (const auto& [key, choices] : *TRY(table.nested<toml::table>("inputs", "a table"))) {
    const std::string name(key.str());
    TRY(sweep_over(runs, table, name, choices, [&](Run& run, const toml::node& value) -> Result<> {
      run.inputs[name] = TRY(read_input(table, value));
      return {};
    }));
  }
  TRY(table.finish());
  return runs;
}

Result<> read_ceilings(Table table, Run& run) {
  for (std::size_t i = 0; i < kMeasures.size(); ++i) {
    run.ceilings[i] = TRY(table.get<std::int64_t>(kMeasures[i], "a count"));
  }
  return table.finish();
}

bool uses_seed(const Run& run) {
  return std::ranges::any_of(run.inputs | std::views::values, engine::is_random) ||
         std::ranges::any_of(run.outputs, [](const Output& output) {
           const auto* values = std::get_if<engine::Input>(&output.reference);
           return values != nullptr && engine::is_random(*values);
         });
}

/// `table` is a run that has been read as `points`.
Result<> warn_of_idle_keys(Table table, std::span<const Run> points) {
  constexpr std::string_view kSwept = "the sweep replaces it";
  const toml::table& sweep = *TRY(table.nested<toml::table>("sweep", "a table"));
  if (sweep.contains("arch")) table.has_no_effect("arch", kSwept);
  for (const std::string_view group : {"define", "inputs"}) {
    const Table fixed = table.child(*TRY(table.nested<toml::table>(group, "a table")));
    if (const toml::table* swept = sweep[group].as_table()) {
      for (const auto& [name, values] : *swept) fixed.has_no_effect(name.str(), kSwept);
    }
  }
  if (std::ranges::none_of(points, uses_seed)) table.has_no_effect("seed", "no input is random");
  if (points.front().error) table.has_no_effect("bit_exact", "the run expects an error");
  return {};
}

void warn_of_idle_keys(const Table& table, const Case& read) {
  if (engine::is_ptx_file(read.source)) {
    for (const std::string_view key : {"fast_math", "include_dirs"})
      table.has_no_effect(key, "PTX is compiled already");
  }
  const auto has_snapshot = [&](std::string_view prefix) {
    return std::ranges::any_of(read.snapshots,
                               [&](const std::string& what) { return what.starts_with(prefix); });
  };
  if (!has_snapshot(kAfterPass))
    table.has_no_effect("passes", R"(it applies only to "after-PASS" snapshots)");
  if (!read.runs.empty()) return;
  if (read.setup.check) table.has_no_effect("check", "the case has no run");
  for (const std::string_view key : {"deny", "seeds", "launch"})
    table.has_no_effect(key, "the case has no run");
  if (!read.error && !has_snapshot(kAfterPass) && !has_snapshot("cuda") && !has_snapshot("ptx"))
    table.has_no_effect("arch", "the case compiles nothing");
  if (!read.error && !has_snapshot("ptx"))
    table.has_no_effect("fast_math", "the case makes no PTX");
}

Result<std::vector<Run>> read_run(Table table, const Setup& inherited) {
  Run run{.location = table.location()};
  run.setup = TRY(read_setup(table, inherited));
  for (const auto& [name, value] : *TRY(table.nested<toml::table>("inputs", "a table"))) {
    run.inputs.emplace(name.str(), TRY(read_input(table, value)));
  }
  for (const auto& [name, value] : *TRY(table.nested<toml::table>("outputs", "a table"))) {
    if (!value.is_table()) return table.wrong(value, "a table, such as { values = [1, 2] }");
    TRY(read_output(table.child(*value.as_table()), name.str(), run));
  }
  if (const toml::node* returns = table.find("returns")) {
    const engine::Input value = TRY(read_input(table, *returns));
    if (!std::holds_alternative<engine::Numbers>(value))
      return table.wrong(*returns, "a number or a list");
    run.returns = std::get<engine::Numbers>(value).values;
  }
  run.seed = TRY(table.get<std::uint32_t>("seed", "a count")).value_or(0);
  run.bit_exact = TRY(table.get<bool>("bit_exact", "true or false")).value_or(true);
  run.error = TRY(table.text("error"));
  run.warning = TRY(table.text("warning"));
  TRY(read_ceilings(table.child(*TRY(table.nested<toml::table>("at_most", "a table"))), run));
  const Table sweep = table.child(*TRY(table.nested<toml::table>("sweep", "a table")));
  TRY(table.finish());
  if (run.error.has_value() == (run.returns || !run.outputs.empty())) {
    return error(Code::Case, "this run {}",
                 run.error ? "expects both an error and results" : "checks nothing")
        .at(run.location)
        .help("give it `outputs` or `returns`, or else an `error`");
  }
  if (run.error && (run.warning || any_ceiling(run.ceilings))) {
    return error(Code::Case, "a run that expects an error has no warning or ceiling to check")
        .at(run.location);
  }
  std::vector<Run> points = TRY(read_sweep(sweep, run));
  TRY(warn_of_idle_keys(table, points));
  return points;
}

/// The `.cu` or `.ptx` file of a case that names no script, or nothing if it has a script.
Result<std::string> read_source(Table& table) {
  if (const auto source = TRY(table.text("source"))) {
    if (source->ends_with(".cu") || engine::is_ptx_file(*source)) return table.resolve(*source);
    return table.wrong(*table.find("source"), "the path of a .cu or .ptx file");
  }
  const auto beside = [&](std::string_view extension) -> std::string {
    const auto path = std::filesystem::path(table.path()).replace_extension(extension);
    std::error_code missing;
    return std::filesystem::exists(path, missing) ? path : "";
  };
  const toml::node* launch = table.find("launch");
  if (launch == nullptr && !beside(".py").empty()) return std::string();
  const std::string cuda = beside(".cu");
  const std::string ptx = beside(".ptx");
  if (cuda.empty() != ptx.empty() || (cuda.empty() && launch == nullptr)) return cuda + ptx;
  return error(Code::Case, "there is {} file of this case's name",
               cuda.empty() ? "no .cu or .ptx" : "both a .cu and a .ptx")
      .at(launch != nullptr ? table.at(*launch) : table.location())
      .help("name the kernel's file with `source`");
}

/// Reads what the case tests: a script, or a source and its launch.
Result<> read_subject(Table& table, Case& read) {
  if (const auto script = TRY(table.text("script"))) {
    read.script = table.resolve(*script);
    for (const std::string_view key : {"source", "launch"}) {
      if (const toml::node* node = table.find(key))
        return error(Code::Case, "a case with a `script` has no `{}`", key).at(table.at(*node));
    }
    return {};
  }
  read.source = TRY(read_source(table));
  if (table.find("launch") != nullptr)
    read.launch =
        TRY(read_launch(table.child(*TRY(table.nested<toml::table>("launch", "a table")))));
  return {};
}

/// Refuses what only a script can do.
Result<> check_launched_run(const Run& run, const Case& read) {
  if (!read.launch)
    return error(Code::Case, "a run of {} needs a [launch]", read.source).at(run.location);
  if (run.returns) return error(Code::Case, "a kernel returns nothing").at(run.location);
  for (const Output& output : run.outputs) {
    if (!std::holds_alternative<HostFunction>(output.reference)) continue;
    return error(Code::Case, "this case has no script to take a `function` from")
        .at(output.location)
        .help("write the reference with `numpy` or `torch`");
  }
  return {};
}

Result<> read_snapshots(Table& table, Case& read) {
  const bool is_script = read.source.empty();
  if (read.error || !is_script) read.snapshots.clear();
  const toml::node* listed = table.find("snapshots");
  if (listed == nullptr) return {};
  if (!listed->is_array()) return table.wrong(*listed, "a list");
  read.snapshots.clear();
  for (const toml::node& item : *listed->as_array()) {
    const std::string& what = read.snapshots.emplace_back(spelled(item));
    if (!is_script && what != "ptx")
      return table.wrong(item, R"("ptx", since the case has no script)");
    if (!is_snapshot_kind(what))
      return table.wrong(item, R"("tree", "script", "cuda", "ptx" or "after-PASS")");
  }
  return {};
}

Result<Case> read_case(Table table, const Levels& levels) {
  Case read;
  TRY(read_subject(table, read));
  // The pytest plug-in reads them.
  for (const toml::node& marker : *TRY(table.nested<toml::array>("markers", "a list"))) {
    if (!marker.is_string() || !is_identifier(spelled(marker)))
      return table.wrong(marker, R"(a name, such as "slow")");
  }
  for (const toml::node& folder : *TRY(table.nested<toml::array>("include_dirs", "a list"))) {
    if (!folder.is_string()) return table.wrong(folder, "the path of a folder");
    read.include_dirs.push_back(table.resolve(spelled(folder)));
  }
  read.setup = TRY(read_setup(table, {.levels = levels}));
  read.error = TRY(table.text("error"));
  TRY(read_snapshots(table, read));
  for (const toml::node& pass : *TRY(table.nested<toml::array>("passes", "a list")))
    read.passes.push_back(spelled(pass));
  for (const toml::node& run : *TRY(table.nested<toml::array>("run", "tables headed [[run]]"))) {
    if (!run.is_table()) return table.wrong(run, "a table");
    std::ranges::move(TRY(read_run(table.child(*run.as_table()), read.setup)),
                      std::back_inserter(read.runs));
  }
  TRY(table.finish());
  for (const Run& run : read.runs) {
    if (!read.source.empty()) TRY(check_launched_run(run, read));
  }
  if (read.snapshots.empty() && read.runs.empty() && !read.error) {
    return error(Code::Case, "this case checks nothing")
        .help("give it `snapshots`, an `error` or a [[run]]");
  }
  warn_of_idle_keys(table, read);
  return read;
}

}  // namespace

Result<> check_name(std::string_view name) {
  return engine::check_lint_name(name, {&kWeakReference, 1});
}

void Levels::set(std::span<const std::string> allow, std::span<const std::string> deny) {
  for (const std::string& name : allow) {
    denied.erase(name);
    allowed.insert(name);
  }
  for (const std::string& name : deny) {
    allowed.erase(name);
    denied.insert(name);
  }
}

void Levels::apply_to(sim::Options& options) const {
  options.allow.clear();
  options.deny.clear();
  std::ranges::copy_if(allowed, std::back_inserter(options.allow), names_a_finding);
  std::ranges::copy_if(denied, std::back_inserter(options.deny), names_a_finding);
}

bool any_ceiling(std::span<const std::optional<std::int64_t>> ceilings) {
  return std::ranges::any_of(ceilings, &std::optional<std::int64_t>::has_value);
}

std::set<std::string> Case::python_files() const {
  std::set<std::string> paths;
  for (const Run& run : runs) {
    for (const Output& output : run.outputs) {
      if (const auto* function = std::get_if<PythonFunction>(&output.reference))
        paths.insert(function->path);
    }
  }
  return paths;
}

Diagnostic case_warning(Location location, std::string message) {
  Diagnostic warning(Code::Case, std::move(message));
  warning.severity = Severity::Warning;
  return std::move(warning).at(std::move(location));
}

Result<Case> parse_case(std::string_view toml, const std::string& path, const Levels& levels) {
  try {
    const toml::table root = toml::parse(toml);
    std::vector<Diagnostic> warnings;
    Case read = TRY(read_case(Table(root, path, warnings), levels));
    read.warnings = std::move(warnings);
    return read;
  } catch (const toml::parse_error& failure) {
    return error(Code::Case, "{}", failure.description()).at({path, span_of(failure.source())});
  }
}

}  // namespace flatir::golden
