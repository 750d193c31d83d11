#include <flatir/cli/choices.h>
#include <flatir/cli/console.h>
#include <flatir/golden/case.h>
#include <flatir/golden/report.h>
#include <flatir/support/shard.h>

#include <fmt/ranges.h>

#include <algorithm>
#include <set>

namespace flatir::cli {
namespace {

using Status = golden::Verdict::Status;

/// The cases that pass the filters and belong to this shard. Shards take cases round-robin. Other
/// shards create and prune snapshots meanwhile, so neither an orphaned snapshot nor a second path
/// to the same case may advance the count.
Result<std::vector<golden::CaseFiles>> chosen_cases(const TestOptions& options,
                                                    std::vector<Diagnostic>& warnings) {
  const std::optional<Shard> shard = Shard::parse(options.shard);
  if (!shard)
    return error(Code::Usage, "--shard takes i/n, with i from 1 to n, not `{}`", options.shard);
  std::vector<golden::CaseFiles> chosen;
  std::set<std::string> matching;
  std::set<std::string> unmet(options.filters.begin(), options.filters.end());
  std::size_t turn = 0;
  for (const std::string& path : options.paths) {
    for (golden::CaseFiles& files : TRY(golden::find_cases(path, warnings, options.include_dirs))) {
      const auto is_in_name = [&](const std::string& part) {
        return files.name.find(part) != std::string::npos;
      };
      if (!options.filters.empty() && std::ranges::none_of(options.filters, is_in_name)) continue;
      std::erase_if(unmet, is_in_name);
      if (!matching.insert(files.stem).second) continue;
      if (shard->takes(files.is_orphan() ? 0 : turn++)) chosen.push_back(std::move(files));
    }
  }
  if (matching.empty()) return error(Code::Case, "no case matches --filter");
  for (const std::string& filter : unmet)
    warnings.push_back(
        golden::case_warning({}, fmt::format("no case matches `--filter {}`", filter)));
  return chosen;
}

std::string progress_text(const golden::Verdict& verdict, bool verbose, bool colour) {
  const Status status = verdict.status();
  const std::string_view word = status == Status::Failed    ? "FAIL"
                                : status == Status::Skipped ? "skip"
                                                            : "ok  ";
  std::string text =
      colour ? fmt::format("\033[{}m{}\033[0m", status == Status::Failed ? 31 : 32, word)
             : std::string(word);
  text += fmt::format(" {} ({:.2f} s)\n", verdict.name, verdict.seconds);
  for (const std::string& note : verdict.notes) text += "     " + note + '\n';
  for (const std::string& run : verdict.runs) text += verbose ? "     " + run + '\n' : "";
  for (const std::string& warning : verdict.warnings) text += warning;
  return status == Status::Failed ? text + golden::explain(verdict, colour) + '\n' : text;
}

Result<golden::Options> suite_options(const TestOptions& options) {
  const auto& [allow, deny, seeds] = options.checking;
  for (const std::string& name : allow) TRY(golden::check_name(name));
  for (const std::string& name : deny) TRY(golden::check_name(name));
  return golden::Options{
      .device = device_choice(options.device),
      .check = options.check || seeds != 0 || std::ranges::any_of(deny, golden::names_a_finding),
      .compare = options.compare,
      .bless = options.bless,
      .prune = options.prune,
      .deny_warnings = options.deny_warnings,
      .include_dirs = options.include_dirs,
      .allow = allow,
      .deny = deny,
      .seeds = seeds};
}

}  // namespace

Answer test(Console& console, const TestOptions& options) {
  const golden::Options how = TRY(suite_options(options));
  std::vector<Diagnostic> warnings;
  const std::vector<golden::CaseFiles> cases = TRY(chosen_cases(options, warnings));
  for (const Diagnostic& missed : warnings) console.report(missed);
  if (options.deny_warnings && !warnings.empty())
    return error(Code::Case, "cases may be missing, and --deny-warnings makes this a failure");

  if (options.list) {
    std::string text;
    for (const golden::CaseFiles& files : cases) text += files.path() + '\n';
    TRY(Console::write(text));
    return true;
  }

  const bool colour = wants_colour();
  const std::string total = std::to_string(cases.size());
  std::size_t done = 0;
  const auto progress = [&](const golden::Verdict& verdict) {
    // A person reads them in the verdict's text.
    if (console.format() == MessageFormat::Json) {
      for (Diagnostic diagnostic : verdict.diagnostics)
        console.report(std::move(diagnostic).note("in the case " + verdict.path));
    }
    console.status().clear();
    return Console::write(fmt::format("[{:>{}}/{}] {}", ++done, total.size(), total,
                                      progress_text(verdict, options.verbose, colour)));
  };
  const auto waiting = [&](std::span<const std::string_view> running) {
    console.status().update(
        fmt::format("{} of {} cases done, running {}", done, total, fmt::join(running, ", ")));
  };
  const std::vector<golden::Verdict> verdicts = TRY(golden::run_cases(
      cases, how,
      {options.jobs, std::chrono::duration<double>(options.timeout), progress, waiting}));

  if (!options.junit.empty()) TRY(write_file(options.junit, golden::junit_report(verdicts)));
  if (!options.html.empty()) TRY(write_file(options.html, golden::html_report(verdicts)));
  TRY(Console::write(golden::tally(verdicts) + '\n'));
  return std::ranges::count(verdicts, Status::Failed, &golden::Verdict::status) == 0;
}

}  // namespace flatir::cli
