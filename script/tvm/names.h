#pragma once

// Upstream's packages, and its other names for our built-ins.

#include <optional>
#include <span>
#include <string_view>
#include <utility>

namespace flatir::ir::script::tvm {

/// Whether a top-level package is one of upstream's, whose names are built in.
[[nodiscard]] bool is_package(std::string_view name);

/// The usual spelling of a dotted name, such as "T.Tensor" for "T.Buffer".
[[nodiscard]] std::string_view usual_name(std::string_view name);

/// The number of a name such as "SwizzleMode.SWIZZLE_128B_ATOM".
[[nodiscard]] std::optional<int> swizzle_mode(std::string_view name);

/// Each other name, with the usual one.
[[nodiscard]] std::span<const std::pair<std::string_view, std::string_view>> aliases();

}  // namespace flatir::ir::script::tvm
