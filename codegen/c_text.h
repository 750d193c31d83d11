#pragma once

// Internal: users' text inside C and C++ source.

#include <string>
#include <string_view>

namespace flatir::codegen {

/// A string literal with exactly these bytes.
[[nodiscard]] std::string string_literal(std::string_view text);

/// Text that stays within one `//` comment.
[[nodiscard]] std::string within_comment(std::string_view text);

}  // namespace flatir::codegen
