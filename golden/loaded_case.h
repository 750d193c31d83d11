#pragma once

// Internal: a case with its files read, and the checks on it.

#include <flatir/golden/case.h>
#include <flatir/golden/suite.h>
#include <flatir/golden/weak.h>

namespace flatir::golden {

struct LoadedCase {
  Case asked;
  /// The key of the script in `sources`, which also holds the case file.
  std::string script;
  Sources sources;
  /// Of every reading of the script so far, since each setup may reach other lines.
  mutable std::vector<Diagnostic> script_warnings{};

  static Result<LoadedCase> load(const CaseFiles& files, Sources& sources);

  /// The script's module, checked.
  [[nodiscard]] Result<ir::Module> module(const Setup& setup) const;
  /// The part of that which `function` picks.
  [[nodiscard]] Result<ir::Module> chosen(const Setup& setup) const;
};

/// A run that is ready to call: its references are computed, and its outputs poisoned.
class Trial {
 public:
  static Result<Trial> prepare(const LoadedCase& loaded, const Run& run);

  [[nodiscard]] const ir::Module& module() const { return module_; }
  [[nodiscard]] const ir::Function& function() const { return function_; }
  [[nodiscard]] const engine::Arguments& arguments() const { return initial_; }

  /// Compares what a call left in `after` with the references, and the inputs with themselves.
  Result<std::vector<Problem>> judge(engine::Arguments& after, std::span<const ir::Value> returned);
  /// What `judge` compares, and how much that proves.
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
  /// The whole of it, with the references.
  ir::Module script_;
  ir::Module module_;
  ir::Function function_;
  engine::Arguments initial_;
  /// One for each output of the run.
  std::vector<runtime::Array> expected_;
};

/// Adds warnings that fail the case only under `deny_warnings`. One that the verdict has already is
/// left out, so each point of a sweep may bring the same.
void warn(const LoadedCase& loaded, std::span<const Diagnostic> warnings, const Options& options,
          Verdict& verdict);

void check_runs(const LoadedCase& loaded, const Options& options, Verdict& verdict);

void check_snapshots(const LoadedCase& loaded, const CaseFiles& files, const Options& options,
                     Verdict& verdict);
/// Reports, or prunes, the snapshots on disk that are not among `wanted`.
void check_orphans(const CaseFiles& files, std::span<const std::string> wanted,
                   const Options& options, Verdict& verdict);

/// Whether a diagnostic says this, not counting its places or the lines that it would quote. A
/// mistake in the case itself says nothing, nor does a bug in flatir.
[[nodiscard]] bool mentions(const Diagnostic& diagnostic, std::string_view text);

}  // namespace flatir::golden
