#pragma once

// Internal: which numbers a parameter accepts.

#include <flatir/ir/value.h>
#include <flatir/support/result.h>

namespace flatir::runtime {

/// Fails unless the elements of `dtype` can hold the value: a float type may round it, and any
/// other must keep it exactly. `name` is the parameter's, for the error.
Result<> check_holds(ir::DType dtype, ir::Value value, std::string_view name);

}  // namespace flatir::runtime
