#pragma once

// Upstream's packages, and its other names for our built-ins.

#include <optional>
#include <string_view>

namespace flatir::ir::script::tvm {

/// Whether a top-level package is one of upstream's, whose names are built in.
[[nodiscard]] bool is_package(std::string_view name);

/// The usual spelling of a dotted name, such as "T.Tensor" for "T.Buffer".
[[nodiscard]] std::string_view usual_name(std::string_view name);

/// The number of a name such as "SwizzleMode.SWIZZLE_128B_ATOM".
[[nodiscard]] std::optional<int> swizzle_mode(std::string_view name);

}  // namespace flatir::ir::script::tvm
