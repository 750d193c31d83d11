#pragma once

#include <flatir/engine/program.h>

#include <functional>

namespace flatir::cli {

/// The table of `--stats`, with a total. `source` gives the last column.
[[nodiscard]] std::string stats_table(std::span<const engine::LineStats> stats,
                                      const std::function<std::string(const Location&)>& source);

}  // namespace flatir::cli
