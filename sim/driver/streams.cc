// Events and capture. Work ends inside the call that queues it, so every event has been reached,
// and no stream is ever being captured.

#include <flatir/sim/driver/device.h>

namespace flatir::sim {
namespace {

CUresult refuse_graphs(Device& device) {
  return device.refuse(CUDA_ERROR_NOT_SUPPORTED, Kind::Unsupported, "graphs are not modelled");
}

}  // namespace

CUresult event_create(Device& device, CUevent* out, unsigned) {
  *out = reinterpret_cast<CUevent>(++device.events_made);
  device.events.insert(*out);
  return CUDA_SUCCESS;
}

CUresult event_reached(Device& device, CUevent event) {
  if (device.events.contains(event)) return CUDA_SUCCESS;
  return device.refuse(CUDA_ERROR_INVALID_HANDLE, "there is no such event");
}

CUresult event_destroy(Device& device, CUevent event) {
  const CUresult status = event_reached(device, event);
  device.events.erase(event);
  return status;
}

CUresult event_record(Device& device, CUevent event, CUstream) {
  device.running.clear();
  return event_reached(device, event);
}

CUresult stream_wait_event(Device& device, CUstream, CUevent event, unsigned) {
  return event_reached(device, event);
}

CUresult stream_get_capture_info(Device&, CUstream, CUstreamCaptureStatus* status, cuuint64_t*,
                                 CUgraph*, const CUgraphNode**, std::size_t*) {
  *status = CU_STREAM_CAPTURE_STATUS_NONE;
  return CUDA_SUCCESS;
}

CUresult exchange_capture_mode(Device& device, CUstreamCaptureMode* mode) {
  std::swap(*mode, device.capture_mode);
  return CUDA_SUCCESS;
}

CUresult user_object_create(Device& device, CUuserObject*, void*, CUhostFn, unsigned, unsigned) {
  return refuse_graphs(device);
}

CUresult graph_retain_user_object(Device& device, CUgraph, CUuserObject, unsigned, unsigned) {
  return refuse_graphs(device);
}

}  // namespace flatir::sim
