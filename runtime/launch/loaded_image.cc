#include <flatir/ir/host/guards.h>
#include <flatir/runtime/launch/loaded_image.h>

namespace flatir::runtime {

Result<std::unique_ptr<LoadedImage>> LoadedImage::load(Device device, const ir::Module& module,
                                                       const ir::Image& image,
                                                       const ir::Registry& operators) {
  const std::vector<ir::Function> functions = TRY(module.functions());
  std::unique_ptr<LoadedImage> loaded(new LoadedImage(std::move(device), ir::Sites(functions)));
  const Driver& driver = loaded->driver();
  const CurrentContext current(driver, loaded->context());
  const RelaxedCapture relaxed(driver);
  const std::string terminated(image.data.view());
  TRY(call<&Driver::module_load_data>(driver, "load the device code", &loaded->module_,
                                      terminated.c_str()));
  bool asserts = false;
  for (const ir::Function& function : functions) {
    if (!function.is_kernel()) continue;
    LoadedKernel& kernel = loaded->kernels_[function.name()];
    TRY(call<&Driver::module_get_function>(driver, "find a kernel", &kernel.function,
                                           loaded->module_, function.name().c_str()));
    kernel.needs = TRY(ir::LaunchNeeds::of(function, module, operators));
    kernel.tensor_guard = TRY(ir::tensor_guard(function));
    asserts = asserts || kernel.needs.assertions != ir::Assertions::None;
  }
  if (asserts) {
    loaded->reports_ = std::make_unique<Reports>();
    TRY(loaded->reports_->map(driver));
  }
  return loaded;
}

LoadedImage::~LoadedImage() {
  const Driver& driver = this->driver();
  const CurrentContext current(driver, context());
  // A garbage collector may bring us here in the middle of a capture.
  const RelaxedCapture relaxed(driver);
  if (blocks_.close()) {
    CUcontext kept = nullptr;
    driver.primary_context_retain(driver.context, &kept, device_.state_->device);
    std::ignore = reports_.release();
    return;
  }
  if (module_ != nullptr) driver.module_unload(driver.context, module_);
  if (reports_) driver.host_unregister(driver.context, reports_.get());
}

Result<> LoadedImage::allow_shared_bytes(LoadedKernel& kernel, std::int64_t bytes) {
  if (bytes <= kernel.shared_limit) return {};
  const std::scoped_lock lock(raising_limit_);
  bytes = std::max(bytes, kernel.shared_limit.load());
  TRY(call<&Driver::function_set_attribute>(driver(), "reserve shared memory", kernel.function,
                                            CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                                            static_cast<int>(bytes)));
  kernel.shared_limit = bytes;
  return {};
}

}  // namespace flatir::runtime
