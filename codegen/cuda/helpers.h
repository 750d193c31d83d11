#pragma once

// Internal: the part of the prelude that upstream's `T.cuda` helpers and snippets use.

#include <flatir/codegen/cuda/scalar_types.h>

namespace flatir::codegen {

[[nodiscard]] std::span<const Definition> helper_definitions();

}  // namespace flatir::codegen
