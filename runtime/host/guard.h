#pragma once

// Internal: runs the functions of <flatir/ir/host/guards.h>.

#include <flatir/ir/host/guards.h>
#include <flatir/runtime/host/memory.h>

namespace flatir::runtime {

/// Gives what the guard returns, or 0 if it returns nothing.
Result<std::int64_t> run_guard(const ir::Function& guard, std::span<const std::int64_t> arguments);

/// Runs a function's `tensor_guard`, if it has one, on the tensors among its arguments.
Result<> check_tensors(const std::optional<ir::Function>& guard, std::span<const Datum> arguments);

}  // namespace flatir::runtime
