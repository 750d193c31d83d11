#pragma once

// Internal: the names that `--allow` and `--deny` take.

#include <flatir/sim/simulator.h>
#include <flatir/support/result.h>

namespace flatir::engine {

/// Whether a finding can have this name or this kind, even one that stops the kernel.
[[nodiscard]] bool is_finding_name(std::string_view name);

/// Fails with Code::Usage unless it names a lint, a kind that has lints, or one of `others`.
Result<> check_lint_name(std::string_view name, std::span<const std::string_view> others = {});
/// The same, for all that the options allow or deny.
Result<> check_lint_names(const sim::Options& options);

}  // namespace flatir::engine
