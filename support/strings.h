#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <functional>
#include <iterator>
#include <string>
#include <string_view>
#include <vector>

namespace flatir {

/// Whether `split` also cuts inside parentheses, or keeps a tuple such as "(2,4)" in one part.
enum class Parentheses : std::uint8_t { Ignore, KeepWhole };

/// The parts between separators, as views into `text`. Empty parts count, so there is at least one.
[[nodiscard]] std::vector<std::string_view> split(std::string_view text, char separator,
                                                  Parentheses parentheses = Parentheses::Ignore);

/// "a, b, c". `describe` turns each item into something that fmt can format.
template <class Range, class Describe = std::identity>
[[nodiscard]] std::string comma_list(const Range& items, Describe describe = {}) {
  std::string text;
  std::string_view separator;
  for (const auto& item : items) {
    text += fmt::format("{}{}", separator, std::invoke(describe, item));
    separator = ", ";
  }
  return text;
}

/// "`name`", as diagnostics quote code.
[[nodiscard]] std::string in_backticks(std::string_view name);

/// The fewest characters to insert, delete or replace that turn one text into the other.
[[nodiscard]] std::size_t edit_distance(std::string_view a, std::string_view b);

}  // namespace flatir
