// Streams and events. Their work is always done, so a query is a wait.

#include <flatir/sim/libraries/cuda/process.h>

#include <functional>
#include <limits>

using namespace flatir::sim;
using namespace flatir::sim::exec;

namespace {

template <class Body>
CUresult on_stream(CUstream handle, Body body) {
  return serve<Needs::Initialisation>([&](Process& process) {
    const Stream* stream = process.device.stream_at(process.stream_for(handle));
    return stream != nullptr ? body(*stream) : CUDA_ERROR_INVALID_HANDLE;
  });
}

/// A function of the host runs at once, on the thread that queues it, and gets the stream's status.
CUresult run_on_host(CUstream handle, const std::function<void(CUresult)>& function) {
  CUresult status = CUDA_SUCCESS;
  TRY_CALL(serve<Needs::Initialisation>([&](Process& process) {
    Device& device = process.device;
    Stream* const stream = device.stream_at(process.stream_for(handle));
    if (stream == nullptr) return CUDA_ERROR_INVALID_HANDLE;
    device.enqueue(*stream, "the host function");
    device.timeline.signal(stream->ordered);
    process.guard.excuse(stream->ordered);
    status = device.wait_for({});
    return CUDA_SUCCESS;
  }));
  function(status);
  return serve<Needs::Nothing>([&](Process& process) {
    process.guard.excuse({});
    return status;
  });
}

}  // namespace

CUresult cuStreamCreate(CUstream* out, unsigned flags) {
  return forward<stream_create>(out, flags, 0);
}

CUresult cuStreamCreateWithPriority(CUstream* out, unsigned flags, int priority) {
  return forward<stream_create>(out, flags, priority);
}

CUresult cuStreamDestroy(CUstream stream) {
  return forward<stream_destroy, Needs::Initialisation>(stream);
}

CUresult cuStreamSynchronize(CUstream stream) {
  return forward<stream_synchronize, Needs::Initialisation>(stream);
}

CUresult cuStreamQuery(CUstream stream) { return cuStreamSynchronize(stream); }

CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned flags) {
  return forward<stream_wait_event, Needs::Initialisation>(stream, event, flags);
}

CUresult cuStreamGetFlags(CUstream stream, unsigned* out) {
  return on_stream(stream, [&](const Stream& it) { return answer(out, it.flags); });
}

CUresult cuStreamGetPriority(CUstream stream, int* out) {
  return on_stream(stream, [&](const Stream& it) { return answer(out, it.priority); });
}

CUresult cuStreamGetId(CUstream stream, unsigned long long* out) {
  return on_stream(stream, [&](const Stream& it) { return answer(out, it.last.stream); });
}

CUresult cuStreamGetDevice(CUstream stream, CUdevice* out) {
  return on_stream(stream, [&](const Stream&) { return answer(out, 0); });
}

CUresult cuStreamGetCtx(CUstream stream, CUcontext* out) {
  return on_stream(stream, [&](const Stream&) {
    CUcontext current = ThreadState::get().context();
    return answer(out, current != nullptr ? current : primary_context());
  });
}

CUresult cuStreamGetCtx_v2(CUstream stream, CUcontext* out, CUgreenCtx* green) {
  answer(green, nullptr);
  return cuStreamGetCtx(stream, out);
}

/// A stream's attributes are hints for caches and for scheduling.
CUresult cuStreamSetAttribute(CUstream stream, CUstreamAttrID, const CUstreamAttrValue*) {
  return on_stream(stream, [](const Stream&) { return CUDA_SUCCESS; });
}

CUresult cuLaunchHostFunc(CUstream stream, CUhostFn function, void* data) {
  return run_on_host(stream, [&](CUresult status) {
    if (status == CUDA_SUCCESS) function(data);
  });
}

CUresult cuStreamAddCallback(CUstream stream, CUstreamCallback callback, void* data, unsigned) {
  return run_on_host(stream, [&](CUresult status) { callback(stream, status, data); });
}

CUresult cuStreamIsCapturing(CUstream, CUstreamCaptureStatus* out) {
  return answer(out, CU_STREAM_CAPTURE_STATUS_NONE);
}

CUresult cuStreamGetCaptureInfo(CUstream stream, CUstreamCaptureStatus* out, cuuint64_t*, CUgraph*,
                                const CUgraphNode**, const CUgraphEdgeData**, std::size_t*) {
  return cuStreamIsCapturing(stream, out);
}

extern "C" CUresult cuStreamGetCaptureInfo_v2(CUstream stream, CUstreamCaptureStatus* out,
                                              cuuint64_t*, CUgraph*, const CUgraphNode**,
                                              std::size_t*) {
  return cuStreamIsCapturing(stream, out);
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode* mode) {
  return forward<exchange_capture_mode, Needs::Nothing>(mode);
}

CUresult cuEventCreate(CUevent* out, unsigned flags) { return forward<event_create>(out, flags); }

CUresult cuEventDestroy(CUevent event) {
  return forward<event_destroy, Needs::Initialisation>(event);
}

CUresult cuEventRecord(CUevent event, CUstream stream) {
  return forward<event_record, Needs::Initialisation>(event, stream);
}

CUresult cuEventRecordWithFlags(CUevent event, CUstream stream, unsigned) {
  return cuEventRecord(event, stream);
}

CUresult cuEventSynchronize(CUevent event) {
  return forward<event_synchronize, Needs::Initialisation>(event);
}

CUresult cuEventQuery(CUevent event) { return cuEventSynchronize(event); }

/// Infinity cannot be taken for a measurement, and unlike an error or a NaN it lets programs go on.
CUresult cuEventElapsedTime(float* milliseconds, CUevent start, CUevent end) {
  return serve<Needs::Initialisation>([&](Process& process) {
    for (CUevent handle : {start, end}) {
      const Event* event = process.device.event_at(handle);
      if (event == nullptr || !event->reached || (event->flags & CU_EVENT_DISABLE_TIMING) != 0)
        return CUDA_ERROR_INVALID_HANDLE;
    }
    process.reporter.note("the simulator has no GPU time, so the time between events is infinite");
    return answer(milliseconds, std::numeric_limits<float>::infinity());
  });
}
