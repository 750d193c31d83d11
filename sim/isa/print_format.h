#pragma once

#include <flatir/sim/machine/lanes.h>
#include <flatir/support/result.h>

#include <optional>
#include <string>
#include <string_view>

namespace flatir::sim {

/// One `%[flags][width][.precision][size]type` of a format, as CUDA's `printf` has them.
struct Conversion {
  /// Takes the conversion at the front of `format`, from its percent sign on.
  static Result<Conversion> take(std::string_view& format);

  /// Puts an argument in the place of the first `*` that is left.
  void fill_star(s32 argument);
  [[nodiscard]] bool has_star() const { return width_is_argument || precision_is_argument; }
  /// Of the value that it prints, after C's promotions.
  [[nodiscard]] u32 argument_bytes() const;

  /// For any type but `s`.
  [[nodiscard]] Result<std::string> render(u64 bits) const;
  /// Pads text to the width.
  [[nodiscard]] Result<std::string> render(std::string_view text) const;

  std::string flags;
  u64 width = 0;
  std::optional<u64> precision;
  bool width_is_argument = false;
  bool precision_is_argument = false;
  /// Of an integer.
  u32 value_bits = 32;
  char type = 0;
};

}  // namespace flatir::sim
