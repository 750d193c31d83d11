#include <flatir/ir/operators/snippet.h>

#include <algorithm>
#include <string>

namespace flatir::ir {
namespace {

constexpr std::string_view kBlanks = " \t\f\v";

std::string_view without_blanks(std::string_view text) {
  return text.substr(std::min(text.find_first_not_of(kBlanks), text.size()));
}

/// A backslash at the end of a line joins it to the next, even in the middle of a word.
std::string with_lines_joined(std::string_view text) {
  std::string joined;
  while (!text.empty()) {
    const std::string_view after = text.starts_with('\\') ? without_blanks(text.substr(1)) : "";
    if (after.starts_with('\n') || after.starts_with('\r')) {
      text = after.substr(after.starts_with("\r\n") ? 2 : 1);
    } else {
      joined += text.front();
      text.remove_prefix(1);
    }
  }
  return joined;
}

/// Whether the text after a `#` is harmless: a directive that reads no file, or none at all.
bool is_harmless(std::string_view directive) {
  directive = without_blanks(directive);
  // A comment, or a character that might count as a blank, could hide the directive's name.
  if (directive.starts_with('/')) return false;
  if (!directive.empty() && directive[0] != '\n' && directive[0] != '\r' &&
      (directive[0] < ' ' || directive[0] > '~')) {
    return false;
  }
  return !directive.starts_with("include") && !directive.starts_with("import") &&
         !directive.starts_with("embed");
}

}  // namespace

bool may_include_a_file(std::string_view source) {
  const std::string joined = with_lines_joined(source);
  const std::string_view text = joined;
  // The trigraphs are other ways to write `#` and a backslash.
  for (const std::string_view word : {"__has_include", "__has_embed", "?\?=", "?\?/"}) {
    if (text.find(word) != std::string_view::npos) return true;
  }
  for (const std::string_view sign : {"#", "%:"}) {
    for (auto at = text.find(sign); at != std::string_view::npos; at = text.find(sign, at + 1)) {
      if (!is_harmless(text.substr(at + sign.size()))) return true;
    }
  }
  return false;
}

}  // namespace flatir::ir
