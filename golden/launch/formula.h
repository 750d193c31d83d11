#pragma once

// Internal: the whole numbers of a `[launch]`, such as `(n + 255) // 256`.

#include <flatir/ir/value.h>
#include <flatir/support/match.h>

#include <vector>

namespace flatir::golden {

[[nodiscard]] bool is_identifier(std::string_view text);
[[nodiscard]] bool is_name_character(char c);

struct Formula {
  using Step = std::variant<std::int64_t, std::string, ir::BinaryOp>;

  /// In postfix order. A string is a name.
  std::vector<Step> steps;
  Location location;

  /// Reads numbers, names, parentheses, `+ - * // %`, `min`, `max` and `ceildiv`.
  static Result<Formula> parse(std::string_view text, const Location& location);

  /// Computes it in any domain. Each function gives a `Result<T>`.
  template <class T>
  Result<T> fold(const auto& of_number, const auto& of_name, const auto& combine) const {
    std::vector<T> stack;
    const auto pop = [&] {
      T top = std::move(stack.back());
      stack.pop_back();
      return top;
    };
    for (const Step& step : steps) {
      Result<T> next = match(
          step, [&](std::int64_t number) -> Result<T> { return of_number(number); },
          [&](const std::string& name) -> Result<T> { return of_name(name); },
          [&](ir::BinaryOp op) -> Result<T> {
            const T right = pop();
            return combine(op, pop(), right);
          });
      if (!next) return std::move(next.error()).or_at(location);
      stack.push_back(*std::move(next));
    }
    return pop();
  }
};

}  // namespace flatir::golden
