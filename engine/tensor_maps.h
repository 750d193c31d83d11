#pragma once

// Tensor maps as the command line and a case file write them.

#include <flatir/engine/arguments.h>

namespace flatir::engine {

/// Reads `box=128x64,swizzle=128` and the like.
Result<runtime::TensorMapOptions> parse_map_options(std::string_view text);

/// Reads what follows `map:`, as in `a.npy,box=128x64,swizzle=128`.
Result<MappedFile> parse_tensor_map(std::string_view text);

/// The position of the parameter that holds a mapped file's elements: the first tensor that is
/// given the same file, or else the first map of it.
[[nodiscard]] std::size_t owner_of(const File& file, const ir::Function& function,
                                   const Inputs& inputs);

/// No parameter says what its elements are, so raw ones are taken for bfloat16 or for bytes.
Result<runtime::Array> read_mapped(const File& file);

}  // namespace flatir::engine
