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

/// One output, or the returned value, of one point of a run, compared with its reference.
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

/// A reference that calls the function under test repeats its mistakes, and so proves nothing.
Result<std::optional<Weakness>> circularity_of(const Output& output, const ir::Module& script,
                                               const ir::Function& tested);

/// `returned` gives the types to which the run's `returns` are rounded.
[[nodiscard]] std::optional<Weakness> weakness_of_returns(const Run& run,
                                                          std::span<const ir::Value> returned);

/// The warnings for all the comparisons of a case, at most one for each sweep. It leaves out those
/// that the case allows, and edge cases of an output that the case also checks with a strong
/// reference.
[[nodiscard]] std::vector<Diagnostic> weak_references(std::span<const Comparison> comparisons);

/// Warns if the expected error came from a name that the case misspells. Such an error quotes that
/// name or lists the script's names, so it can contain the `expected` text by accident.
[[nodiscard]] std::vector<Diagnostic> weak_error(const Diagnostic& failure,
                                                 std::string_view expected,
                                                 const Location& location);

}  // namespace flatir::golden
