#pragma once

// Internal: one rewrite of integer arithmetic, read from its line of text.

#include <flatir/ir/value.h>
#include <flatir/passes/range.h>

#include <array>
#include <span>
#include <vector>

namespace flatir::passes {

struct Pattern {
  enum class Kind : std::uint8_t { Wildcard, Integer, Bool, Operation };
  /// The last two match only constants.
  static constexpr std::string_view kWildcards = "xyzcd";
  static constexpr int kFirstConstant = 3;

  Kind kind;
  /// The literal, or the wildcard's position in kWildcards.
  int value = 0;
  ir::BinaryOp op{};
  /// Two for an operation, and else none.
  std::vector<Pattern> operands;

  /// Whether it holds no wildcard but those for constants.
  [[nodiscard]] bool is_constant() const;
};

/// What is known of what each wildcard matched.
using Ranges = std::array<Range, Pattern::kWildcards.size()>;

/// The values that a pattern takes over the unbounded integers.
[[nodiscard]] Range range_of(const Pattern& pattern, const Ranges& ranges);

struct Rule {
  /// The text is our own, and a mistake in it aborts.
  explicit Rule(std::string_view text);

  /// Whether the result has the pattern's value in `type`, and cannot fault where that does not.
  [[nodiscard]] bool is_safe(const Ranges& ranges, ir::DType type) const;

  std::string_view text;
  Pattern pattern;
  Pattern result;
  std::optional<Pattern> guard;
};

[[nodiscard]] std::span<const Rule> standard_rules();

}  // namespace flatir::passes
