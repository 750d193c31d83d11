#pragma once

#include <flatir/support/result.h>

#include <cstddef>
#include <string>
#include <string_view>

// How Python spells names, strings and floats, in both directions.
namespace flatir::ir::script {

[[nodiscard]] bool is_keyword(std::string_view word);

/// The length of the longest prefix that is made of letters, digits and underscores.
[[nodiscard]] std::size_t word_length(std::string_view text);

/// Whether `text` can name a variable.
[[nodiscard]] bool is_identifier(std::string_view text);

/// The length of the UTF-8 character that starts `text`, or 0 if none does.
[[nodiscard]] std::size_t character_length(std::string_view text);

/// A string literal for any bytes. Those that are not UTF-8 become lone surrogates, as they do
/// under Python's "surrogateescape".
[[nodiscard]] std::string quote(std::string_view text, char mark = '"');

/// The value of a string literal, given with its prefix and quotes.
Result<std::string> unquote(std::string_view literal);

/// Python's `repr`: the fewest digits that read back as `value`.
[[nodiscard]] std::string float_repr(double value);

/// For XML and HTML, which cannot hold control characters or stray bytes even as references.
[[nodiscard]] std::string escape_markup(std::string_view text);

}  // namespace flatir::ir::script
