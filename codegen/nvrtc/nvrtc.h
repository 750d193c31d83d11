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
  /// What the assembler said of registers, spills and lost performance.
  std::string remarks;
};

/// The flag that selects the target, and with it whether the assembler runs.
[[nodiscard]] std::string target_flag(const NvrtcOptions& options);
[[nodiscard]] std::vector<std::string> nvrtc_flags(const NvrtcOptions& options);

/// Identifies the library that `compile_cuda` uses, without the cost of loading it where its path
/// is known.
Result<std::string> nvrtc_identity(int cuda_major);

/// The folder of the toolkit or the PyPI package that NVRTC belongs to.
Result<std::string> nvrtc_root(int cuda_major);

/// All that NVRTC is told, beside the options.
struct NvrtcProgram {
  std::string name;
  std::string source;
  std::vector<std::string> flags;
  /// The name and the text of each header that is no file.
  std::vector<std::pair<std::string, std::string>> headers{};
  /// Kernels and addresses of variables as C++ spells them. Templates among them are instantiated.
  std::vector<std::string> names{};
  /// Whether to leave out textures and the device runtime, which saves time.
  bool minimal = false;
};

struct NvrtcResult {
  bool accepted = false;
  /// If the program was rejected, the remarks say why.
  DeviceCode code;
  /// One for each of the program's `names`.
  std::vector<std::string> symbols{};
};

/// Fails only if NVRTC cannot be used.
Result<NvrtcResult> run_nvrtc(const NvrtcProgram& program, const NvrtcOptions& options);

/// NVRTC is loaded on first use. The source is our own, so a failure is reported as our bug.
Result<DeviceCode> compile_cuda(const std::string& source, const NvrtcOptions& options);

}  // namespace flatir::codegen
