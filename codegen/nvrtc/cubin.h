#pragma once

#include <flatir/support/result.h>

#include <map>
#include <string>

namespace flatir::codegen {

struct Usage {
  int registers = 0;
  int stack_bytes = 0;
};

/// What the assembler recorded of each function in a cubin, by its symbol.
Result<std::map<std::string, Usage>> read_usage(std::string_view cubin);

}  // namespace flatir::codegen
