#pragma once

// Internal: turns a `[launch]` and the arguments of one run into what a driver is given.

#include <flatir/engine/foreign/cuda_file.h>
#include <flatir/engine/foreign/launch.h>
#include <flatir/golden/case.h>

namespace flatir::golden {

/// The result refers to `file` and to the tensors of `arguments`. Whatever does
/// not fit the kernel is an error of the case.
Result<engine::ForeignLaunch> bind_launch(const Launch& launch, const Definitions& definitions,
                                          const engine::CudaFile& file,
                                          const sim::PtxInterface& kernel,
                                          engine::Arguments& arguments);

}  // namespace flatir::golden
