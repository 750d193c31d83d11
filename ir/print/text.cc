#include <flatir/ir/print/text.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <optional>

namespace flatir::ir::script {
namespace {

constexpr std::array<std::string_view, 35> kKeywords = {
    "False", "None",     "True",  "and",    "as",   "assert", "async",  "await",    "break",
    "class", "continue", "def",   "del",    "elif", "else",   "except", "finally",  "for",
    "from",  "global",   "if",    "import", "in",   "is",     "lambda", "nonlocal", "not",
    "or",    "pass",     "raise", "return", "try",  "while",  "with",   "yield"};

constexpr std::string_view kEscapeLetters = "\\'\"abfnrtv";
constexpr std::string_view kEscapedCharacters = "\\'\"\a\b\f\n\r\t\v";
constexpr char32_t kStrayByte = 0xDC00;

struct Character {
  char32_t code;
  std::size_t length;
};

bool within(char32_t code, char32_t first, char32_t last) { return first <= code && code <= last; }

std::optional<Character> first_character(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text.front());
  if (lead < 0x80) return Character{lead, 1};
  const std::size_t length = lead >= 0xF0 ? 4 : lead >= 0xE0 ? 3 : 2;
  if (!within(lead, 0xC2, 0xF4) || text.size() < length) return std::nullopt;
  char32_t code = lead & (0x7F >> length);
  for (const char byte : text.substr(1, length - 1)) {
    if ((byte & 0xC0) != 0x80) return std::nullopt;
    code = code << 6 | (byte & 0x3F);
  }
  const char32_t smallest = length == 4 ? 0x10000 : length == 3 ? 0x800 : 0x80;
  if (!within(code, smallest, 0x10FFFF) || within(code, 0xD800, 0xDFFF)) return std::nullopt;
  return Character{code, length};
}

void append_character(std::string& out, char32_t code) {
  if (code < 0x80 || within(code, kStrayByte + 0x80, kStrayByte + 0xFF)) {
    out += static_cast<char>(code);
    return;
  }
  int tail = code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
  out += static_cast<char>((0xFF80 >> tail) | (code >> (6 * tail)));
  while (tail-- > 0) out += static_cast<char>(0x80 | ((code >> (6 * tail)) & 0x3F));
}

/// Beyond ASCII, everything counts as a letter but the blocks of spaces, punctuation and symbols
/// that editors put in place of their ASCII kin.
bool is_word_character(char32_t code) {
  if (code < 0xC0) {
    return within(code | 0x20, 'a', 'z') || within(code, '0', '9') || code == '_' || code == U'µ';
  }
  return code != U'×' && code != U'÷' && code != 0xFEFF && !within(code, 0x2000, 0x206F) &&
         !within(code, 0x2190, 0x2BFF) && !within(code, 0x3000, 0x3003) &&
         !within(code, 0xFF00, 0xFF0F) && !within(code, 0x1F000, 0x1FAFF);
}

/// Controls, and the marks that break lines or reorder text on a screen.
bool is_invisible(char32_t code) {
  return code < 0x20 || within(code, 0x7F, 0xA0) || within(code, 0x2028, 0x202F) ||
         within(code, 0x2060, 0x206F) || code == 0xFEFF;
}

/// Decodes the escape whose backslash came before `rest`, and consumes it.
Result<> unescape(std::string_view& rest, std::string& out) {
  const char letter = rest.front();
  if (const std::size_t known = kEscapeLetters.find(letter); known != std::string_view::npos) {
    out += kEscapedCharacters[known];
    rest.remove_prefix(1);
  } else if (letter == '\n' || letter == '\r') {
    rest.remove_prefix(rest.starts_with("\r\n") ? 2 : 1);
  } else if (within(letter, '0', '7')) {
    std::uint32_t code = 0;
    const std::string_view digits = rest.substr(0, 3);
    rest.remove_prefix(std::from_chars(digits.begin(), digits.end(), code, 8).ptr - rest.begin());
    append_character(out, code);
  } else if (letter == 'x' || letter == 'u' || letter == 'U') {
    const std::size_t count = letter == 'x' ? 2 : letter == 'u' ? 4 : 8;
    const std::string_view digits = rest.substr(1, count);
    std::uint32_t code = 0;
    if (digits.size() != count ||
        std::from_chars(digits.begin(), digits.end(), code, 16).ptr != digits.end() ||
        code > 0x10FFFF) {
      return error(Code::Syntax, "`\\{}` needs the {} hexadecimal digits of a character", letter,
                   count);
    }
    append_character(out, code);
    rest.remove_prefix(1 + count);
  } else if (letter == 'N') {
    return error(Code::UnsupportedSyntax, "a `\\N` escape is not supported")
        .help("write the character itself");
  } else {
    out += '\\';
  }
  return {};
}

}  // namespace

bool is_keyword(std::string_view word) {
  return std::ranges::find(kKeywords, word) != kKeywords.end();
}

std::size_t word_length(std::string_view text) {
  std::size_t length = 0;
  while (length < text.size()) {
    const std::optional<Character> next = first_character(text.substr(length));
    if (!next || !is_word_character(next->code)) break;
    length += next->length;
  }
  return length;
}

bool is_identifier(std::string_view text) {
  return !text.empty() && !within(text.front(), '0', '9') && word_length(text) == text.size() &&
         !is_keyword(text);
}

std::size_t character_length(std::string_view text) {
  const std::optional<Character> first = first_character(text);
  return first ? first->length : 0;
}

std::string quote(std::string_view text, char mark) {
  std::string out(1, mark);
  while (!text.empty()) {
    const Character stray{kStrayByte + static_cast<unsigned char>(text.front()), 1};
    const auto [code, length] = first_character(text).value_or(stray);
    if (code == '\\' || code == static_cast<char32_t>(mark) || code == '\n' || code == '\r' ||
        code == '\t') {
      out += {'\\', kEscapeLetters[kEscapedCharacters.find(text.front())]};
    } else if (is_invisible(code) || code == stray.code) {
      const auto number = static_cast<std::uint32_t>(code);
      out += code < 0x100 ? fmt::format("\\x{:02x}", number) : fmt::format("\\u{:04x}", number);
    } else {
      out += text.substr(0, length);
    }
    text.remove_prefix(length);
  }
  return out + mark;
}

Result<std::string> unquote(std::string_view literal) {
  const std::size_t prefix = literal.find_first_of("'\"");
  const bool raw = literal.substr(0, prefix).find_first_of("rR") != std::string_view::npos;
  literal.remove_prefix(prefix);
  const std::size_t marks = literal.size() >= 6 && literal[1] == literal[0] ? 3 : 1;
  std::string_view rest = literal.substr(marks, literal.size() - 2 * marks);

  std::string out;
  while (!rest.empty()) {
    const char next = rest.front();
    rest.remove_prefix(1);
    if (next == '\\' && !raw) {
      TRY(unescape(rest, out));
    } else if (next != '\r') {
      out += next;
    } else if (!rest.starts_with('\n')) {
      out += '\n';
    }
  }
  return out;
}

std::string float_repr(double value) {
  if (std::isnan(value)) return "nan";
  std::string text = fmt::format("{}", value);
  if (text.find_first_of(".ei") == std::string::npos) text += ".0";
  return text;
}

std::string escape_markup(std::string_view text) {
  std::string out;
  while (!text.empty()) {
    const auto first = static_cast<unsigned char>(text.front());
    const std::size_t length = character_length(text);
    if (length == 0 || (first < ' ' && first != '\n' && first != '\t') ||
        text.starts_with("\uFFFE") || text.starts_with("\uFFFF")) {
      out += "\uFFFD";
    } else if (std::string_view("<>&\"").find(text.front()) != std::string_view::npos) {
      out += fmt::format("&#{};", first);
    } else {
      out += text.substr(0, length);
    }
    text.remove_prefix(std::max<std::size_t>(length, 1));
  }
  return out;
}

}  // namespace flatir::ir::script
