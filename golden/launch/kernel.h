#pragma once

// Internal: the kernel of a `.cu` or `.ptx` file, on a card or the simulator.

#include <flatir/engine/foreign/cuda_file.h>
#include <flatir/golden/callee.h>
#include <flatir/golden/case.h>

namespace flatir::golden {

/// The result refers to the first three. `options.compile` has no effect on it.
Result<std::unique_ptr<Callee>> load_kernel(const engine::CudaFile& file, const Launch& launch,
                                            const Setup& setup, const engine::RunOptions& options);

}  // namespace flatir::golden
