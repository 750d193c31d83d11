#pragma once

#include <flatir/runtime/array.h>

#include <optional>
#include <string>
#include <variant>

namespace flatir::golden {

/// Values may lie this many representable numbers apart. At 0, even `-0.0` and `0.0` differ.
struct Ulps {
  std::uint64_t count = 0;
};
/// `|actual - expected| <= atol + rtol * |expected|`.
struct Close {
  double rtol;
  double atol;
};
/// Either applies to integers too. A NaN matches any NaN, and an infinity only itself.
using Tolerance = std::variant<Ulps, Close>;

/// That of PyTorch's `assert_close`, under which integers must be equal.
[[nodiscard]] Close default_tolerance(ir::DType dtype);

/// `expected` is first rounded to the type of `actual`, where it has another.
[[nodiscard]] bool matches(ir::Value actual, ir::Value expected, const Tolerance& tolerance);

/// Where in a matrix the wrong elements lie, which shows a wrong tile or swizzle at a glance.
/// Leading dimensions are stacked. Each character stands for a block: '.' if none of it is wrong,
/// '#' if all is, and else a digit for the tenths that are.
struct ErrorMap {
  std::vector<std::string> rows;
  /// The size of a block.
  std::string legend;
};

struct Mismatch {
  /// How many elements differ, and which is the worst.
  std::string summary;
  /// Empty for a handful of elements.
  ErrorMap map;
};

/// `std::nullopt` if all elements match. The arrays must have the same shape.
[[nodiscard]] std::optional<Mismatch> compare(const runtime::Array& actual,
                                              const runtime::Array& expected,
                                              const Tolerance& tolerance);

/// "[3, 5]" for a row-major position.
[[nodiscard]] std::string index_text(const runtime::Array& array, std::int64_t position);

}  // namespace flatir::golden
