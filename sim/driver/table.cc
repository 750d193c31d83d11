// The driver table, which is how flatir's own runtime reaches a device.

#include <flatir/sim/driver/calls.h>

#include <new>

namespace flatir::sim {
namespace {

CUresult init(Device& device, unsigned flags) {
  if (flags != 0) return device.refuse(CUDA_ERROR_INVALID_VALUE, "the flags of cuInit must be 0");
  device.initialised = true;
  return CUDA_SUCCESS;
}

CUresult driver_get_version(Device&, int* out) {
  *out = CUDA_VERSION;
  return CUDA_SUCCESS;
}

CUcontext context_of(Device& device) { return reinterpret_cast<CUcontext>(&device); }

CUresult context_retain(Device& device, CUcontext* out, CUdevice ordinal) {
  TRY_CALL(check_ordinal(device, ordinal));
  ++device.context_references;
  *out = context_of(device);
  return CUDA_SUCCESS;
}

CUresult context_release(Device& device, CUdevice ordinal) {
  TRY_CALL(check_ordinal(device, ordinal));
  if (device.context_references == 0)
    return device.refuse(CUDA_ERROR_INVALID_CONTEXT, "the context is not retained");
  if (--device.context_references == 0) device.reset();
  return CUDA_SUCCESS;
}

CUresult context_push(Device& device, CUcontext context) {
  if (context != context_of(device) || device.context_references == 0) {
    return device.refuse(CUDA_ERROR_INVALID_CONTEXT, "that is not a live context of this device");
  }
  ++device.context_depth;
  return CUDA_SUCCESS;
}

CUresult context_pop(Device& device, CUcontext* out) {
  if (device.context_depth == 0)
    return device.refuse(CUDA_ERROR_INVALID_CONTEXT, "no context is current");
  --device.context_depth;
  if (out != nullptr) *out = context_of(device);
  return CUDA_SUCCESS;
}

CUresult allocate(Device& device, CUdeviceptr* out, std::size_t bytes) {
  return mem_alloc(device, out, bytes, Residence::Device);
}

CUresult deallocate(Device& device, CUdeviceptr address) {
  return mem_free(device, address, std::nullopt);
}

CUresult copy_to_device(Device& device, CUdeviceptr to, const void* from, std::size_t bytes) {
  return copy_rows(device, Rows::on_device(to), Rows::on_host(from), {bytes}, nullptr,
                   Asynchronous::No);
}

CUresult copy_to_host(Device& device, void* to, CUdeviceptr from, std::size_t bytes) {
  return copy_rows(device, Rows::on_host(to), Rows::on_device(from), {bytes}, nullptr,
                   Asynchronous::No);
}

CUresult queue_copy_to_device(Device& device, CUdeviceptr to, const void* from, std::size_t bytes,
                              CUstream stream) {
  return copy_rows(device, Rows::on_device(to), Rows::on_host(from), {bytes}, stream,
                   Asynchronous::Yes);
}

CUresult queue_copy_to_host(Device& device, void* to, CUdeviceptr from, std::size_t bytes,
                            CUstream stream) {
  return copy_rows(device, Rows::on_host(to), Rows::on_device(from), {bytes}, stream,
                   Asynchronous::Yes);
}

CUresult queue_set_words(Device& device, CUdeviceptr to, unsigned word, std::size_t count,
                         CUstream stream) {
  return fill_rows(device, Rows::on_device(to), word, sizeof word, {count * sizeof word}, stream,
                   Asynchronous::Yes);
}

CUresult launch_kernel(Device& device, const CUlaunchConfig* config, CUfunction handle,
                       void** parameters, void** extra) {
  if (config == nullptr)
    return device.refuse(CUDA_ERROR_INVALID_VALUE, "the launch has no configuration");
  CUlaunchConfig in_one_stream = *config;
  in_one_stream.hStream = nullptr;
  std::optional<AcceptedLaunch> accepted;
  TRY_CALL(accept_launch(device, accepted, in_one_stream, handle, parameters, extra));
  return perform_launch(device, accepted.value());
}

template <class... Args>
CUresult refuse_graphs(Device& device, Args...) {
  return device.refuse(CUDA_ERROR_NOT_SUPPORTED, Kind::Unsupported, "graphs are not modelled");
}

/// The table makes no streams, so any that its caller names is the default one.
CUstream in_default_stream(CUstream) { return nullptr; }
auto in_default_stream(auto argument) { return argument; }

template <auto Function, Needs Need = Needs::Context, class... Args>
CUresult entry(void* context, Args... args) {
  Device& device = *static_cast<Device*>(context);
  try {
    if (Need != Needs::Nothing && !device.initialised) {
      return device.refuse(CUDA_ERROR_NOT_INITIALIZED, "cuInit has not been called");
    }
    if (Need == Needs::Context && (device.context_depth == 0 || device.context_references == 0)) {
      return device.refuse(CUDA_ERROR_INVALID_CONTEXT, "no context is current");
    }
    return Function(device, in_default_stream(args)...);
  } catch (const std::bad_alloc&) {
    return CUDA_ERROR_OUT_OF_MEMORY;
  }
}

}  // namespace

Driver driver_for(Device& device) {
  return {
      .context = &device,
      .init = entry<init, Needs::Nothing>,
      .get_error_name = entry<get_error_name, Needs::Nothing>,
      .get_error_string = entry<get_error_string, Needs::Nothing>,
      .device_get = entry<device_get, Needs::Initialisation>,
      .device_get_name = entry<device_get_name, Needs::Initialisation>,
      .device_get_attribute = entry<device_get_attribute, Needs::Initialisation>,
      .primary_context_retain = entry<context_retain, Needs::Initialisation>,
      .primary_context_release = entry<context_release, Needs::Initialisation>,
      .context_push = entry<context_push, Needs::Initialisation>,
      .context_pop = entry<context_pop, Needs::Initialisation>,
      .module_load_data = entry<module_load_data>,
      .module_unload = entry<module_unload>,
      .module_get_function = entry<module_get_function>,
      .function_set_attribute = entry<function_set_attribute>,
      .mem_alloc = entry<allocate>,
      .mem_free = entry<deallocate>,
      .copy_to_device = entry<copy_to_device>,
      .copy_to_host = entry<copy_to_host>,
      .host_register = entry<host_register>,
      .host_unregister = entry<host_unregister>,
      .host_get_device_pointer = entry<host_get_device_pointer>,
      .tensor_map_encode_tiled = entry<encode_tensor_map>,
      .launch_kernel = entry<launch_kernel>,
      .stream_synchronize = entry<stream_synchronize>,
      .driver_get_version = entry<driver_get_version, Needs::Nothing>,
      .queue_copy_to_device = entry<queue_copy_to_device>,
      .queue_copy_to_host = entry<queue_copy_to_host>,
      .queue_set_words = entry<queue_set_words>,
      .event_create = entry<event_create>,
      .event_destroy = entry<event_destroy>,
      .event_record = entry<event_record>,
      .event_query = entry<event_synchronize>,
      .event_synchronize = entry<event_synchronize>,
      .stream_wait_event = entry<stream_wait_event>,
      .stream_get_capture_info = entry<stream_get_capture_info>,
      .exchange_capture_mode = entry<exchange_capture_mode, Needs::Initialisation>,
      .user_object_create =
          entry<refuse_graphs<CUuserObject*, void*, CUhostFn, unsigned, unsigned>>,
      .graph_retain_user_object = entry<refuse_graphs<CUgraph, CUuserObject, unsigned, unsigned>>,
      .module_get_global = entry<module_get_global>,
  };
}

}  // namespace flatir::sim
