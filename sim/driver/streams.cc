// Streams and events. Work ends inside the call that queues it, so these only keep its order for
// the checker. No stream is ever being captured.

#include <flatir/sim/driver/calls.h>

#include <algorithm>

namespace flatir::sim {

CUresult stream_create(Device& device, CUstream* out, unsigned flags, int priority) {
  if (flags > CU_STREAM_NON_BLOCKING)
    return device.refuse(CUDA_ERROR_INVALID_VALUE, "a stream has no flags {:#x}", flags);
  // The lowest handles name the default streams.
  *out = reinterpret_cast<CUstream>(++device.streams_made << 8);
  device.streams[*out] = {flags, std::clamp(priority, kGreatestPriority, 0), {device.streams_made}};
  return CUDA_SUCCESS;
}

CUresult stream_destroy(Device& device, CUstream handle) {
  const Stream* stream = device.stream_at(handle);
  if (stream == nullptr) return CUDA_ERROR_INVALID_HANDLE;
  if (stream->last.stream == 0)
    return device.refuse(CUDA_ERROR_INVALID_HANDLE, "the default stream cannot be destroyed");
  device.abandoned.join(stream->ordered);
  if (stream->flags == CU_STREAM_DEFAULT) device.abandoned_blocking.join(stream->ordered);
  device.streams.erase(handle);
  return CUDA_SUCCESS;
}

CUresult stream_synchronize(Device& device, CUstream handle) {
  Stream* stream = device.stream_at(handle);
  if (stream == nullptr) return CUDA_ERROR_INVALID_HANDLE;
  return device.wait_for(stream->ordered);
}

CUresult device_synchronize(Device& device) {
  Progress all = device.abandoned;
  for (const auto& [handle, stream] : device.streams) all.join(stream.ordered);
  return device.wait_for(all);
}

CUresult stream_wait_event(Device& device, CUstream stream, CUevent event, unsigned) {
  Stream* const waiting = device.stream_at(stream);
  const Event* const awaited = device.event_at(event);
  if (waiting == nullptr || awaited == nullptr) return CUDA_ERROR_INVALID_HANDLE;
  if (awaited->reached) waiting->ordered.join(*awaited->reached);
  return CUDA_SUCCESS;
}

CUresult event_create(Device& device, CUevent* out, unsigned flags) {
  *out = reinterpret_cast<CUevent>(++device.events_made);
  device.events[*out] = {flags};
  return CUDA_SUCCESS;
}

CUresult event_destroy(Device& device, CUevent event) {
  if (device.event_at(event) == nullptr) return CUDA_ERROR_INVALID_HANDLE;
  device.events.erase(event);
  return CUDA_SUCCESS;
}

CUresult event_record(Device& device, CUevent event, CUstream stream) {
  Stream* const recorded = device.stream_at(stream);
  Event* const mark = device.event_at(event);
  if (recorded == nullptr || mark == nullptr) return CUDA_ERROR_INVALID_HANDLE;
  recorded->running.clear();
  mark->reached = recorded->ordered;
  return CUDA_SUCCESS;
}

CUresult event_synchronize(Device& device, CUevent event) {
  const Event* const awaited = device.event_at(event);
  if (awaited == nullptr) return CUDA_ERROR_INVALID_HANDLE;
  return awaited->reached ? device.wait_for(*awaited->reached) : CUDA_SUCCESS;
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

}  // namespace flatir::sim
