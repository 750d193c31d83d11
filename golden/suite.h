#pragma once

// Golden tests: a folder of scripts, each with optional `NAME.toml` and `NAME.WHAT.snap` files.
// With a `NAME.toml`, a `.cu` or `.ptx` file may stand in the script's place.

#include <flatir/engine/program.h>
#include <flatir/golden/compare.h>

#include <chrono>
#include <functional>

namespace flatir::golden {

struct CaseFiles {
  /// Its path within the suite, without an extension.
  std::string name;
  /// The same from the working folder.
  std::string stem;
  bool has_script = false;
  bool has_toml = false;
  /// The WHAT of each snapshot on disk. Other tools' `.snap` files are not among them.
  std::vector<std::string> snapshots;
  /// Whether it lies outside the suite's folder, and was reached through a symbolic link.
  bool outside = false;

  /// Whether it is only snapshots, whose case is gone.
  [[nodiscard]] bool is_orphan() const { return !has_script && !has_toml; }
  /// What to give `flatir test` to run this case alone.
  [[nodiscard]] std::string path() const;
  [[nodiscard]] std::string snapshot_path(std::string_view what) const;
};

/// The cases beneath a folder in order of name, or the one that a file belongs to. Names that start
/// with `.` or `_` are passed over, and so is a script that a case imports or takes a reference
/// from, unless it has a case file or a snapshot. A folder without cases is an error. A broken
/// link, which may have led to more cases, is added to `warnings`.
Result<std::vector<CaseFiles>> find_cases(const std::string& path);
Result<std::vector<CaseFiles>> find_cases(const std::string& path,
                                          std::vector<Diagnostic>& warnings);
Result<std::vector<CaseFiles>> find_cases(const std::string& path,
                                          std::vector<Diagnostic>& warnings,
                                          std::span<const std::string> include_dirs);

struct Options {
  engine::DeviceChoice device = engine::DeviceChoice::Auto;
  /// Turns on the simulator's checks in every run.
  bool check = false;
  /// Repeats each run on the simulator, and compares the results bit for bit.
  bool compare = false;
  /// Rewrites the snapshots of a case whose runs pass. References are never written.
  bool bless = false;
  /// Deletes snapshots that no case asks for, which are otherwise failures.
  bool prune = false;
  /// Makes each warning a problem.
  bool deny_warnings = false;
  /// Where imports are sought, after a case's own folders.
  std::vector<std::string> include_dirs{};
  /// Findings and warnings to leave out, and to make errors. A case's own keys outweigh these.
  std::vector<std::string> allow{};
  std::vector<std::string> deny{};
  /// The fewest schedules for a run on the simulator.
  std::uint32_t seeds = 0;

  /// The options that affect a verdict, as command-line flags with a space before each.
  [[nodiscard]] std::string flags() const;
};

struct Problem {
  std::string text;
  ErrorMap map;
};

struct Verdict {
  enum class Status : std::uint8_t { Passed, Failed, Skipped };

  std::string name;
  std::string path;
  /// What `flatir test` needs, beside the path, to run the case in the same way.
  std::string flags;
  std::vector<Problem> problems;
  /// What was blessed, pruned or skipped, and which references are only recordings.
  std::vector<std::string> notes;
  /// What ran where.
  std::vector<std::string> runs;
  /// Whether the case has runs, and the card could do none of them.
  bool skipped = false;
  double seconds = 0;
  /// What deserves a look without failing the case, such as a reference that zeros would meet.
  std::vector<std::string> warnings;
  /// The diagnostics behind `problems` and `warnings`, for programs to read. No list is cut here,
  /// and locations hold paths. A wrong value or a changed snapshot has none.
  std::vector<Diagnostic> diagnostics{};

  [[nodiscard]] Status status() const {
    return !problems.empty() ? Status::Failed : skipped ? Status::Skipped : Status::Passed;
  }
};

[[nodiscard]] Verdict run_case(const CaseFiles& files, const Options& options = {});

struct Schedule {
  /// Cases at a time; 0 for one on each core.
  unsigned jobs = 0;
  std::chrono::duration<double> time_limit = std::chrono::minutes(5);
  /// Called as each case ends. Returning an error stops the remaining cases.
  std::function<Result<>(const Verdict&)> progress;
  /// Called many times a second, with the names of the cases that are running.
  std::function<void(std::span<const std::string_view>)> waiting{};
};

/// Runs the cases in child processes, so that a crash or a hang fails only its own case. The
/// caller must not have other threads, nor have used a GPU. Verdicts are in the cases' order.
Result<std::vector<Verdict>> run_cases(std::span<const CaseFiles> cases, const Options& options,
                                       const Schedule& schedule);

}  // namespace flatir::golden
