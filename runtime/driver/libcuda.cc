// Fills the driver table from libcuda, which nothing links against.

#include <flatir/runtime/device.h>
#include <flatir/support/driver.h>
#include <flatir/support/dynamic_library.h>

namespace flatir::runtime {
namespace {

constexpr std::size_t kEntries = (sizeof(Driver) / sizeof(void*)) - 1;

class Libcuda {
 public:
  Libcuda() {
    if (!library_) {
      problem_ = "libcuda.so.1 was not found";
      return;
    }
    driver_.context = symbols_.data();
    bind<0>(driver_.init, FLATIR_SYMBOL(cuInit));
    bind<1>(driver_.get_error_name, FLATIR_SYMBOL(cuGetErrorName));
    bind<2>(driver_.get_error_string, FLATIR_SYMBOL(cuGetErrorString));
    bind<3>(driver_.device_get, FLATIR_SYMBOL(cuDeviceGet));
    bind<4>(driver_.device_get_name, FLATIR_SYMBOL(cuDeviceGetName));
    bind<5>(driver_.device_get_attribute, FLATIR_SYMBOL(cuDeviceGetAttribute));
    bind<6>(driver_.primary_context_retain, FLATIR_SYMBOL(cuDevicePrimaryCtxRetain));
    bind<7>(driver_.primary_context_release, FLATIR_SYMBOL(cuDevicePrimaryCtxRelease));
    bind<8>(driver_.context_push, FLATIR_SYMBOL(cuCtxPushCurrent));
    bind<9>(driver_.context_pop, FLATIR_SYMBOL(cuCtxPopCurrent));
    bind<10>(driver_.module_load_data, FLATIR_SYMBOL(cuModuleLoadData));
    bind<11>(driver_.module_unload, FLATIR_SYMBOL(cuModuleUnload));
    bind<12>(driver_.module_get_function, FLATIR_SYMBOL(cuModuleGetFunction));
    bind<13>(driver_.function_set_attribute, FLATIR_SYMBOL(cuFuncSetAttribute));
    bind<14>(driver_.mem_alloc, FLATIR_SYMBOL(cuMemAlloc));
    bind<15>(driver_.mem_free, FLATIR_SYMBOL(cuMemFree));
    bind<16>(driver_.copy_to_device, FLATIR_SYMBOL(cuMemcpyHtoD));
    bind<17>(driver_.copy_to_host, FLATIR_SYMBOL(cuMemcpyDtoH));
    bind<18>(driver_.host_register, FLATIR_SYMBOL(cuMemHostRegister));
    bind<19>(driver_.host_unregister, FLATIR_SYMBOL(cuMemHostUnregister));
    bind<20>(driver_.host_get_device_pointer, FLATIR_SYMBOL(cuMemHostGetDevicePointer));
    bind<21>(driver_.tensor_map_encode_tiled, FLATIR_SYMBOL(cuTensorMapEncodeTiled));
    bind<22>(driver_.launch_kernel, FLATIR_SYMBOL(cuLaunchKernelEx));
    bind<23>(driver_.stream_synchronize, FLATIR_SYMBOL(cuStreamSynchronize));
    bind<24>(driver_.driver_get_version, FLATIR_SYMBOL(cuDriverGetVersion));
    bind<25>(driver_.queue_copy_to_device, FLATIR_SYMBOL(cuMemcpyHtoDAsync));
    bind<26>(driver_.queue_copy_to_host, FLATIR_SYMBOL(cuMemcpyDtoHAsync));
    bind<27>(driver_.queue_set_words, FLATIR_SYMBOL(cuMemsetD32Async));
    bind<28>(driver_.event_create, FLATIR_SYMBOL(cuEventCreate));
    bind<29>(driver_.event_destroy, FLATIR_SYMBOL(cuEventDestroy));
    bind<30>(driver_.event_record, FLATIR_SYMBOL(cuEventRecord));
    bind<31>(driver_.event_query, FLATIR_SYMBOL(cuEventQuery));
    bind<32>(driver_.event_synchronize, FLATIR_SYMBOL(cuEventSynchronize));
    bind<33>(driver_.stream_wait_event, FLATIR_SYMBOL(cuStreamWaitEvent));
    bind<34>(driver_.stream_get_capture_info, "cuStreamGetCaptureInfo_v2");
    bind<35>(driver_.exchange_capture_mode, FLATIR_SYMBOL(cuThreadExchangeStreamCaptureMode));
    bind<36>(driver_.user_object_create, FLATIR_SYMBOL(cuUserObjectCreate));
    bind<37>(driver_.graph_retain_user_object, FLATIR_SYMBOL(cuGraphRetainUserObject));
    bind<38>(driver_.module_get_global, FLATIR_SYMBOL(cuModuleGetGlobal));
    static_assert(kEntries == 39, "bind the new entry of Driver here");
  }

  [[nodiscard]] Result<const Driver*> driver() const {
    if (!problem_.empty())
      return error(Code::Driver, "there is no usable CUDA driver: {}", problem_);
    return &driver_;
  }

 private:
  template <std::size_t Slot, class... Args>
  void bind(CUresult (*&entry)(void*, Args...), const char* name) {
    symbols_[Slot] = library_->find<void>(name).value_or(nullptr);
    if (symbols_[Slot] == nullptr)
      problem_ = fmt::format("it has no {}, and flatir needs driver 525 or newer", name);
    entry = [](void* symbols, Args... args) {
      return reinterpret_cast<CUresult (*)(Args...)>(static_cast<void**>(symbols)[Slot])(args...);
    };
  }

  Result<DynamicLibrary> library_ = DynamicLibrary::open("libcuda.so.1");
  std::array<void*, kEntries> symbols_{};
  Driver driver_{};
  std::string problem_;
};

}  // namespace

Result<const Driver*> cuda_driver() {
  static const Libcuda libcuda;
  return libcuda.driver();
}

}  // namespace flatir::runtime
