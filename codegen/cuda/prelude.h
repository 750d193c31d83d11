#pragma once

// Internal: the definitions that generated code uses. CUDA's own headers would cost NVRTC more
// time than a kernel does, and their half-precision types fuse operations that must each round.

#include <string>
#include <string_view>

namespace flatir::codegen {

/// Whatever `code` mentions, and whatever that mentions in turn.
[[nodiscard]] std::string prelude_for(std::string_view code);

[[nodiscard]] bool is_prelude_name(std::string_view name);

}  // namespace flatir::codegen
