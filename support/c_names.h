#pragma once

// Names as C spells them, whatever the locale.

#include <algorithm>
#include <string_view>

namespace flatir {

[[nodiscard]] constexpr bool is_in_c_name(char sign) {
  return ('a' <= sign && sign <= 'z') || ('A' <= sign && sign <= 'Z') ||
         ('0' <= sign && sign <= '9') || sign == '_';
}

[[nodiscard]] constexpr bool is_c_name(std::string_view text) {
  return !text.empty() && (text[0] < '0' || text[0] > '9') &&
         std::ranges::all_of(text, is_in_c_name);
}

}  // namespace flatir
