#pragma once

// Internal: what an output should hold. No reference goes through the compiler's passes.

#include <flatir/golden/case.h>

namespace flatir::golden {

/// Far more than a reference needs, and few enough that an endless loop ends.
inline constexpr std::uint64_t kMaxHostSteps = 200'000'000;

/// `initial` holds the arguments as they are before the call. The result has the output's shape.
Result<runtime::Array> expected_value(const Output& output, const Run& run,
                                      const ir::Module& module, engine::Arguments& initial);

[[nodiscard]] Tolerance tolerance_of(const Output& output, ir::DType dtype);

/// Fills an output with values that cannot pass for the expected ones.
void poison(runtime::Array& output, const runtime::Array& expected);

/// Says how much of the poison the function left in place, if any.
[[nodiscard]] std::optional<std::string> find_unwritten(const runtime::Array& output,
                                                        const runtime::Array& expected);

}  // namespace flatir::golden
