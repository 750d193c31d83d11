#pragma once

#include <flatir/ir/script.h>
#include <flatir/script/evaluate/arena.h>
#include <flatir/script/evaluate/budget.h>
#include <flatir/script/evaluate/source_map.h>

#include <set>
#include <tuple>

namespace flatir::ir::script {

/// What a script shares with those that it imports.
class Session {
 public:
  explicit Session(const ScriptOptions& options) : options(options) {}

  /// Parses a file, whose text must outlive the session, and raises the budget for it.
  Result<syntax::Block> add_file(std::string name, std::string_view text);
  /// Keeps one warning for each place, however often the script is expanded there.
  void warn(Diagnostic warning);
  /// The error for a part of Python that a script cannot use.
  [[nodiscard]] Diagnostic unsupported(Text construct, Span span) const;

  const ScriptOptions& options;
  SourceMap sources;
  Budget budget{sources};
  Arena arena{budget};

 private:
  std::set<std::tuple<std::string, std::uint32_t, std::uint32_t, std::string>> warned_;
};

}  // namespace flatir::ir::script
