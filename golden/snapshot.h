#pragma once

// Internal: how flatir's snapshots, named NAME.WHAT.snap, are told from other files.

#include <string>
#include <string_view>

namespace flatir::golden {

/// A snapshot taken after a pass is named with this prefix and the pass's name.
inline constexpr std::string_view kAfterPass = "after-";

[[nodiscard]] bool is_snapshot_kind(std::string_view what);

/// Whether the file begins as flatir's snapshots of that kind do. Other tools write `.snap` files
/// too.
[[nodiscard]] bool is_own_snapshot(const std::string& path, std::string_view what);

}  // namespace flatir::golden
