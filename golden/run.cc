#include <flatir/engine/findings.h>
#include <flatir/engine/selection.h>
#include <flatir/golden/loaded_case.h>
#include <flatir/golden/reference.h>

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace flatir::golden {
namespace {

using engine::DeviceChoice;
using runtime::Array;

Problem problem_of(std::string_view heading, Mismatch mismatch) {
  return {fmt::format("{}: {}", heading, mismatch.summary), std::move(mismatch.map)};
}

bool same_values(std::span<const ir::Value> actual, std::span<const ir::Value> expected) {
  return std::ranges::equal(actual, expected,
                            [](ir::Value a, ir::Value b) { return matches(a, b, Ulps{}); });
}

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

std::string render_all(std::span<const Diagnostic> diagnostics, const Sources& sources) {
  std::string text;
  for (const Diagnostic& diagnostic : engine::abridged(diagnostics))
    text += render(diagnostic, sources);
  return text;
}

/// One run of one case, and what is wrong with it.
class Attempt {
 public:
  Attempt(const LoadedCase& loaded, const Run& run, const Options& options)
      : loaded_(loaded), run_(run), options_(options) {}

  /// Returns the first error that stopped the run, which the case may be expecting.
  Result<> perform() {
    Trial trial = TRY(Trial::prepare(loaded_, run_));
    const bool simulated = options_.device != DeviceChoice::Cuda;
    // Only the simulator can give the warning that a run expects.
    engine::RunOptions how{
        .device = simulated && run_.warning ? DeviceChoice::Simulator : options_.device,
        .compile = {.arch = run_.setup.arch},
        .max_host_steps = kMaxHostSteps};
    how.simulator.check = simulated && (run_.setup.check || options_.check);
    how.simulator.count = simulated && any_ceiling(std::span(run_.ceilings).subspan(kResources));
    run_.setup.levels.apply_to(how.simulator);
    how.seeds = simulated ? std::max(run_.setup.seeds, options_.seeds) : 0;
    Result<engine::Program> program = engine::Program::load(trial.module(), how);
    // Code that does not even compile for its own target is wrong on any card.
    card_cannot_ = !simulated && !program && program.error().code == Code::Architecture &&
                   engine::lower(trial.module(), how.compile).has_value();
    if (!program) return program.error();
    device_ = program->device();

    engine::Arguments after = TRY(trial.arguments().clone());
    Result<std::vector<Problem>> judged;
    const auto judge = [&](std::uint64_t seed, std::span<const ir::Value> returned) {
      if (run_.error || !judged || !judged->empty()) return true;
      judged = trial.judge(after, returned);
      if (judged && how.seeds != 0) {
        for (Problem& problem : *judged)
          problem.text.insert(0, fmt::format("under seed {}, ", seed));
      }
      return true;
    };
    engine::Outcome outcome = TRY(call(*program, trial, after, judge));
    if (run_.error) return {};
    problems_ = TRY(std::move(judged));
    if (problems_.empty()) TRY(check_other_poisons(*program, trial));
    comparisons_ = TRY(trial.comparisons(outcome.returned));
    if (!program->on_gpu()) check_simulator_warnings(outcome.diagnostics);
    if (how.simulator.count && how.simulator.check && !run_.setup.check) {
      // Bounds checks add instructions that the case's ceilings do not allow for, so count without
      // them.
      how.simulator.check = false;
      engine::Program plain = TRY(engine::Program::load(trial.module(), how));
      engine::Arguments again = TRY(trial.arguments().clone());
      outcome.stats = TRY(call(plain, trial, again)).stats;
    }
    TRY(check_ceilings(*program, trial, outcome.stats));
    if (options_.compare && run_.bit_exact)
      TRY(compare_with_simulator(*program, trial, after, outcome.returned));
    return {};
  }

  [[nodiscard]] bool card_cannot() const { return card_cannot_; }
  [[nodiscard]] const std::string& device() const { return device_; }
  [[nodiscard]] std::span<const Comparison> comparisons() const { return comparisons_; }
  /// The warnings that do not fail the run. The simulator's do fail it, and are reported as
  /// problems.
  [[nodiscard]] std::span<const Diagnostic> warnings() const { return warnings_; }
  /// Every error of the call that failed, or else the warnings that the run does not expect.
  [[nodiscard]] std::span<const Diagnostic> found() const { return found_; }
  /// The findings that were merged into those of the call that failed.
  [[nodiscard]] std::span<const Diagnostic> variants() const { return variants_; }
  std::vector<Problem> take_problems() { return std::move(problems_); }

 private:
  static bool only_the_first(std::uint64_t /*seed*/, std::span<const ir::Value> /*returned*/) {
    return false;
  }

  Result<engine::Outcome> call(engine::Program& program, const Trial& trial,
                               engine::Arguments& arguments,
                               const engine::AfterSchedule& after_schedule = only_the_first) {
    const ir::Function& function = trial.function();
    engine::Outcome outcome = program.run_each(function.global_symbol().value_or(function.name()),
                                               TRY(arguments.views(function)), after_schedule);
    if (!outcome.failed()) return outcome;
    variants_ = std::move(outcome.variants);
    found_ = std::move(outcome.diagnostics);
    std::erase_if(found_, [](const Diagnostic& each) { return each.severity != Severity::Error; });
    return found_.front();
  }

  /// `max` and `min` skip a NaN, so a function that reads its output could pass on the first
  /// poison.
  Result<> check_other_poisons(engine::Program& program, Trial& trial) {
    for (const double filling : {HUGE_VAL, -HUGE_VAL}) {
      std::optional<engine::Arguments> again = TRY(trial.refilled(filling));
      if (!again) break;
      const engine::Outcome outcome = TRY(call(program, trial, *again));
      problems_ = TRY(trial.judge(*again, outcome.returned));
      if (problems_.empty()) continue;
      problems_.front().text.insert(0,
                                    "the result depends on what an output held before the call; an "
                                    "output that is read too belongs under `inputs` as well\n");
      break;
    }
    return {};
  }

  void check_simulator_warnings(std::span<const Diagnostic> warnings) {
    for (const Diagnostic& warning : warnings) {
      if (!run_.warning || !mentions(warning, *run_.warning)) found_.push_back(warning);
    }
    for (const Diagnostic& warning : engine::abridged(found_))
      problems_.push_back({render(warning, loaded_.sources)});
    if (run_.warning && warnings.empty())
      problems_.push_back({fmt::format("expected a warning with \"{}\"", *run_.warning)});
  }

  Result<> check_ceilings(const engine::Program& program, const Trial& trial,
                          std::span<const engine::LineStats> stats) {
    if (any_ceiling(run_.ceilings) && program.executable().module().images().empty()) {
      warnings_.push_back(
          case_warning(run_.location, "`at_most` has no effect, since the run has no kernel")
              .help("remove it"));
      return {};
    }
    std::vector<engine::KernelResources> kernels;
    if (any_ceiling(std::span(run_.ceilings).first(kResources))) {
      // What the simulator ran has no cubin, and may hold bounds checks.
      const ir::Arch arch = TRY(engine::lower(program.executable().module())).arch;
      kernels = TRY(engine::resources_of(TRY(engine::compile(trial.module(), {.arch = arch}))));
    }
    engine::KernelResources most;
    for (const engine::KernelResources& kernel : kernels) {
      most.registers = std::max(most.registers, kernel.registers);
      most.stack_bytes = std::max(most.stack_bytes, kernel.stack_bytes);
      most.shared_bytes = std::max(most.shared_bytes, kernel.shared_bytes);
    }
    sim::Counts total;
    for (const engine::LineStats& line : stats) total += line.counts;
    const std::array<ir::Wide, kMeasures.size()> measured{
        most.registers,       most.stack_bytes,        most.shared_bytes,
        total.instructions,   total.global_read_bytes, total.global_written_bytes,
        total.global_sectors, total.bank_conflicts,    total.tensor_core_instructions};
    for (std::size_t i = 0; i < measured.size(); ++i) {
      if (const std::int64_t ceiling = run_.ceilings[i].value_or(INT64_MAX);
          measured[i] > ceiling) {
        problems_.push_back(
            {fmt::format("{} is {}, above the ceiling of {}", kMeasures[i], measured[i], ceiling)});
      }
    }
    return {};
  }

  /// Runs the same compiled code again on the simulator. It uses another order of warps, so that
  /// the comparison means something even when the first run was simulated too.
  Result<> compare_with_simulator(const engine::Program& first, const Trial& trial,
                                  engine::Arguments& after, std::span<const ir::Value> returned) {
    engine::RunOptions how{.device = DeviceChoice::Simulator,
                           .simulator = {.seed = 1},
                           .simulated_card = first.card(),
                           .simulate_copies = true};
    run_.setup.levels.apply_to(how.simulator);
    engine::Program second = TRY(engine::Program::load(first.executable().module(), how));
    engine::Arguments again = TRY(trial.arguments().clone());
    const engine::Outcome outcome = TRY(call(second, trial, again));
    if (!same_values(returned, outcome.returned)) {
      problems_.push_back({fmt::format("it returns {}, and on the simulator {}", listed(returned),
                                       listed(outcome.returned))});
    }
    for (const Output& output : run_.outputs) {
      if (auto mismatch =
              compare(*TRY(after.tensor(output.name)), *TRY(again.tensor(output.name)), Ulps{})) {
        problems_.push_back(problem_of(
            fmt::format("`{}` against the simulator's bits", output.name), *std::move(mismatch)));
      }
    }
    device_ += ", compared with " + second.device();
    return {};
  }

  const LoadedCase& loaded_;
  const Run& run_;
  const Options& options_;
  bool card_cannot_ = false;
  std::string device_;
  std::vector<Problem> problems_;
  std::vector<Comparison> comparisons_;
  std::vector<Diagnostic> warnings_;
  std::vector<Diagnostic> found_;
  std::vector<Diagnostic> variants_;
};

/// Returns false if the run was skipped because the card cannot do it.
bool check_run(const LoadedCase& loaded, const Run& run, const Options& options,
               std::vector<Comparison>& comparisons, Verdict& verdict) {
  const std::string heading = fmt::format("the run at line {}{}", run.location.span.line,
                                          run.point.empty() ? "" : " with " + run.point);
  // A fault that only the simulator can find is undefined behaviour on a card.
  if (run.error && run.setup.check && options.device == DeviceChoice::Cuda) {
    verdict.notes.push_back(heading + " was skipped: it needs the simulator's checks");
    return false;
  }
  // After a trap, a card is of no more use to this process.
  constexpr std::string_view kLost = "a run lost the card's context, so no later one used the card";
  const bool card_lost = std::ranges::count(verdict.notes, kLost) != 0;
  if (card_lost && options.device == DeviceChoice::Cuda) {
    verdict.notes.push_back(heading + " was skipped: the card's context is lost");
    return false;
  }
  Options usable = options;
  if (card_lost) usable.device = DeviceChoice::Simulator;
  Attempt attempt(loaded, run, usable);
  const Result<> performed = attempt.perform();
  if (!performed && runtime::lost_context(performed.error())) verdict.notes.emplace_back(kLost);
  std::vector<Problem> problems = attempt.take_problems();
  std::span<const Diagnostic> found = attempt.found();
  if (!performed && (found.empty() || found.front().severity != Severity::Error))
    found = {&performed.error(), 1};
  const auto is_expected = [&](const Diagnostic& each) {
    return each.severity == Severity::Error && mentions(each, run.error.value());
  };
  const bool as_expected = run.error ? std::ranges::any_of(found, is_expected) ||
                                           std::ranges::any_of(attempt.variants(), is_expected)
                                     : performed.has_value();
  if (!as_expected && attempt.card_cannot()) {
    verdict.notes.push_back(fmt::format("{} was skipped: {}", heading, performed.error().message));
    return false;
  }
  if (as_expected && run.error) {
    warn(loaded, weak_error(performed.error(), *run.error, run.location), options, verdict);
  } else {
    for (const Diagnostic& diagnostic : found) loaded.record(diagnostic, verdict);
  }
  if (!as_expected) {
    const std::string got = performed ? "it succeeds" : render_all(found, loaded.sources);
    problems.push_back(
        {run.error ? fmt::format("expected an error with \"{}\", but:\n{}", *run.error, got)
                   : got});
  }
  std::ranges::copy(attempt.comparisons(), std::back_inserter(comparisons));
  warn(loaded, attempt.warnings(), options, verdict);
  if (!attempt.device().empty())
    verdict.runs.push_back(fmt::format("{} ran on {}", heading, attempt.device()));
  for (Problem& problem : problems) {
    problem.text.insert(0, "in " + heading + ":\n");
    verdict.problems.push_back(std::move(problem));
  }
  return true;
}

}  // namespace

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
  const ir::Function function =
      TRY(engine::entry_function(module, run.setup.function, references_of(loaded.asked.runs)));
  if (std::ranges::count(references_of({&run, 1}), function.name()) != 0) {
    return error(Code::Case, "`{}` cannot be its own reference", function.name());
  }
  Trial trial(run, module, TRY(engine::narrowed_to(run.setup.function, module)), function,
              TRY(engine::Arguments::make(function, inputs, run.seed, Code::Case)));
  for (const Output& output : run.outputs) {
    if (!run.inputs.contains(output.name))
      std::ranges::fill(TRY(trial.initial_.tensor(output.name))->bytes(), std::byte{0});
  }
  for (const Output& output : run.outputs)
    trial.expected_.push_back(TRY(expected_value(output, run, module, trial.initial_)));
  for (std::size_t i = 0; i < run.outputs.size(); ++i) {
    const std::string& name = run.outputs[i].name;
    if (!run.inputs.contains(name)) poison(*TRY(trial.initial_.tensor(name)), trial.expected_[i]);
  }
  return trial;
}

Result<std::vector<Problem>> Trial::judge(engine::Arguments& after,
                                          std::span<const ir::Value> returned) {
  std::vector<Problem> problems;
  if (run_->returns && !same_values(returned, *run_->returns)) {
    problems.push_back(
        {fmt::format("it returns {} instead of {}", listed(returned), listed(*run_->returns))});
  }
  for (const std::string& name : after.tensor_names()) {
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
    const bool poisoned = !run_->inputs.contains(name) && !actual.dtype().element().is_bool();
    const auto unwritten = poisoned ? find_unwritten(actual, expected) : std::nullopt;
    if (unwritten)
      mismatch = Mismatch{*unwritten, mismatch ? std::move(mismatch->map) : ErrorMap()};
    if (mismatch)
      problems.push_back(problem_of(fmt::format("the output `{}`", name), *std::move(mismatch)));
  }
  return problems;
}

Result<std::optional<engine::Arguments>> Trial::refilled(double filling) const {
  std::optional<engine::Arguments> arguments;
  for (const Output& output : run_->outputs) {
    if (run_->inputs.contains(output.name) || !may_read(function_, output.name)) continue;
    if (!arguments) arguments = TRY(initial_.clone());
    Array& array = *TRY(arguments.value().tensor(output.name));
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
    const Array& before = *TRY(initial_.tensor(output.name));
    std::optional<Weakness> weakness = TRY(circularity_of(output, script_, function_));
    if (!weakness) weakness = weakness_of(*run_, output, before, expected_[i]);
    made.push_back({run_, output.name, std::move(weakness), has_empty_tensor});
  }
  return made;
}

void check_runs(const LoadedCase& loaded, const Options& options, Verdict& verdict) {
  std::vector<Comparison> comparisons;
  verdict.skipped = !loaded.asked.runs.empty();
  for (const Run& run : loaded.asked.runs) {
    if (check_run(loaded, run, options, comparisons, verdict)) verdict.skipped = false;
  }
  warn(loaded, weak_references(comparisons), options, verdict);
}

}  // namespace flatir::golden
