#pragma once

// Internal: what an output should hold. No reference goes through the compiler's passes.

#include <flatir/golden/case.h>
#include <flatir/golden/python/session.h>

namespace flatir::golden {

/// Far more than a reference needs, and few enough that an endless loop ends.
inline constexpr std::uint64_t kMaxHostSteps = 200'000'000;

/// `initial` holds the arguments as they are before the call. The result has the output's shape.
Result<runtime::Array> expected_value(const Output& output, const Run& run,
                                      const ir::Module& module, PythonSession& python,
                                      engine::Arguments& initial);

/// False if converting the value to this float would make it another kind of number: a NaN or an
/// infinity that becomes finite, or a negative number that loses its sign.
[[nodiscard]] bool survives_conversion(ir::Value value, ir::DType type);

[[nodiscard]] Tolerance tolerance_of(const Output& output, ir::DType dtype);

/// Fills an output with values that cannot pass for the expected ones.
void poison(runtime::Array& output, const runtime::Array& expected);

/// Whether the function does anything with a tensor parameter but write it.
[[nodiscard]] bool may_read(const ir::Function& function, std::string_view parameter);

/// Says how much of the poison the function left in place, if any.
[[nodiscard]] std::optional<std::string> find_unwritten(const runtime::Array& output,
                                                        const runtime::Array& expected);

}  // namespace flatir::golden
