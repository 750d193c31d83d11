#pragma once

// Internal: PTX as a snapshot holds it.

#include <string>
#include <string_view>

namespace flatir::golden {

inline constexpr std::string_view kPlainPtxOpening = "// PTX without locations, from flatir\n";

/// Leaves out comments, line information, debug sections and the folders of source files, so that
/// the result is the same wherever and from whichever lines the code was compiled.
[[nodiscard]] std::string plain_ptx(std::string_view ptx);

}  // namespace flatir::golden
