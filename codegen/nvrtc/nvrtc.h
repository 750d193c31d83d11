#pragma once

#include <flatir/ir/arch.h>
#include <flatir/support/result.h>

#include <string>
#include <vector>

namespace flatir::codegen {

/// That of the NVRTC which flatir was built with.
[[nodiscard]] int built_cuda_major();

struct NvrtcOptions {
  ir::Arch arch = ir::Arch::Sm80;
  bool fast_math = false;
  /// Whether to run the assembler too, which the simulator does not need.
  bool cubin = true;
  /// The major version of CUDA whose NVRTC compiles.
  int cuda_major = built_cuda_major();
};

struct DeviceCode {
  std::string ptx;
  std::string cubin;
  /// What the assembler said of registers, spills and lost performance. The cache drops it.
  std::string remarks;
};

[[nodiscard]] std::vector<std::string> nvrtc_flags(const NvrtcOptions& options);

/// Identifies the library that `compile_cuda` uses, without the cost of loading it where its path
/// is known.
Result<std::string> nvrtc_identity(int cuda_major);

/// NVRTC is loaded on first use. The source is our own, so a failure is reported as our bug.
Result<DeviceCode> compile_cuda(const std::string& source, const NvrtcOptions& options);

}  // namespace flatir::codegen
