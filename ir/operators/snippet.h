#pragma once

// Internal: the rule that a snippet of CUDA reads no file.

#include <string_view>

namespace flatir::ir {

/// Whether the preprocessor might open a file for this text. It errs toward yes: a directive counts
/// even inside a comment or a string.
[[nodiscard]] bool may_include_a_file(std::string_view source);

}  // namespace flatir::ir
