#pragma once

// Internal: the instructions that work on two narrow numbers at once. Each gives the very bits that
// the IR's operation would.

#include <flatir/codegen/cuda/scalars.h>
#include <flatir/ir/arch.h>

namespace flatir::codegen {

/// The prelude's function that takes vectors of type `from` through an operation, which has its
/// name in PTX: "add", "fma", "cvt" and so on. `std::nullopt` if the target cannot do it in pairs.
[[nodiscard]] std::optional<std::string> pair_function(std::string_view operation, ir::DType from,
                                                       ir::DType to, ir::Arch arch);

/// PTX's name for the operation, or nothing.
[[nodiscard]] std::string_view opcode_of(ir::BinaryOp op);

[[nodiscard]] std::span<const Definition> pair_definitions();

}  // namespace flatir::codegen
