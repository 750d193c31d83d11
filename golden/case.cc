#include <flatir/engine/lint_names.h>
#include <flatir/golden/case.h>
#include <flatir/golden/snapshot.h>

#include <fmt/format.h>
#include <toml++/toml.h>

#include <algorithm>
#include <filesystem>
#include <functional>
#include <ranges>
#include <utility>

namespace flatir::golden {
namespace {

Span span_of(const toml::source_region& region) {
  return {region.begin.line, region.begin.column, region.end.line, region.end.column};
}

/// A number, a string or an array as the command line would spell it.
std::string spelled(const toml::node& node) {
  if (const auto* text = node.as_string()) return text->get();
  if (const auto* whole = node.as_integer()) return std::to_string(whole->get());
  if (const auto* real = node.as_floating_point())
    return to_string(ir::Value::from_double(ir::float64, real->get()));
  if (const auto* flag = node.as_boolean()) return flag->get() ? "True" : "False";
  if (!node.is_array()) return "";
  std::vector<std::string> items;
  for (const toml::node& item : *node.as_array()) items.push_back(spelled(item));
  return fmt::format("[{}]", fmt::join(items, ", "));
}

/// A table that remembers which keys were asked for, so that it can refuse the others.
class Table {
 public:
  Table(const toml::table& table, const std::string& path, std::vector<Diagnostic>& warnings)
      : table_(table), path_(path), warnings_(warnings) {}

  [[nodiscard]] Location at(const toml::node& node) const {
    return {path_, span_of(node.source())};
  }
  [[nodiscard]] Location location() const { return at(table_); }
  [[nodiscard]] Table child(const toml::table& table) const { return {table, path_, warnings_}; }
  /// `..` is left for the operating system to resolve, because after a symbolic link it does not
  /// cancel the previous component.
  [[nodiscard]] std::string resolve(const std::string& relative) const {
    return std::filesystem::path(path_).parent_path() / relative;
  }

  const toml::node* find(std::string_view key) {
    known_.push_back(key);
    return table_.get(key);
  }

  template <class T>
  Result<std::optional<T>> get(std::string_view key, std::string_view wanted) {
    const toml::node* node = find(key);
    if (node == nullptr) return std::optional<T>();
    const std::optional<T> value =
        node->is_boolean() == std::same_as<T, bool> ? node->value<T>() : std::nullopt;
    if constexpr (std::is_floating_point_v<T>) {
      if (value && !(*value >= 0)) return wrong(*node, wanted);
    }
    if (!value) return wrong(*node, wanted);
    return value;
  }
  Result<std::optional<std::string>> text(std::string_view key) {
    const std::optional<std::string> value = TRY(get<std::string>(key, "a string"));
    if (value == "") return wrong(*table_.get(key), "a string that is not empty");
    return value;
  }

  /// An empty one if the key is absent.
  template <class Container>
  Result<const Container*> nested(std::string_view key, std::string_view wanted) {
    static const Container kEmpty;
    const toml::node* node = find(key);
    if (node == nullptr) return &kEmpty;
    if (!node->is<Container>()) return wrong(*node, wanted);
    return node->as<Container>();
  }

  [[nodiscard]] Diagnostic wrong(const toml::node& node, std::string_view wanted) const {
    return error(Code::Case, "expected {}", wanted).at(at(node));
  }

  /// Warns of the key, if the table has it.
  void has_no_effect(std::string_view key, std::string_view reason) const {
    const auto found = table_.find(key);
    if (found == table_.end()) return;
    warnings_.push_back(case_warning({path_, span_of(found->first.source())},
                                     fmt::format("`{}` has no effect, since {}", key, reason))
                            .help("remove it"));
  }

  [[nodiscard]] Result<> finish() const {
    for (const auto& [key, value] : table_) {
      if (std::ranges::count(known_, key.str()) != 0) continue;
      return error(Code::Case, "unknown key `{}`", key.str())
          .at({path_, span_of(key.source())})
          .help(fmt::format("the keys here are {}", fmt::join(known_, ", ")));
    }
    return {};
  }

 private:
  const toml::table& table_;
  const std::string& path_;
  std::vector<Diagnostic>& warnings_;
  std::vector<std::string_view> known_;
};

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
    if (Result<> known = check_name(names.emplace_back(spelled(name))); !known) {
      known.error().code = Code::Case;
      return std::move(known.error()).at(table.at(name));
    }
  }
  return names;
}

Result<Setup> read_setup(Table& table, Setup setup) {
  for (const auto& [name, value] : *TRY(table.nested<toml::table>("define", "a table"))) {
    setup.definitions[std::string(name.str())] = TRY(read_definition(table, value));
  }
  setup.function = TRY(table.text("function")).value_or(setup.function);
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

Result<Output> read_output(Table table, std::string_view name) {
  std::vector<Reference> references;
  if (const toml::node* values = table.find("values"))
    references.emplace_back(TRY(read_input(table, *values)));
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
    return error(Code::Case, "an output needs exactly one of `values`, `function` and `matmul`")
        .at(table.location());
  }
  if (ulps && (rtol || atol))
    return error(Code::Case, "give either `ulps`, or `rtol` and `atol`").at(table.location());
  return Output{table.location(),
                std::string(name),
                references[0],
                rtol,
                atol,
                ulps ? std::optional(Ulps{*ulps}) : std::nullopt};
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
  const auto has_snapshot = [&](std::string_view prefix) {
    return std::ranges::any_of(read.snapshots,
                               [&](const std::string& what) { return what.starts_with(prefix); });
  };
  if (!has_snapshot(kAfterPass))
    table.has_no_effect("passes", R"(it applies only to "after-PASS" snapshots)");
  if (!read.runs.empty()) return;
  if (read.setup.check) table.has_no_effect("check", "the case has no run");
  for (const std::string_view key : {"deny", "seeds"})
    table.has_no_effect(key, "the case has no run");
  if (!read.error && !has_snapshot(kAfterPass) && !has_snapshot("cuda"))
    table.has_no_effect("arch", "the case compiles nothing");
}

Result<std::vector<Run>> read_run(Table table, const Setup& inherited) {
  Run run{.location = table.location()};
  run.setup = TRY(read_setup(table, inherited));
  for (const auto& [name, value] : *TRY(table.nested<toml::table>("inputs", "a table"))) {
    run.inputs.emplace(name.str(), TRY(read_input(table, value)));
  }
  for (const auto& [name, value] : *TRY(table.nested<toml::table>("outputs", "a table"))) {
    if (!value.is_table()) return table.wrong(value, "a table, such as { values = [1, 2] }");
    run.outputs.push_back(TRY(read_output(table.child(*value.as_table()), name.str())));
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

Result<Case> read_case(Table table, const Levels& levels) {
  Case read;
  if (const auto script = TRY(table.text("script"))) read.script = table.resolve(*script);
  for (const toml::node& folder : *TRY(table.nested<toml::array>("include_dirs", "a list"))) {
    if (!folder.is_string()) return table.wrong(folder, "the path of a folder");
    read.include_dirs.push_back(table.resolve(spelled(folder)));
  }
  read.setup = TRY(read_setup(table, {.levels = levels}));
  read.error = TRY(table.text("error"));
  if (read.error) read.snapshots.clear();
  if (const toml::node* listed = table.find("snapshots")) {
    if (!listed->is_array()) return table.wrong(*listed, "a list");
    read.snapshots.clear();
    for (const toml::node& item : *listed->as_array()) {
      if (!is_snapshot_kind(read.snapshots.emplace_back(spelled(item)))) {
        return table.wrong(item, R"("tree", "script", "cuda" or "after-PASS")");
      }
    }
  }
  for (const toml::node& pass : *TRY(table.nested<toml::array>("passes", "a list")))
    read.passes.push_back(spelled(pass));
  for (const toml::node& run : *TRY(table.nested<toml::array>("run", "tables headed [[run]]"))) {
    if (!run.is_table()) return table.wrong(run, "a table");
    std::ranges::move(TRY(read_run(table.child(*run.as_table()), read.setup)),
                      std::back_inserter(read.runs));
  }
  TRY(table.finish());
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
