#pragma once

// The part of a tensor that a picture shows.

#include <flatir/support/result.h>

#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace flatir::cli {

/// The indices that are taken along one axis.
struct IndexRange {
  std::int64_t begin = 0;
  std::int64_t count = 1;
  std::int64_t step = 1;
  /// A single index, which gives the picture no rows or columns.
  bool is_index = false;

  std::int64_t operator[](std::int64_t i) const { return begin + (i * step); }
};

/// One range for each axis, of which at most two are not indices.
using Window = std::vector<IndexRange>;

/// Reads a subscript such as "[1, 0:16, ::8]" as NumPy does, or "" for none. If the axes that it
/// leaves out would give a picture more than two, the first of them get the index 0.
Result<Window> parse_window(std::string_view subscript, std::span<const std::int64_t> shape);

/// The subscript that gives a window with no steps.
[[nodiscard]] std::string subscript_of(const Window& window);

}  // namespace flatir::cli
