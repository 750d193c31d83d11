#pragma once

// Internal: finds the expectations that a function could meet without computing anything.

#include <flatir/golden/case.h>

namespace flatir::golden {

/// Why passing a comparison would prove nothing.
struct Weakness {
  Diagnostic warning;
  /// Whether the true result is itself empty, zero or unchanged, as that of an edge case often is.
  /// Otherwise the tolerance is too wide for the result, or the result is not finite.
  bool trivial_result = false;
};

/// An output of one point of a run, or what that returns, against its reference.
struct Comparison {
  const Run* run = nullptr;
  /// Empty for what is returned.
  std::string output;
  std::optional<Weakness> weakness;
  bool has_empty_tensor = false;
};

/// `before` is the output as the function receives it.
[[nodiscard]] std::optional<Weakness> weakness_of(const Run& run, const Output& output,
                                                  const runtime::Array& before,
                                                  const runtime::Array& expected);

/// A reference that calls the function under test is as wrong as that is.
Result<std::optional<Weakness>> circularity_of(const Output& output, const ir::Module& script,
                                               const ir::Function& tested);

/// `returned` gives the types to which the run's `returns` are rounded.
[[nodiscard]] std::optional<Weakness> weakness_of_returns(const Run& run,
                                                          std::span<const ir::Value> returned);

/// The warnings for all the comparisons of a case, with one for each sweep. It leaves out those
/// that the case allows, and the edge cases of an output that the case also checks in earnest.
[[nodiscard]] std::vector<Diagnostic> weak_references(std::span<const Comparison> comparisons);

/// A warning if the error that has the `expected` text is about a name that the case misspells.
/// Such an error repeats that name or lists the script's own, so it easily has text meant for
/// another.
[[nodiscard]] std::vector<Diagnostic> weak_error(const Diagnostic& failure,
                                                 std::string_view expected,
                                                 const Location& location);

}  // namespace flatir::golden
