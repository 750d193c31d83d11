#pragma once

// Internal: a case with its files read, and the checks on it.

#include <flatir/golden/case.h>
#include <flatir/golden/suite.h>
#include <flatir/golden/weak.h>

namespace flatir::golden {

struct LoadedCase {
  Case asked;
  /// The script's name and path, and where its imports are sought.
  ir::ScriptOptions script;
  /// The case file, the script, and each script that a reading has imported.
  Sources& sources;
  /// Collected over every reading of the script, since each setup may reach other lines.
  mutable std::vector<Diagnostic> script_warnings{};
  /// The path of each script, by the name that its locations hold.
  mutable std::map<std::string, std::string> paths{};

  static Result<LoadedCase> load(const CaseFiles& files, const Options& options, Sources& sources);

  /// Adds it to the verdict's `diagnostics`.
  void record(Diagnostic diagnostic, Verdict& verdict) const;

  /// The script's module, checked.
  [[nodiscard]] Result<ir::Module> module(const Setup& setup) const;
  /// The part of the module that the setup's `function` selects.
  [[nodiscard]] Result<ir::Module> chosen(const Setup& setup) const;
};

/// A run that is ready to call: its references are computed, and its outputs poisoned.
class Trial {
 public:
  static Result<Trial> prepare(const LoadedCase& loaded, const Run& run);

  [[nodiscard]] const ir::Module& module() const { return module_; }
  [[nodiscard]] const ir::Function& function() const { return function_; }
  [[nodiscard]] const engine::Arguments& arguments() const { return initial_; }

  /// Compares the outputs in `after` with their references, and checks that the inputs are
  /// unchanged.
  Result<std::vector<Problem>> judge(engine::Arguments& after, std::span<const ir::Value> returned);
  /// The arguments again, with `filling` in each poisoned output that the function may read.
  /// `std::nullopt` if there is no such output.
  [[nodiscard]] Result<std::optional<engine::Arguments>> refilled(double filling) const;
  /// Each comparison that `judge` makes, with the reason if passing it would prove nothing.
  Result<std::vector<Comparison>> comparisons(std::span<const ir::Value> returned);

 private:
  Trial(const Run& run, ir::Module script, ir::Module module, ir::Function function,
        engine::Arguments initial)
      : run_(&run),
        script_(std::move(script)),
        module_(std::move(module)),
        function_(std::move(function)),
        initial_(std::move(initial)) {}

  const Run* run_;
  /// The whole script, including the reference functions.
  ir::Module script_;
  ir::Module module_;
  ir::Function function_;
  engine::Arguments initial_;
  /// One for each output of the run.
  std::vector<runtime::Array> expected_;
};

/// Adds warnings, which fail the case only if they are denied. Duplicates are dropped, since
/// each point of a sweep may give the same one.
void warn(const LoadedCase& loaded, std::span<const Diagnostic> warnings, const Options& options,
          Verdict& verdict);

void check_runs(const LoadedCase& loaded, const Options& options, Verdict& verdict);

void check_snapshots(const LoadedCase& loaded, const CaseFiles& files, const Options& options,
                     Verdict& verdict);
/// Reports, or prunes, the snapshots on disk that are not among `wanted`.
void check_orphans(const CaseFiles& files, std::span<const std::string> wanted,
                   const Options& options, Verdict& verdict);

/// Whether the diagnostic is a finding of this name, or its own text contains this, not counting
/// locations or quoted source. An error in the case file never matches, nor does an internal error.
[[nodiscard]] bool mentions(const Diagnostic& diagnostic, std::string_view text);

}  // namespace flatir::golden
