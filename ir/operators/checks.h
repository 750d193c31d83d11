#pragma once

// Internal: the operators that `--check` adds to device code.

#include <flatir/ir/builtins.h>
#include <flatir/ir/views.h>

#include <array>

namespace flatir::ir {

namespace op {
inline constexpr std::string_view kCheckedThat = "tirx.checked_that";

inline constexpr std::string_view kMarkWritten = "tirx.cuda.mark_written";
inline constexpr std::string_view kIsWritten = "tirx.cuda.is_written";

inline constexpr std::string_view kAnnotateUniform = "tirx.ptx.annotate.uniform";
inline constexpr std::string_view kAnnotateDestination = "tirx.ptx.annotate.destination";
inline constexpr std::string_view kAnnotateSource = "tirx.ptx.annotate.source";
inline constexpr std::string_view kAnnotateDone = "tirx.ptx.annotate.done";
}  // namespace op

namespace attr {
/// Of a loop that a tile operation became: its slices are checked whole, before it.
inline constexpr std::string_view kCheckedSlices = "tirx.checked_slices";
}  // namespace attr

/// A signed operation that fails where it would overflow.
struct CheckedArithmetic {
  std::string_view name;
  BinaryOp op;
  std::string_view result;
};

inline constexpr std::array kCheckedArithmetic{
    CheckedArithmetic{"tirx.checked_add", BinaryOp::Add, "sum"},
    CheckedArithmetic{"tirx.checked_sub", BinaryOp::Sub, "difference"},
    CheckedArithmetic{"tirx.checked_mul", BinaryOp::Mul, "product"}};

/// Null for any other operator.
[[nodiscard]] const CheckedArithmetic* find_checked_arithmetic(std::string_view name);

/// Whether the node is an assertion or a check, which device code reports by its site.
[[nodiscard]] bool can_fail(Node node);

/// What to report when such a node fails.
[[nodiscard]] Diagnostic failure_of(Node node);

}  // namespace flatir::ir
