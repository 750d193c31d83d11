#pragma once

// Internal: a case with its files read, and the checks on it.

#include <flatir/golden/case.h>
#include <flatir/golden/launch/source.h>
#include <flatir/golden/python/session.h>
#include <flatir/golden/suite.h>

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
  /// Set if the case has a `.cu` or `.ptx` file in the place of a script.
  mutable std::optional<KernelSource> source{};
  mutable PythonSession python{};

  static Result<LoadedCase> load(const CaseFiles& files, const Options& options, Sources& sources);

  /// Adds it to the verdict's `diagnostics`.
  void record(Diagnostic diagnostic, Verdict& verdict) const;

  /// Whether the diagnostic is a finding of this name, or its own text contains this, not counting
  /// locations or quoted source. An error in the case file never matches, nor does an internal
  /// error.
  [[nodiscard]] bool mentions(const Diagnostic& diagnostic, std::string_view text) const;

  /// The script's module, checked. For a `[launch]`, it holds only the signature.
  [[nodiscard]] Result<ir::Module> module(const Setup& setup) const;
  /// The part of the module that the setup's `function` selects.
  [[nodiscard]] Result<ir::Module> chosen(const Setup& setup) const;
  /// The PTX of that part, or of the source.
  [[nodiscard]] Result<std::string> ptx(const Setup& setup) const;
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

}  // namespace flatir::golden
