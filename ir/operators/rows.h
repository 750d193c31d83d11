#pragma once

// Internal: the built-in operators. A released row's name, operands and attributes are part of
// the file format.

#include <flatir/ir/operator.h>

namespace flatir::ir {

std::vector<Operator> core_rows();
std::vector<Operator> math_rows();
std::vector<Operator> thread_rows();
std::vector<Operator> tile_rows();
std::vector<Operator> ptx_rows();

}  // namespace flatir::ir
