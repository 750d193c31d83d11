#pragma once

// Takes the complaints of NVRTC and of its assembler back to the line of the user's PTX or CUDA.

#include <flatir/codegen/nvrtc/nvrtc.h>
#include <flatir/ir/module.h>

namespace flatir::engine {

/// Whether it has PTX or a snippet of CUDA, which NVRTC may reject through no fault of flatir's.
[[nodiscard]] bool spells_out_code(const ir::Function& function);

/// `failure` is what compiling `source` gave, and `functions` are those that it was generated from.
[[nodiscard]] Diagnostic explain_rejection(const Diagnostic& failure, const std::string& source,
                                           codegen::NvrtcOptions options,
                                           const std::vector<ir::Function>& functions);

}  // namespace flatir::engine
