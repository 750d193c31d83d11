#include <flatir/support/strings.h>

namespace flatir {

std::vector<std::string_view> split(std::string_view text, char separator,
                                    Parentheses parentheses) {
  std::vector<std::string_view> parts;
  std::size_t start = 0;
  int depth = 0;
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (text[at] == separator && depth == 0) {
      parts.push_back(text.substr(start, at - start));
      start = at + 1;
    } else if (parentheses == Parentheses::KeepWhole) {
      depth += text[at] == '(' ? 1 : text[at] == ')' ? -1 : 0;
    }
  }
  parts.push_back(text.substr(start));
  return parts;
}

std::string in_backticks(std::string_view name) { return fmt::format("`{}`", name); }

}  // namespace flatir
