#pragma once

// The kernels to measure: a script, with values for its options.

#include <flatir/ir/script.h>

#include "suite.h"

namespace flatir::bench {

struct Candidate {
  std::string path;
  Values definitions;
  std::vector<std::string> include_dirs{};
  /// If set, receives the text of the script and of its imports, for diagnostics to quote.
  Sources* sources = nullptr;

  /// A script whose shapes are constants gets M, N and K as options.
  [[nodiscard]] Result<ir::Module> module(const Values& shape) const;
  /// "sm_90a.py STAGES=4".
  [[nodiscard]] std::string text() const;
};

/// One for every combination of the values in sweeps such as "WARPS=(2,2),(2,4)".
Result<std::vector<Candidate>> sweep(const Candidate& base, std::span<const std::string> sweeps);

/// Calls `work` with each number below `count`, on all cores.
void in_parallel(std::size_t count, const std::function<void(std::size_t)>& work);

}  // namespace flatir::bench
