#pragma once

// Internal: the IR's scalar types as CUDA C++. They are the first and the last part of the prelude.

#include <flatir/ir/dtype.h>

#include <span>
#include <string>
#include <string_view>

namespace flatir::codegen {

/// The text of one that takes several lines starts with a blank line.
struct Definition {
  std::string_view name;
  std::string_view text;
};

/// The types of whole bytes.
[[nodiscard]] std::span<const Definition> scalar_definitions();
/// The 4-bit types and their loads and stores, which build on the prelude's vectors.
[[nodiscard]] std::span<const Definition> packed_definitions();

/// What generated code calls the type.
[[nodiscard]] std::string type_name(ir::DType type);

}  // namespace flatir::codegen
