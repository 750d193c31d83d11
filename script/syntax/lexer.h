#pragma once

#include <flatir/support/result.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace flatir::ir::script {

struct Token {
  enum class Kind : std::uint8_t {
    Name,
    Keyword,
    Symbol,
    Number,
    String,
    Newline,
    Indent,
    Dedent,
    End,
  };

  Kind kind;
  /// As written, so a string has its prefix and quotes.
  std::string_view text;
  Span span;
};

/// Splits Python source into tokens, of which the last is `End`. `file` only labels errors.
Result<std::vector<Token>> tokenize(std::string_view source, const std::string& file);

}  // namespace flatir::ir::script
