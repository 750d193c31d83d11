#pragma once

// Internal: the `.cu` or `.ptx` file of a case.

#include <flatir/engine/foreign/cuda_file.h>
#include <flatir/golden/case.h>

namespace flatir::golden {

/// Compiles the file once for each setup that makes a difference to it.
class KernelSource {
 public:
  /// `include_dirs` are the case's, and then those of the command line.
  KernelSource(std::string path, std::vector<std::string> include_dirs, Sources& sources)
      : path_(std::move(path)), include_dirs_(std::move(include_dirs)), sources_(&sources) {}

  /// The result lives as long as this object.
  Result<const engine::CudaFile*> compiled(const Case& asked, const Setup& setup);

  /// Fails for a `define` that nothing names, since a sweep over it would try one kernel many
  /// times.
  Result<> check_definitions(const Case& asked) const;

 private:
  std::string path_;
  std::vector<std::string> include_dirs_;
  Sources* sources_;
  std::map<engine::CudaOptions, Result<engine::CudaFile>> compiled_;
};

}  // namespace flatir::golden
