#pragma once

#include <cstddef>
#include <optional>
#include <string_view>

namespace flatir {

/// One of several equal shares of some work. They take its items in turn.
struct Shard {
  /// Counted from 1.
  std::size_t index = 0;
  std::size_t count = 0;

  /// Reads "i/n". `std::nullopt` unless i is from 1 to n.
  static std::optional<Shard> parse(std::string_view text);

  /// Whether it takes the item at this position, counted from 0.
  [[nodiscard]] bool takes(std::size_t position) const { return position % count == index - 1; }
};

}  // namespace flatir
