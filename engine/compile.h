#pragma once

#include <flatir/ir/module.h>
#include <flatir/passes/pass.h>

namespace flatir::engine {

/// $FLATIR_CACHE, or else flatir/ under $XDG_CACHE_HOME or ~/.cache. Empty if $FLATIR_CACHE is.
[[nodiscard]] std::string default_cache_folder();

struct CompileOptions {
  /// When absent, the oldest that the kernels allow.
  std::optional<ir::Arch> arch;
  /// Device code checks bounds, and each other rule of the language that cannot be proved.
  bool check = false;
  /// Lets NVRTC fuse, approximate and flush floats, so results may differ from the host's.
  bool fast_math = false;
  /// Whether to make a cubin too. The simulator needs none, and a driver can make its own.
  bool assemble = true;
  const ir::Registry* operators = &ir::Registry::builtin();
  /// In place of the standard one.
  std::optional<passes::Pipeline> pipeline;
  /// Where NVRTC's results are kept between runs; empty for nowhere.
  std::string cache_folder = default_cache_folder();
  /// The major version of CUDA whose NVRTC compiles. When absent, flatir's own; but a `Program` on
  /// a GPU whose driver is too old for that takes 12.
  std::optional<int> cuda_major;
  /// Of tile operations. Null stands for the built-in ones.
  const passes::Lowerings* lowerings = nullptr;
  /// If set, it receives a warning for each function whose registers the assembler spills.
  std::vector<Diagnostic>* warnings = nullptr;
};

struct Lowered {
  /// Host functions, and the device functions that they launch.
  ir::Module module;
  ir::Arch arch;
};

Result<Lowered> lower(const ir::Module& module, const CompileOptions& options = {});

/// The CUDA source of a module's device code, as people read it. It needs no NVRTC.
Result<std::string> cuda_source(const ir::Module& module, const CompileOptions& options = {});

/// A module that runs without NVRTC: its lowered functions, with the CUDA, the PTX and the cubin
/// as images. One with no device code gets none, and one that is compiled already stays as it is.
Result<ir::Module> compile(const ir::Module& module, const CompileOptions& options = {});

/// The module's image of this kind.
Result<ir::Image> image_of(const ir::Module& compiled, ir::Image::Kind kind);

/// What a kernel takes on a card, as its cubin records it.
struct KernelResources {
  std::string name;
  int registers = 0;
  /// Of each thread, in bytes. Spills are part of it.
  int stack_bytes = 0;
  std::int64_t shared_bytes = 0;
};

Result<std::vector<KernelResources>> resources_of(const ir::Module& compiled);

}  // namespace flatir::engine
