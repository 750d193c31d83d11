#pragma once

#include <flatir/ir/module.h>

namespace flatir::codegen {

struct ExportOptions {
  /// Of the two files, without `.c` or `.h`.
  std::string name;
  /// Goes before the name of each exported function.
  std::string prefix;
  const ir::Registry* operators = &ir::Registry::builtin();
};

struct ExportedC {
  std::string source;
  std::string header;
};

/// A compiled module as C99 that needs only libcuda: its images, and its host functions as code.
Result<ExportedC> emit_c(const ir::Module& compiled, const ExportOptions& options);

}  // namespace flatir::codegen
