#pragma once

// Internal: the kernel of a `.cu` or `.ptx` file, ready to launch.

#include <flatir/engine/compile.h>
#include <flatir/sim/simulator.h>

#include <map>

namespace flatir::engine {

[[nodiscard]] inline bool is_ptx_file(std::string_view path) { return path.ends_with(".ptx"); }

/// How a `.cu` file is compiled. PTX is taken as it is.
struct CudaOptions {
  ir::Arch arch = ir::kArchs.front();
  bool fast_math = false;
  std::map<std::string, std::string, std::less<>> macros{};
  std::vector<std::string> include_dirs{};
  /// Those whose symbols are wanted, as C++ names them or as symbols already. The kernel may be an
  /// instance of a template, or empty.
  std::string kernel{};
  std::vector<std::string> variables{};

  friend auto operator<=>(const CudaOptions&, const CudaOptions&) = default;
};

class CudaFile {
 public:
  /// The file, and each header that a diagnostic quotes, are added to `sources`, which must outlive
  /// the result. A kernel or a variable that the CUDA lacks fails with Code::NotFound, and a macro
  /// that it defines otherwise with Code::Definition.
  static Result<CudaFile> load(const std::string& path, const CudaOptions& options,
                               Sources& sources);

  [[nodiscard]] const std::string& ptx() const { return ptx_; }
  [[nodiscard]] bool is_ptx() const { return is_ptx_file(path_); }
  /// What the PTX calls a kernel or a variable of the options.
  [[nodiscard]] std::string symbol(const std::string& name) const;
  /// A line of the CUDA or of its headers, or else of the PTX.
  [[nodiscard]] Location locate(const sim::Access& access) const;
  /// Without dynamic shared memory. For a `.ptx` file, ptxas has to assemble it for `arch`.
  [[nodiscard]] Result<KernelResources> resources(const std::string& kernel,
                                                  std::string_view arch) const;

 private:
  CudaFile(std::string path, Sources& sources) : path_(std::move(path)), sources_(&sources) {}

  Result<> compile(const CudaOptions& options);
  [[nodiscard]] Location locate(const sim::SourceLine& line) const;

  std::string path_;
  Sources* sources_;
  /// What NVRTC calls the file.
  std::string alias_;
  std::string ptx_;
  std::string remarks_;
  std::map<std::string, std::string> symbols_;
};

}  // namespace flatir::engine
