#include <flatir/sim/tests/model/comparison.h>

#include <fmt/format.h>

#include <algorithm>
#include <optional>
#include <sstream>
#include <utility>

namespace flatir::sim::model {
namespace {

/// Whether the model bears out a finding. The checker also reports the pairs that are ordered by
/// chance, since the next run may differ.
bool is_true(std::string_view name, const Conflict& conflict, const Verdict& verdict) {
  const bool races = verdict.races.contains(conflict);
  const bool by_chance = verdict.ordered_by_chance.contains(conflict);
  if (name == "data-race" || name == "early-use") return races;
  if (name == "fence-order") return by_chance;
  return name == "release-acquire" && (races || by_chance);
}

std::optional<Conflict> conflict_in(const Finding& finding, const Listing& listing) {
  if (finding.accesses.size() < 2) return std::nullopt;
  const auto [line, other_line] =
      std::minmax(finding.accesses[0].ptx_line, finding.accesses[1].ptx_line);
  const auto found = listing.statements.find(line);
  if (found == listing.statements.end()) return std::nullopt;
  return Conflict{found->second.place.variable, line, other_line};
}

std::string text_of(const Conflict& conflict) {
  return fmt::format("lines {} and {} on variable {}", conflict.line, conflict.other_line,
                     conflict.variable);
}

std::string numbered(const std::string& ptx) {
  std::istringstream lines(ptx);
  std::string text;
  u32 number = 0;
  for (std::string line; std::getline(lines, line);)
    text += fmt::format("{:4} {}\n", ++number, line);
  return text;
}

/// Such as " 21:w0.1,2", for lanes 1 and 2 of warp 0 at line 21. A barrier is shown where it opens.
std::string schedule_of(const Execution& execution) {
  std::string text;
  u32 issue = 0;
  for (const Operation& operation : execution) {
    if (operation.type == Operation::Arrive) continue;
    const Thread& thread = operation.thread;
    text += std::exchange(issue, operation.issue) == operation.issue
                ? fmt::format(",{}", thread.lane)
                : fmt::format(" {}:w{}.{}", operation.ptx_line, thread.warp, thread.lane);
  }
  return text;
}

}  // namespace

std::string disagreements(const Recording& recording, const Verdict& verdict) {
  if (!recording.error.empty()) return recording.error + "\n";
  std::string text;
  std::set<u32> with_race;
  std::set<u32> with_any;
  for (const Finding& finding : recording.findings) {
    // This warns of a style that the model allows.
    if (finding.name == "volatile-data") continue;
    const std::optional<Conflict> conflict = conflict_in(finding, recording.listing);
    if (!conflict || !is_true(finding.name, *conflict, verdict)) {
      text += fmt::format("false {}: {}\n", finding.name, conflict ? text_of(*conflict) : "");
      continue;
    }
    with_any.insert(conflict->variable);
    if (finding.name != "fence-order") with_race.insert(conflict->variable);
  }
  for (const Conflict& race : verdict.races) {
    if (!with_race.contains(race.variable)) text += fmt::format("missed race: {}\n", text_of(race));
  }
  for (const Conflict& pair : verdict.ordered_by_chance) {
    if (!with_any.contains(pair.variable))
      text += fmt::format("missed chance: {}\n", text_of(pair));
  }
  return text;
}

std::string describe(const Recording& recording, const Verdict& verdict) {
  std::string text = numbered(recording.listing.ptx);
  text += fmt::format("It ran as{}\nThe model:\n", schedule_of(recording.execution));
  for (const Conflict& it : verdict.races) text += fmt::format("  race: {}\n", text_of(it));
  for (const Conflict& it : verdict.ordered_by_chance)
    text += fmt::format("  only Fence-SC order: {}\n", text_of(it));
  text += "The checker:\n";
  for (const Finding& finding : recording.findings) text += to_string(finding);
  return text;
}

}  // namespace flatir::sim::model
