#pragma once

#include <flatir/sim/libraries/session.h>

#include <set>

namespace flatir::sim::exec {

/// Sends news to `flatir exec`, and keeps the findings for a test runner in this process.
class Reporter {
 public:
  void add(Diagnostic diagnostic);
  /// Says it only the first time.
  void note(std::string text);
  /// Returns once it has been shown. Without a `flatir exec` to show it, writes it itself.
  void send();
  /// Shows it at once, and until the next `send`.
  void show_status(std::string text);

  /// As `flatirTakeFindings`.
  const char* take_findings(int& errors);

  News news;

 private:
  std::set<std::string> noted_;
  std::map<std::string, Diagnostic> untaken_;
  std::string taken_;
};

}  // namespace flatir::sim::exec
