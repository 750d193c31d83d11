#include <flatir/ir/print/text.h>
#include <flatir/script/syntax/lexer.h>

#include <algorithm>
#include <limits>

namespace flatir::ir::script {
namespace {

using enum Token::Kind;

constexpr std::string_view kOpeners = "([{";
constexpr std::string_view kClosers = ")]}";
constexpr std::size_t kTabStop = 8;

bool is_digit(char c) { return '0' <= c && c <= '9'; }
bool is_quote(char c) { return c == '"' || c == '\''; }
bool is_line_break(char c) { return c == '\n' || c == '\r'; }
bool is_one_of(char c, std::string_view set) { return std::ranges::find(set, c) != set.end(); }

class Lexer {
 public:
  Lexer(std::string_view source, const std::string& file) : source_(source), file_(file) {}

  Result<std::vector<Token>> run() && {
    tokens_.reserve(source_.size() / 3);
    while (!at_end()) TRY(logical_line());
    begin_token();
    for (; indents_.size() > 1; indents_.pop_back()) emit(Dedent);
    emit(End);
    return std::move(tokens_);
  }

 private:
  [[nodiscard]] bool at_end() const { return next_ >= source_.size(); }
  [[nodiscard]] char peek(std::size_t ahead = 0) const {
    return next_ + ahead < source_.size() ? source_[next_ + ahead] : '\0';
  }
  [[nodiscard]] std::uint32_t column() const { return next_ - line_start_ + 1; }
  [[nodiscard]] Span span() const { return {token_line_, token_column_, line_, column()}; }
  [[nodiscard]] std::string_view text() const {
    return source_.substr(token_start_, next_ - token_start_);
  }
  [[nodiscard]] Location here() const { return {file_, span()}; }

  void begin_token() {
    token_start_ = next_;
    token_line_ = line_;
    token_column_ = column();
  }
  void emit(Token::Kind kind) { tokens_.push_back({kind, text(), span()}); }

  void line_break() {
    next_ += peek() == '\r' && peek(1) == '\n' ? 2 : 1;
    line_start_ = next_;
    ++line_;
  }

  void skip_space_and_comment() {
    while (peek() == ' ' || peek() == '\t' || peek() == '\f') ++next_;
    if (peek() != '#') return;
    while (!at_end() && !is_line_break(peek())) ++next_;
  }

  Result<> logical_line() {
    begin_token();
    skip_space_and_comment();
    const bool blank = at_end() || is_line_break(peek());
    if (!blank) TRY(indentation());
    while (true) {
      skip_space_and_comment();
      begin_token();
      if (at_end() || (is_line_break(peek()) && brackets_.empty())) break;
      if (peek() == '\\' && is_line_break(peek(1))) ++next_;
      if (is_line_break(peek())) {
        line_break();
      } else {
        TRY(token());
      }
    }
    if (!brackets_.empty()) {
      return error(Code::Syntax, "this `{}` is never closed", brackets_.back().text)
          .at({file_, brackets_.back().span});
    }
    if (!blank) emit(Newline);
    if (!at_end()) line_break();
    return {};
  }

  /// The space before a line's first token is the current text.
  Result<> indentation() {
    Indentation depth{0, text().size()};
    for (const char c : text()) {
      depth.columns = c == '\t' ? (depth.columns / kTabStop + 1) * kTabStop : depth.columns + 1;
    }
    const Span leading = span();
    begin_token();
    if (depth.columns > indents_.back().columns && depth.characters > indents_.back().characters) {
      indents_.push_back(depth);
      emit(Indent);
    }
    for (; depth.columns < indents_.back().columns; indents_.pop_back()) emit(Dedent);
    if (depth == indents_.back()) return {};
    return error(Code::Syntax, "this indentation matches no enclosing block")
        .at({file_, leading})
        .help("indent a block's lines alike, with either spaces or tabs");
  }

  Result<> token() {
    if (is_digit(peek()) || (peek() == '.' && is_digit(peek(1)))) {
      number();
      return {};
    }
    next_ += word_length(source_.substr(next_));
    const std::string_view word = text();
    if (is_quote(peek()) && word.size() <= 2 &&
        word.find_first_not_of("rRbBuUfF") == std::string_view::npos) {
      return string();
    }
    if (word.empty()) return symbol();
    emit(is_keyword(word) ? Keyword : Name);
    return {};
  }

  /// Takes whatever may belong to a number; the parser judges it.
  void number() {
    const bool decimal = !is_one_of(peek(1), "xXoObB");
    next_ += word_length(source_.substr(next_));
    if (decimal && peek() == '.') next_ += 1 + word_length(source_.substr(next_ + 1));
    if (decimal && is_one_of(text().back(), "eE") && is_one_of(peek(), "+-")) {
      next_ += 1 + word_length(source_.substr(next_ + 1));
    }
    emit(Number);
  }

  Result<> string() {
    const bool triple = peek(1) == peek() && peek(2) == peek();
    const std::string_view mark = source_.substr(next_, triple ? 3 : 1);
    next_ += mark.size();
    const Span opening = span();
    while (!source_.substr(next_).starts_with(mark)) {
      const bool escaped = peek() == '\\';
      if (escaped) ++next_;
      if (at_end() || (is_line_break(peek()) && !triple && !escaped)) {
        return error(Code::Syntax, "this string is never closed").at({file_, opening});
      }
      if (is_line_break(peek())) {
        line_break();
      } else {
        const std::size_t length = character_length(source_.substr(next_));
        if (length == 0) return stray_character();
        next_ += length;
      }
    }
    next_ += mark.size();
    emit(String);
    return {};
  }

  Result<> symbol() {
    const char first = peek();
    if (first == '.' && peek(1) == '.' && peek(2) == '.') {
      next_ += 3;
    } else if (first == '-' && peek(1) == '>') {
      next_ += 2;
    } else if (is_one_of(first, "()[]{},.;~")) {
      ++next_;
    } else if (is_one_of(first, "+-*/%@&|^<>=:") || (first == '!' && peek(1) == '=')) {
      next_ += is_one_of(first, "*/<>") && peek(1) == first ? 2 : 1;
      if (peek() == '=') ++next_;
    } else {
      return stray_character();
    }
    emit(Symbol);
    if (is_one_of(first, kOpeners)) brackets_.push_back(tokens_.back());
    return is_one_of(first, kClosers) ? close_bracket(first) : Result<>();
  }

  Result<> close_bracket(char closer) {
    if (brackets_.empty())
      return error(Code::Syntax, "this `{}` closes nothing", closer).at(here());
    const Token opener = brackets_.back();
    brackets_.pop_back();
    if (kOpeners.find(opener.text) == kClosers.find(closer)) return {};
    return error(Code::Syntax, "this `{}` does not match `{}`", closer, opener.text)
        .at(here())
        .at({file_, opener.span}, "opened here");
  }

  Diagnostic stray_character() {
    begin_token();
    const std::size_t length = character_length(source_.substr(next_));
    next_ += std::max<std::size_t>(length, 1);
    if (length == 0 || text().front() == '\0') {
      return error(Code::Syntax, "the file is not UTF-8 text")
          .at(here())
          .help("save the script as UTF-8");
    }
    return error(Code::Syntax, "the character {} has no meaning here", quote(text())).at(here());
  }

  /// Both measures must agree, or the meaning of a block would depend on the width of a tab.
  struct Indentation {
    std::size_t columns;
    std::size_t characters;
    friend bool operator==(Indentation, Indentation) = default;
  };

  std::string_view source_;
  const std::string& file_;
  std::size_t next_ = 0;
  std::size_t line_start_ = 0;
  std::uint32_t line_ = 1;
  std::size_t token_start_ = 0;
  std::uint32_t token_line_ = 1;
  std::uint32_t token_column_ = 1;
  std::vector<Indentation> indents_{{0, 0}};
  std::vector<Token> brackets_;
  std::vector<Token> tokens_;
};

}  // namespace

Result<std::vector<Token>> tokenize(std::string_view source, const std::string& file) {
  if (source.size() > std::numeric_limits<std::int32_t>::max()) {
    return error(Code::Limit, "{} is larger than the limit of 2 GiB for a script", file);
  }
  if (source.starts_with("\xEF\xBB\xBF")) source.remove_prefix(3);
  return Lexer(source, file).run();
}

}  // namespace flatir::ir::script
