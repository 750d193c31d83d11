#pragma once

// Upstream's intrinsics that are operators of ours with other arguments.

#include <flatir/script/builtins/library.h>

namespace flatir::ir::script::tvm {

std::vector<Builtin> intrinsic_builtins();

}  // namespace flatir::ir::script::tvm
