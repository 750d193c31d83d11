#pragma once

#include <flatir/ir/module.h>

namespace flatir::codegen {

struct CudaOptions {
  ir::Arch arch = ir::Arch::Sm80;
  /// Puts a `#line` with its site before each statement, as the source given to NVRTC needs.
  bool sites = false;
  const ir::Registry* operators = &ir::Registry::builtin();
};

/// The source of a lowered module's device functions. It includes no header.
Result<std::string> emit_cuda(const ir::Module& module, const CudaOptions& options);

/// The same source as if `sites` had been off.
[[nodiscard]] std::string without_sites(std::string_view source);

}  // namespace flatir::codegen
