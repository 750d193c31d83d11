#pragma once

// Internal: the built-in passes. pipeline.cc names them, says what each does and puts them in
// order.

#include <flatir/passes/pass.h>

namespace flatir::passes {

Result<ir::Function> lower_operators(const ir::Function& function, const Context& context);
Result<ir::Function> bind_scalars(const ir::Function& function, const Context& context);
Result<ir::Function> bind_threads(const ir::Function& function, const Context& context);
Result<ir::Function> refuse_evident_faults(const ir::Function& function, const Context& context);
Result<ir::Function> index_fragments(const ir::Function& function, const Context& context);
Result<ir::Function> index_checked_fragments(const ir::Function& function, const Context& context);
Result<ir::Function> dispatch_tiles(const ir::Function& function, const Context& context);
Result<ir::Function> dispatch_checked_tiles(const ir::Function& function, const Context& context);
Result<ir::Function> allocate_shared(const ir::Function& function, const Context& context);
Result<ir::Function> check_bounds(const ir::Function& function, const Context& context);
Result<ir::Function> check_arithmetic(const ir::Function& function, const Context& context);
Result<ir::Function> check_memory(const ir::Function& function, const Context& context);
Result<ir::Function> flatten(const ir::Function& function, const Context& context);
Result<ir::Function> fold_constants(const ir::Function& function, const Context& context);
Result<ir::Function> simplify(const ir::Function& function, const Context& context);
Result<ir::Function> unroll(const ir::Function& function, const Context& context);
Result<ir::Function> vectorize(const ir::Function& function, const Context& context);
Result<ir::Function> narrow(const ir::Function& function, const Context& context);
Result<ir::Function> split_offsets(const ir::Function& function, const Context& context);
Result<ir::Function> uniform_indices(const ir::Function& function, const Context& context);
Result<ir::Function> share_subexpressions(const ir::Function& function, const Context& context);
Result<ir::Function> hoist_invariants(const ir::Function& function, const Context& context);
Result<ir::Function> remove_dead_code(const ir::Function& function, const Context& context);
Result<ir::Function> pin_accumulators(const ir::Function& function, const Context& context);
Result<ir::Function> describe_kernel(const ir::Function& function, const Context& context);

Result<ir::Module> specialize(const ir::Module& module, const Context& context);
Result<ir::Module> check_calls(const ir::Module& module, const Context& context);
Result<ir::Module> inline_calls(const ir::Module& module, const Context& context);
Result<ir::Module> inline_device_calls(const ir::Module& module, const Context& context);
Result<ir::Module> split_host_device(const ir::Module& module, const Context& context);
Result<ir::Module> remove_dead_functions(const ir::Module& module, const Context& context);

}  // namespace flatir::passes
