#include "command.h"

#include <flatir/support/shard.h>
#include <flatir/support/strings.h>

#include <algorithm>
#include <deque>
#include <filesystem>
#include <mutex>
#include <set>

#include "inspect.h"
#include "scores.h"
#include "table.h"

namespace flatir::bench {
namespace {

/// Adds each NAME=VALUE, in the place of any that has its name.
Result<> assign(Values& values, std::span<const std::string> pairs, std::string_view what) {
  for (const std::string& pair : pairs) {
    const std::size_t equals = pair.find('=');
    if (equals == 0 || equals == std::string::npos)
      return error(Code::Argument, "{} takes NAME=VALUE, not `{}`", what, pair);
    values[pair.substr(0, equals)] = pair.substr(equals + 1);
  }
  return {};
}

Diagnostic no_such_suite(std::string_view what, std::string_view name) {
  return error(Code::NotFound, "there is no {} `{}`", what, name)
      .note("the suites are " + comma_list(suites(), &Suite::name));
}

/// What to measure, whatever the target.
class Plan {
 public:
  static Result<Plan> of(const Options& options, Sources& sources) {
    Plan plan(options);
    plan.base_ = {.include_dirs = options.include_dirs, .sources = &sources};
    plan.suite_ = options.subject.empty() ? suites().data() : find_suite(options.subject);
    if (plan.suite_ != nullptr) {
      if (!options.suite.empty()) return error(Code::Usage, "--suite goes with a script");
      plan.base_.definitions = plan.suite_->definitions;
    } else if (std::error_code ignored; std::filesystem::exists(options.subject, ignored)) {
      plan.base_.path = options.subject;
    } else {
      return no_such_suite("script or suite", options.subject);
    }
    TRY(assign(plan.base_.definitions, options.definitions, "-D"));
    if (!options.suite.empty()) {
      plan.suite_ = find_suite(options.suite);
      if (plan.suite_ == nullptr) return no_such_suite("suite", options.suite);
    } else if (plan.suite_ == nullptr && !options.unchecked && TRY(plan.is_gemm())) {
      plan.suite_ = suites().data();
    }
    return plan;
  }

  [[nodiscard]] Task task() const {
    if (suite_ == nullptr || options_.unchecked) return Task::Unknown;
    const auto causal = base_.definitions.find("causal");
    if (causal == base_.definitions.end() ||
        (suite_->task != Task::Attention && suite_->task != Task::CausalAttention)) {
      return suite_->task;
    }
    return causal->second == "True" ? Task::CausalAttention : Task::Attention;
  }

  /// None if the suite has no kernel for the target.
  [[nodiscard]] Result<std::vector<Candidate>> candidates(ir::Arch arch) const {
    Candidate base = base_;
    if (base.path.empty()) {
      const std::string_view script = suite_->script(ir::target_of(arch));
      if (script.empty()) return std::vector<Candidate>();
      base.path =
          std::filesystem::path(options_.folder.empty() ? installed_scripts() : options_.folder) /
          script;
    }
    return sweep(base, options_.sweeps);
  }

  [[nodiscard]] Result<std::vector<Values>> shapes(bool simulated) const {
    if (!options_.shapes.empty() && suite_ != nullptr && suite_->task != Task::Gemm)
      return error(Code::Usage, "--shape is for a GEMM; give the sizes of `{}` as NAME=VALUE",
                   suite_->name);
    std::vector<Values> usual;
    for (const std::string& text : options_.shapes) {
      usual.push_back(TRY(parse_shape(text)));
      if (suite_ != nullptr) usual.back().insert(suite_->small.begin(), suite_->small.end());
    }
    if (usual.empty() && suite_ != nullptr)
      usual = simulated ? std::vector{suite_->small} : suite_->shapes;
    if (usual.empty()) usual.emplace_back();
    std::vector<Values> shapes;
    for (Values& shape : usual) {
      TRY(assign(shape, options_.arguments, "a call"));
      if (std::ranges::count(shapes, shape) == 0) shapes.push_back(shape);
    }
    return shapes;
  }

 private:
  explicit Plan(const Options& options) : options_(options) {}

  /// A sweep's first candidates may be ones that the script refuses.
  [[nodiscard]] Result<bool> is_gemm() const {
    Values shape = suites()[0].small;
    if (!options_.shapes.empty()) shape = TRY(parse_shape(options_.shapes[0]));
    TRY(assign(shape, options_.arguments, "a call"));
    Result<ir::Module> module = error(Code::Internal, "no candidate");
    for (const Candidate& candidate : TRY(sweep(base_, options_.sweeps))) {
      if (!module) module = candidate.module(shape);
    }
    return Product::of(TRY(engine::entry_function(TRY(std::move(module)), ""))).has_value();
  }

  const Options& options_;
  Candidate base_;
  const Suite* suite_ = nullptr;
};

/// Keeps every n-th item, so that each share has small shapes and large ones.
template <class T>
Result<std::vector<T>> share_of(const std::vector<T>& all, std::string_view shard) {
  const std::optional<Shard> share = Shard::parse(shard);
  if (!share) return error(Code::Usage, "a shard is i/n with i from 1 to n, not `{}`", shard);
  std::vector<T> some;
  for (std::size_t i = 0; i < all.size(); ++i) {
    if (share->takes(i)) some.push_back(all[i]);
  }
  if (some.empty())
    return error(Code::Usage, "the shard {} has none of the {} runs", shard, all.size());
  return some;
}

Result<> inspect_all(const Options& options, const Front& front) {
  struct Item {
    Candidate candidate;
    Values shape;
    Result<ir::Module> module;
  };
  const Plan plan = TRY(Plan::of(options, front.sources));
  std::vector<Item> items;
  std::set<std::string> seen;
  for (const ir::Arch arch : ir::kArchs) {
    for (const Candidate& candidate : TRY(plan.candidates(arch))) {
      if (!seen.insert(candidate.text()).second) continue;
      for (const Values& shape : TRY(plan.shapes(/*simulated=*/true)))
        items.push_back({candidate, shape, candidate.module(shape)});
    }
  }
  // As on a card, a sweep leaves out the combinations that the script itself refuses.
  const auto is_read = [](const Item& item) { return item.module.has_value(); };
  if (!options.sweeps.empty() && std::ranges::any_of(items, is_read)) {
    for (const Item& item : std::exchange(items, {})) {
      if (is_read(item)) {
        items.push_back(item);
      } else {
        front.say(
            fmt::format("skipped {}: {}", item.candidate.text(), item.module.error().message));
      }
    }
  }
  items = TRY(share_of(items, options.shard));
  std::vector<Result<Inspection>> inspections(items.size(), Inspection());
  std::mutex counting;
  std::size_t done = 0;
  in_parallel(items.size(), [&](std::size_t i) {
    const auto& [candidate, shape, module] = items[i];
    inspections[i] = module ? inspect(plan.task(), *module, shape) : module.error();
    const std::scoped_lock lock(counting);
    if (front.progress)
      front.progress(fmt::format("{} of {} kernels inspected", ++done, items.size()));
  });

  int failures = 0;
  for (std::size_t i = 0; i < items.size(); ++i) {
    const Result<Inspection>& inspection = inspections[i];
    TRY(front.write(fmt::format("{} on {}\n{}", items[i].candidate.text(),
                                shape_text(items[i].shape), inspection ? inspection->text() : "")));
    for (const Diagnostic& diagnostic :
         inspection ? inspection->warnings : std::vector{inspection.error()})
      front.report(diagnostic);
    failures += inspection ? 0 : 1;
  }
  if (failures == 0) return {};
  return error(Code::Case, "{} of them failed", failures);
}

Result<std::optional<Scores>> read_scores(const std::string& path) {
  if (path.empty()) return std::optional<Scores>();
  return std::optional(TRY(Scores::parse(TRY(read_file(path)).view())));
}

Result<> present(const Scores& scores, const std::optional<Scores>& saved, const Options& options,
                 const Front& front) {
  TRY(front.write(scores.table()));
  if (!options.chart.empty()) TRY(write_file(options.chart, scores.svg()));
  return saved ? scores.check_against(*saved, options.tolerance) : Result<>();
}

Result<> save_table(const Table& table, const std::string& folder, const Front& front) {
  std::error_code ignored;
  std::filesystem::create_directories(folder, ignored);
  const std::string path = std::filesystem::path(folder) / table.file_name();
  TRY(write_file(path, table.script()));
  front.say("the best options are in " + path);
  return {};
}

Result<> list_suites(const Front& front) {
  for (const Suite& suite : suites()) {
    std::vector<std::string_view> targets;
    for (const ir::Arch arch : ir::kArchs) {
      if (!suite.script(ir::target_of(arch)).empty()) targets.push_back(to_string(arch));
    }
    TRY(front.write(fmt::format("{:<17} {:>2} shapes, on {}\n", suite.name, suite.shapes.size(),
                                comma_list(targets))));
  }
  return {};
}

}  // namespace

Result<> run_on(const Card& card, const Options& options, const Front& front) {
  // Read first, since this run may be about to write over it.
  const std::optional<Scores> saved = TRY(read_scores(options.saved));
  const Plan plan = TRY(Plan::of(options, front.sources));
  const runtime::DeviceInfo& info = card.device.info();
  const std::vector<Candidate> candidates =
      TRY(plan.candidates(info.own_arch().value_or(ir::Arch::Sm80)));
  if (candidates.empty())
    return error(Code::Architecture, "the suite `{}` has no kernel for {}", options.subject,
                 info.name);

  std::deque<Score> scores;
  Table table{info.name, info.sm_count};
  for (const std::string& sweep : options.sweeps)
    table.swept.push_back(sweep.substr(0, sweep.find('=')));
  int failures = 0;
  const auto measure = [&](const Values& shape) -> const Score* {
    front.say("timing " + shape_text(shape));
    const Result<Measurement> measurement =
        run_benchmark(card, plan.task(), candidates, shape, options.timing);
    if (!measurement) {
      front.report(measurement.error());
      ++failures;
      return nullptr;
    }
    for (const std::string& remark : measurement->remarks) front.say("  " + remark);
    if (candidates.size() > 1) {
      for (const auto& [name, seconds] : measurement->timings)
        front.say(fmt::format("  {:10.2f} us  {}", seconds * 1e6, name));
    }
    table.best.emplace_back(shape, measurement->kernel);
    return &scores.emplace_back(Score::of(*measurement));
  };
  std::vector<Job> jobs;
  for (const Values& shape : TRY(share_of(TRY(plan.shapes(/*simulated=*/false)), options.shard)))
    jobs.push_back({shape_text(shape), [&measure, shape] { return measure(shape); }});
  if (front.run_jobs) {
    front.run_jobs(jobs, card.facts);
  } else {
    for (const Job& job : jobs) job.measure();
  }

  // What was measured is kept, even if another shape has failed.
  if (!scores.empty()) {
    const Scores run{info.name, {scores.begin(), scores.end()}};
    if (!options.output.empty()) TRY(write_file(options.output, run.json(card.facts)));
    if (!options.table_folder.empty()) TRY(save_table(table, options.table_folder, front));
    TRY(present(run, saved, options, front));
  }
  if (failures == 0 && !scores.empty()) return {};
  return error(Code::Case, "{} shapes were measured, and {} failed", scores.size(), failures);
}

Result<> run(const Options& options, const Front& front) {
  if (options.list) return list_suites(front);
  if (!options.table_folder.empty() && options.shard != Options().shard)
    return error(Code::Usage, "a table holds a whole run, so --table does not go with --shard");
  if (!options.replayed.empty()) {
    const Scores scores = TRY(read_scores(options.replayed)).value();
    if (!options.output.empty() || !options.table_folder.empty())
      return error(Code::Usage,
                   "--replay measures nothing, so -o and --table have nothing to save");
    return present(scores, TRY(read_scores(options.saved)), options, front);
  }
  Result<Card> card = open_card();
  if (card) return run_on(*card, options, front);
  if (options.needs_card || !options.saved.empty() || !options.chart.empty() ||
      !options.output.empty() || !options.table_folder.empty()) {
    return std::move(card).error().note("a speed can only be measured on a GPU");
  }
  TRY(front.write(fmt::format("No speed is measured, because {}.\n", card.error().message)));
  return inspect_all(options, front);
}

}  // namespace flatir::bench
