#pragma once

#include <flatir/cli/console.h>

namespace flatir::cli {

/// Ends a command's diagnostics with one line that leads to `flatir explain`. It is for a person,
/// so a pipe or a log does not get it.
void point_to_explanation(const Console& console);

}  // namespace flatir::cli
