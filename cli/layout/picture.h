#pragma once

// A table of coloured cells, as `flatir layout` draws it.

#include <cstdint>
#include <string>
#include <vector>

namespace flatir::cli {

struct Picture {
  struct Cell {
    std::string text;
    /// Cells of one group share a colour. The colours repeat after eight groups.
    std::int64_t group = 0;
  };

  /// Lines above the table, of which the first is its title.
  std::vector<std::string> caption;
  /// The indices that label the rows and the columns. A single row may have no label.
  std::vector<std::string> rows;
  std::vector<std::string> columns;
  /// Row by row.
  std::vector<Cell> cells;
};

/// How many characters the table takes across, as text.
[[nodiscard]] std::size_t text_width(const Picture& picture);

[[nodiscard]] std::string to_text(const Picture& picture, bool in_colour);
[[nodiscard]] std::string to_svg(const Picture& picture);

}  // namespace flatir::cli
