#pragma once

// Internal: C text for scalars, with the IR's meaning and the interpreter's faults. A signed value
// may have any signed C type that holds it. Every other value has its own. Floats of 16 bits or
// fewer travel as their bits.

#include <flatir/codegen/cuda/scalars.h>

namespace flatir::codegen::c {

/// Whether C can hold it, and whether it can also compute with it.
[[nodiscard]] bool holds(ir::DType type);
[[nodiscard]] bool computes(ir::DType type);

[[nodiscard]] std::string type_name(ir::DType type);
[[nodiscard]] Text constant(ir::Value value);
/// As a C cast converts.
[[nodiscard]] Text as(ir::DType type, const Text& value);

// `at` is the literal that names the script's line in a fault.
[[nodiscard]] Text binary(ir::BinaryOp op, ir::DType operands, const Text& a, const Text& b,
                          const Text& at);
[[nodiscard]] Text cast(ir::DType from, ir::DType to, const Text& value);
/// `std::nullopt` for an operator that is no mathematical function.
[[nodiscard]] std::optional<Text> math(std::string_view op, ir::DType type,
                                       std::span<const Text> operands, const Text& at);

}  // namespace flatir::codegen::c
