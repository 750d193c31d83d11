#include <flatir/engine/findings.h>
#include <flatir/golden/reference.h>
#include <flatir/golden/trial.h>
#include <flatir/support/strings.h>

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace flatir::golden {
namespace {

using engine::DeviceChoice;

std::string render_all(std::span<const Diagnostic> diagnostics, const Sources& sources) {
  std::string text;
  for (const Diagnostic& diagnostic : engine::abridged(diagnostics))
    text += render(diagnostic, sources);
  return text;
}

/// A fault that only the simulator can find is undefined behaviour on a card. A kernel from another
/// compiler has no assertions of ours, so that goes for all its faults.
bool expects_a_finding(const LoadedCase& loaded, const Run& run) {
  return run.error && (run.setup.check || loaded.source);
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
    engine::RunOptions how{.device = simulated && (run_.warning || expects_a_finding(loaded_, run_))
                                         ? DeviceChoice::Simulator
                                         : options_.device,
                           .compile = {.arch = run_.setup.arch, .fast_math = run_.setup.fast_math},
                           .max_host_steps = kMaxHostSteps};
    how.simulator.check = simulated && (run_.setup.check || options_.check);
    how.simulator.count = simulated && any_ceiling(std::span(run_.ceilings).subspan(kResources));
    run_.setup.levels.apply_to(how.simulator);
    how.seeds = simulated ? std::max(run_.setup.seeds, options_.seeds) : 0;
    const Result<std::unique_ptr<Callee>> loaded = trial.load(how);
    // Code that does not even compile for its own target is wrong on any card.
    card_cannot_ =
        !simulated && !loaded && loaded.error().code == Code::Architecture && trial.compiles();
    if (!loaded) return loaded.error();
    Callee& callee = **loaded;
    device_ = callee.device();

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
    engine::Outcome outcome = TRY(call(callee, after, judge));
    if (run_.error) return {};
    problems_ = TRY(std::move(judged));
    if (problems_.empty()) TRY(check_other_poisons(callee, trial));
    comparisons_ = TRY(trial.comparisons(outcome.returned));
    if (!callee.card()) check_simulator_warnings(outcome.diagnostics);
    if (how.simulator.count && how.simulator.check && !run_.setup.check) {
      // Bounds checks add instructions that the case's ceilings do not allow for, so count without
      // them.
      how.simulator.check = false;
      const std::unique_ptr<Callee> plain = TRY(trial.load(how));
      engine::Arguments again = TRY(trial.arguments().clone());
      outcome.stats = TRY(call(*plain, again)).stats;
    }
    TRY(check_ceilings(callee, after, outcome.stats));
    if (options_.compare && run_.bit_exact)
      TRY(compare_with_simulator(callee, trial, after, outcome.returned));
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

  Result<engine::Outcome> call(Callee& callee, engine::Arguments& arguments,
                               const engine::AfterSchedule& after_schedule = only_the_first) {
    engine::Outcome outcome = TRY(callee.run(arguments, after_schedule));
    if (!outcome.failed()) return outcome;
    variants_ = std::move(outcome.variants);
    found_ = std::move(outcome.diagnostics);
    std::erase_if(found_, [](const Diagnostic& each) { return each.severity != Severity::Error; });
    return found_.front();
  }

  /// `max` and `min` skip a NaN, so a function that reads its output could pass on the first
  /// poison.
  Result<> check_other_poisons(Callee& callee, Trial& trial) {
    for (const double filling : {HUGE_VAL, -HUGE_VAL}) {
      std::optional<engine::Arguments> again = TRY(trial.refilled(filling));
      if (!again) break;
      const engine::Outcome outcome = TRY(call(callee, *again));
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
      if (!run_.warning || !loaded_.mentions(warning, *run_.warning)) found_.push_back(warning);
    }
    for (const Diagnostic& warning : engine::abridged(found_))
      problems_.push_back({render(warning, loaded_.sources)});
    if (run_.warning && warnings.empty())
      problems_.push_back({fmt::format("expected a warning with \"{}\"", *run_.warning)});
  }

  Result<> check_ceilings(Callee& callee, engine::Arguments& arguments,
                          std::span<const engine::LineStats> stats) {
    if (any_ceiling(run_.ceilings) && !callee.has_kernel()) {
      warnings_.push_back(
          case_warning(run_.location, "`at_most` has no effect, since the run has no kernel")
              .help("remove it"));
      return {};
    }
    std::vector<engine::KernelResources> kernels;
    if (any_ceiling(std::span(run_.ceilings).first(kResources)))
      kernels = TRY(callee.resources(arguments));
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
  Result<> compare_with_simulator(const Callee& first, const Trial& trial, engine::Arguments& after,
                                  std::span<const ir::Value> returned) {
    engine::RunOptions how{.device = DeviceChoice::Simulator,
                           .simulator = {.seed = 1},
                           .simulated_card = first.card(),
                           .simulate_copies = true};
    run_.setup.levels.apply_to(how.simulator);
    const std::unique_ptr<Callee> second = TRY(first.reload(how));
    engine::Arguments again = TRY(trial.arguments().clone());
    const engine::Outcome outcome = TRY(call(*second, again));
    if (auto problem = compare_returned(returned, outcome.returned, ", and on the simulator"))
      problems_.push_back(*std::move(problem));
    for (const Output& output : run_.outputs) {
      if (auto mismatch =
              compare(*TRY(after.tensor(output.name)), *TRY(again.tensor(output.name)), Ulps{})) {
        problems_.push_back(problem_of(
            fmt::format("`{}` against the simulator's bits", output.name), *std::move(mismatch)));
      }
    }
    device_ += ", compared with " + second->device();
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
  if (expects_a_finding(loaded, run) && options.device == DeviceChoice::Cuda) {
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
    return each.severity == Severity::Error && loaded.mentions(each, run.error.value());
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

void note_recordings(std::span<const Run> runs, Verdict& verdict) {
  std::set<std::string> names;
  for (const Run& run : runs) {
    for (const Output& output : run.outputs) {
      if (output.recorded) names.insert(output.name);
    }
  }
  if (names.empty()) return;
  verdict.notes.push_back(fmt::format(
      "only a recording checks {}: it shows what the kernel once gave, not what is right",
      comma_list(names, in_backticks)));
}

}  // namespace

void check_runs(const LoadedCase& loaded, const Options& options, Verdict& verdict) {
  std::vector<Comparison> comparisons;
  verdict.skipped = !loaded.asked.runs.empty();
  for (const Run& run : loaded.asked.runs) {
    if (check_run(loaded, run, options, comparisons, verdict)) verdict.skipped = false;
  }
  note_recordings(loaded.asked.runs, verdict);
  warn(loaded, weak_references(comparisons), options, verdict);
}

}  // namespace flatir::golden
