#pragma once

// The lines of `--message-format json`. Bytes that are not UTF-8 become U+FFFD.

#include <flatir/support/diagnostic.h>

namespace flatir::cli {

/// One object, with no line break. Each label quotes its line, if `sources` holds it.
[[nodiscard]] std::string to_json(const Diagnostic& diagnostic, const Sources& sources);
/// The same for a remark that is no diagnostic, whose severity is "note".
[[nodiscard]] std::string note_to_json(std::string_view message);

}  // namespace flatir::cli
