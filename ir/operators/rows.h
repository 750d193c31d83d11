#pragma once

// Internal: the built-in operators. A released row's name, operands and attributes are part of
// the file format.

#include <flatir/ir/builder.h>
#include <flatir/ir/operator.h>

namespace flatir::ir {

// Each of these runs once, and `cold` spares the compiler optimising it for speed.
[[gnu::cold]] std::vector<Operator> core_rows();
[[gnu::cold]] std::vector<Operator> check_rows();
[[gnu::cold]] std::vector<Operator> math_rows();
[[gnu::cold]] std::vector<Operator> thread_rows();
[[gnu::cold]] std::vector<Operator> atomic_rows();
[[gnu::cold]] std::vector<Operator> tile_rows();
[[gnu::cold]] std::vector<Operator> ptx_rows();
[[gnu::cold]] std::vector<Operator> copy_rows();
[[gnu::cold]] std::vector<Operator> tensor_core_rows();

/// The row of `tirx.ptx.NAME`. The simulator decodes PTX on its own, so a wrong row cannot confirm
/// itself.
Operator ptx(const std::string& name, std::string summary, Feature needs,
             std::vector<Parameter> parameters, std::string text,
             TypeRule result = returns::Nothing{});

/// For the type that a shuffle or an atomic moves.
Result<> check_whole_words(Call call, DType type);

/// A fixed number of registers.
Parameter registers(std::string name, Accepts accepts, std::int64_t count);
/// As many as the Constant at `position` says, divided by `divisor`.
Parameter counted_registers(std::string name, Accepts accepts, std::size_t position,
                            int divisor = 1);

}  // namespace flatir::ir
