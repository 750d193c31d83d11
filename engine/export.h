#pragma once

#include <flatir/engine/compile.h>

namespace flatir::engine {

/// Compiles a module, and writes it as C99 that needs only libcuda: the source to `path`, which
/// ends in `.c`, and a header beside it. `prefix` goes before the name of each function.
Result<> export_c(const ir::Module& module, const std::string& path,
                  const CompileOptions& options = {}, std::string_view prefix = {});

}  // namespace flatir::engine
