#pragma once

// A `.cu` file that a user wrote.

#include <flatir/codegen/nvrtc/nvrtc.h>

#include <map>

namespace flatir::codegen {

struct UserCode {
  std::string path;
  std::string text;
  std::map<std::string, std::string, std::less<>> macros{};
  /// Where headers are sought, after the file's own folder and before CUDA's.
  std::vector<std::string> include_dirs{};
  /// As in `NvrtcProgram`.
  std::vector<std::string> names{};

  /// What NVRTC's messages and line information call the file. It is the same in every folder,
  /// because `__FILE__` and the symbols of an anonymous namespace are made from it.
  [[nodiscard]] std::string alias() const;
};

/// Compiles with nvcc's defaults for arithmetic, and with line information. Nothing is cached,
/// since NVRTC does not say which headers it has read.
Result<NvrtcResult> compile_user_code(const UserCode& code, const NvrtcOptions& options);

}  // namespace flatir::codegen
