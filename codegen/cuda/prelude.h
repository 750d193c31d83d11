#pragma once

// Internal: the definitions that generated code uses. CUDA's own headers would cost NVRTC more
// time than a kernel does, and their halves fuse operations that must round.

#include <flatir/ir/dtype.h>

#include <string>
#include <string_view>

namespace flatir::codegen {

/// Whatever `code` mentions, and whatever that mentions in turn.
[[nodiscard]] std::string prelude_for(std::string_view code);

/// What generated code calls the type.
[[nodiscard]] std::string type_name(ir::DType type);

[[nodiscard]] bool is_prelude_name(std::string_view name);

}  // namespace flatir::codegen
