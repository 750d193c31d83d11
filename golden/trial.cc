#include <flatir/engine/selection.h>
#include <flatir/golden/launch/kernel.h>
#include <flatir/golden/reference.h>
#include <flatir/golden/trial.h>

#include <fmt/format.h>

#include <algorithm>

namespace flatir::golden {
namespace {

using runtime::Array;

std::string listed(std::span<const ir::Value> values) {
  std::vector<std::string> texts;
  for (const ir::Value value : values) texts.push_back(to_string(value));
  return values.empty() ? "nothing" : fmt::to_string(fmt::join(texts, ", "));
}

std::vector<std::string> references_of(std::span<const Run> runs) {
  std::vector<std::string> names;
  for (const Run& run : runs) {
    for (const Output& output : run.outputs) {
      if (const auto* host = std::get_if<HostFunction>(&output.reference))
        names.push_back(host->name);
    }
  }
  return names;
}

}  // namespace

Problem problem_of(std::string_view heading, Mismatch mismatch) {
  return {fmt::format("{}: {}", heading, mismatch.summary), std::move(mismatch.map)};
}

std::optional<Problem> compare_returned(std::span<const ir::Value> actual,
                                        std::span<const ir::Value> expected,
                                        std::string_view other) {
  const auto same = [](ir::Value a, ir::Value b) { return matches(a, b, Ulps{}); };
  if (std::ranges::equal(actual, expected, same)) return std::nullopt;
  return Problem{fmt::format("it returns {}{} {}", listed(actual), other, listed(expected))};
}

Result<Trial> Trial::prepare(const LoadedCase& loaded, const Run& run) {
  const ir::Module module = TRY(loaded.module(run.setup));
  engine::Inputs inputs = run.inputs;
  for (const Output& output : run.outputs) {
    // Listed values may be all that gives an output its shape.
    const auto* values = std::get_if<engine::Input>(&output.reference);
    inputs.try_emplace(output.name,
                       values != nullptr && std::holds_alternative<engine::Numbers>(*values)
                           ? *values
                           : engine::Zeros{});
  }
  for (const Written& ignored : run.ignored) inputs.try_emplace(ignored.text, engine::Zeros{});
  const ir::Function function =
      TRY(engine::entry_function(module, run.setup.function, references_of(loaded.asked.runs)));
  if (std::ranges::count(references_of({&run, 1}), function.name()) != 0) {
    return error(Code::Case, "`{}` cannot be its own reference", function.name());
  }
  Result<engine::Arguments> initial =
      engine::Arguments::make(function, inputs, run.seed, Code::Case);
  // A script's function may refuse its arguments, but a launch's parameters are the case's own.
  if (loaded.source) initial = of_the_case(std::move(initial), run.location);
  Trial trial(loaded, run, module, TRY(engine::narrowed_to(run.setup.function, module)), function,
              TRY(std::move(initial)));
  for (const Output& output : run.outputs)
    TRY(of_the_case(trial.initial_.tensor(output.name), output.location));
  for (const Written& ignored : run.ignored)
    TRY(of_the_case(trial.initial_.tensor(ignored.text), ignored.location));
  for (const std::string& name : trial.poisoned())
    std::ranges::fill(TRY(trial.initial_.tensor(name))->bytes(), std::byte{0});
  for (const Output& output : run.outputs) {
    trial.expected_.push_back(
        TRY(expected_value(output, run, module, loaded.python, trial.initial_)));
  }
  for (const std::string& name : trial.poisoned()) {
    Array& tensor = *TRY(trial.initial_.tensor(name));
    const auto output = std::ranges::find(run.outputs, name, &Output::name);
    poison(tensor, trial.ignores(name) ? tensor : trial.expected_[output - run.outputs.begin()]);
  }
  return trial;
}

bool Trial::ignores(std::string_view tensor) const {
  return std::ranges::count(run_->ignored, tensor, &Written::text) != 0;
}

std::vector<std::string> Trial::poisoned() const {
  std::vector<std::string> names;
  for (const Output& output : run_->outputs) names.push_back(output.name);
  for (const Written& ignored : run_->ignored) names.push_back(ignored.text);
  std::erase_if(names, [&](const std::string& name) { return run_->inputs.contains(name); });
  return names;
}

Result<std::unique_ptr<Callee>> Trial::load(const engine::RunOptions& options) const {
  if (!loaded_->source) return load_function(module_, function_, options);
  const Case& asked = loaded_->asked;
  return load_kernel(*TRY(loaded_->source->compiled(asked, run_->setup)), asked.launch.value(),
                     run_->setup, options);
}

bool Trial::compiles() const {
  return loaded_->source ? loaded_->ptx(run_->setup).has_value()
                         : engine::lower(module_, {.arch = run_->setup.arch}).has_value();
}

Result<std::vector<Problem>> Trial::judge(engine::Arguments& after,
                                          std::span<const ir::Value> returned) {
  std::vector<Problem> problems;
  if (run_->returns) {
    if (auto problem = compare_returned(returned, *run_->returns, " instead of"))
      problems.push_back(*std::move(problem));
  }
  for (const std::string& name : after.tensor_names()) {
    if (ignores(name)) continue;
    const Array& actual = *TRY(after.tensor(name));
    const auto output = std::ranges::find(run_->outputs, name, &Output::name);
    if (output == run_->outputs.end()) {
      if (auto change = compare(actual, *TRY(initial_.tensor(name)), Ulps{})) {
        problems.push_back(
            problem_of(fmt::format("the input `{}` was changed", name), *std::move(change)));
      }
      continue;
    }
    const Array& expected = expected_[output - run_->outputs.begin()];
    auto mismatch = compare(actual, expected, tolerance_of(*output, actual.dtype()));
    // A bool's poison is simply its wrong value, so an unwritten one cannot be told from a wrong
    // one.
    const bool has_poison = !run_->inputs.contains(name) && !actual.dtype().element().is_bool();
    const auto unwritten = has_poison ? find_unwritten(actual, expected) : std::nullopt;
    if (unwritten)
      mismatch = Mismatch{*unwritten, mismatch ? std::move(mismatch->map) : ErrorMap()};
    if (mismatch)
      problems.push_back(problem_of(fmt::format("the output `{}`", name), *std::move(mismatch)));
  }
  return problems;
}

Result<std::optional<engine::Arguments>> Trial::refilled(double filling) const {
  std::optional<engine::Arguments> arguments;
  for (const std::string& name : poisoned()) {
    // What a kernel from another compiler reads is unknown.
    if (!loaded_->source && !may_read(function_, name)) continue;
    if (!arguments) arguments = TRY(initial_.clone());
    Array& array = *TRY(arguments.value().tensor(name));
    for (std::int64_t i = 0; i < array.size(); ++i)
      array.set(i, ir::Value::from_double(ir::float64, filling));
  }
  return arguments;
}

Result<std::vector<Comparison>> Trial::comparisons(std::span<const ir::Value> returned) {
  bool has_empty_tensor = false;
  for (const std::string& name : initial_.tensor_names())
    has_empty_tensor |= TRY(initial_.tensor(name))->size() == 0;
  std::vector<Comparison> made;
  if (run_->returns) made.push_back({run_, "", weakness_of_returns(*run_, returned)});
  for (std::size_t i = 0; i < run_->outputs.size(); ++i) {
    const Output& output = run_->outputs[i];
    if (output.recorded) continue;
    const Array& before = *TRY(initial_.tensor(output.name));
    std::optional<Weakness> weakness = TRY(circularity_of(output, script_, function_));
    if (!weakness) weakness = weakness_of(*run_, output, before, expected_[i]);
    made.push_back({run_, output.name, std::move(weakness), has_empty_tensor});
  }
  return made;
}

}  // namespace flatir::golden
