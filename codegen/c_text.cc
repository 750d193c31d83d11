#include <flatir/codegen/c_text.h>

#include <fmt/core.h>

namespace flatir::codegen {
namespace {

bool is_visible(char letter) { return letter >= ' ' && letter <= '~'; }

}  // namespace

std::string string_literal(std::string_view text) {
  std::string literal = "\"";
  for (const char letter : text) {
    // Two question marks could start a trigraph.
    if (letter == '"' || letter == '\\' || (letter == '?' && literal.ends_with('?')))
      literal += '\\';
    literal += is_visible(letter) ? std::string(1, letter)
               : letter == '\n'   ? "\\n"
                                  : fmt::format("\\{:03o}", static_cast<unsigned char>(letter));
  }
  return literal + '"';
}

std::string within_comment(std::string_view text) {
  std::string safe;
  for (const char letter : text) {
    const bool may_join_lines = letter == '\\' || (letter == '/' && safe.ends_with("??"));
    safe += is_visible(letter) && !may_join_lines ? letter : ' ';
  }
  return safe.substr(0, safe.find_last_not_of(' ') + 1);
}

}  // namespace flatir::codegen
