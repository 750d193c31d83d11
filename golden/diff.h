#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace flatir::golden {

/// The lines that differ, marked `-` and `+`, in hunks with their line numbers and some context.
/// At most `max_lines` are shown.
[[nodiscard]] std::string diff_lines(std::string_view before, std::string_view after,
                                     std::size_t max_lines = 60);

/// The path, as `flatir dump --at` takes it, of the first node in which two tree dumps differ.
[[nodiscard]] std::string first_changed_node(std::string_view before, std::string_view after);

}  // namespace flatir::golden
