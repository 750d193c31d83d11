#pragma once

// Internal: one image on one device, with all that its calls share.

#include <flatir/ir/host/launch_needs.h>
#include <flatir/ir/storage/site.h>
#include <flatir/runtime/device_state.h>
#include <flatir/runtime/launch/reports.h>
#include <flatir/runtime/launch/workspace.h>

#include <map>

namespace flatir::runtime {

struct LoadedKernel {
  CUfunction function = nullptr;
  ir::LaunchNeeds needs;
  std::optional<ir::Function> tensor_guard;
  /// The dynamic shared memory that a launch may ask for. A kernel starts with 48 KiB.
  std::atomic<std::int64_t> shared_limit = std::int64_t{48} * 1024;
};

/// Any number of threads may use it at once.
class LoadedImage {
 public:
  static Result<std::unique_ptr<LoadedImage>> load(Device device, const ir::Module& module,
                                                   const ir::Image& image,
                                                   const ir::Registry& operators);
  LoadedImage(const LoadedImage&) = delete;
  LoadedImage& operator=(const LoadedImage&) = delete;
  /// If a captured graph still lives, what it needs stays until the process ends.
  ~LoadedImage();

  [[nodiscard]] const Driver& driver() const { return *device_.state_->driver; }
  [[nodiscard]] CUcontext context() const { return device_.state_->context; }
  [[nodiscard]] const DeviceInfo& device() const { return device_.info(); }
  [[nodiscard]] const ir::Sites& sites() const { return sites_; }
  [[nodiscard]] BlockPool& blocks() { return blocks_; }
  /// Null unless device code has assertions.
  [[nodiscard]] Reports* reports() { return reports_.get(); }
  [[nodiscard]] LoadedKernel& kernel(const ir::Function& function) {
    return kernels_.at(function.name());
  }

  /// Raises the kernel's limit. It never falls, since a graph or another thread may rely on it.
  Result<> allow_shared_bytes(LoadedKernel& kernel, std::int64_t bytes);

 private:
  LoadedImage(Device device, ir::Sites sites)
      : device_(std::move(device)), sites_(std::move(sites)), blocks_(driver()) {}

  Device device_;
  ir::Sites sites_;
  BlockPool blocks_;
  CUmodule module_ = nullptr;
  std::map<std::string, LoadedKernel, std::less<>> kernels_;
  std::unique_ptr<Reports> reports_;
  std::mutex raising_limit_;
};

}  // namespace flatir::runtime
