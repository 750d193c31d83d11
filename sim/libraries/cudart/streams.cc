#include <flatir/sim/libraries/cudart/runtime.h>

using namespace flatir::sim::exec;

cudaError_t cudaStreamCreate(cudaStream_t* out) {
  return as_driver(cuStreamCreate, out, CU_STREAM_DEFAULT);
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* out, unsigned flags) {
  return as_driver(cuStreamCreate, out, flags);
}

cudaError_t cudaStreamCreateWithPriority(cudaStream_t* out, unsigned flags, int priority) {
  return as_driver(cuStreamCreateWithPriority, out, flags, priority);
}

cudaError_t cudaDeviceGetStreamPriorityRange(int* least, int* greatest) {
  return as_driver(cuCtxGetStreamPriorityRange, least, greatest);
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) { return as_driver(cuStreamDestroy, stream); }

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  return as_driver(cuStreamSynchronize, stream);
}

cudaError_t cudaStreamQuery(cudaStream_t stream) { return as_driver(cuStreamQuery, stream); }

cudaError_t cudaStreamGetFlags(cudaStream_t stream, unsigned* out) {
  return as_driver(cuStreamGetFlags, stream, out);
}

cudaError_t cudaStreamGetPriority(cudaStream_t stream, int* out) {
  return as_driver(cuStreamGetPriority, stream, out);
}

cudaError_t cudaStreamGetId(cudaStream_t stream, unsigned long long* out) {
  return as_driver(cuStreamGetId, stream, out);
}

cudaError_t cudaStreamGetDevice(cudaStream_t stream, int* out) {
  return as_driver(cuStreamGetDevice, stream, out);
}

cudaError_t cudaStreamIsCapturing(cudaStream_t stream, cudaStreamCaptureStatus* out) {
  return as_driver(cuStreamIsCapturing, stream, out);
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned flags) {
  return as_driver(cuStreamWaitEvent, stream, event, flags);
}

cudaError_t cudaStreamSetAttribute(cudaStream_t stream, cudaStreamAttrID id,
                                   const cudaStreamAttrValue* value) {
  return as_driver(cuStreamSetAttribute, stream, id, value);
}

cudaError_t cudaStreamAddCallback(cudaStream_t stream, cudaStreamCallback_t callback, void* data,
                                  unsigned flags) {
  return as_driver(cuStreamAddCallback, stream, callback, data, flags);
}

cudaError_t cudaLaunchHostFunc(cudaStream_t stream, cudaHostFn_t function, void* data) {
  return as_driver(cuLaunchHostFunc, stream, function, data);
}

cudaError_t cudaStreamGetCaptureInfo(cudaStream_t stream, cudaStreamCaptureStatus* out,
                                     unsigned long long*, cudaGraph_t*, const cudaGraphNode_t**,
                                     const cudaGraphEdgeData**, size_t*) {
  return as_driver(cuStreamIsCapturing, stream, out);
}

cudaError_t cudaThreadExchangeStreamCaptureMode(cudaStreamCaptureMode* mode) {
  return as_driver(cuThreadExchangeStreamCaptureMode, mode);
}

cudaError_t cudaEventCreate(cudaEvent_t* out) {
  return as_driver(cuEventCreate, out, CU_EVENT_DEFAULT);
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* out, unsigned flags) {
  return as_driver(cuEventCreate, out, flags);
}

cudaError_t cudaEventDestroy(cudaEvent_t event) { return as_driver(cuEventDestroy, event); }

cudaError_t cudaEventSynchronize(cudaEvent_t event) { return as_driver(cuEventSynchronize, event); }

cudaError_t cudaEventQuery(cudaEvent_t event) { return as_driver(cuEventQuery, event); }

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  return as_driver(cuEventRecord, event, stream);
}

cudaError_t cudaEventRecordWithFlags(cudaEvent_t event, cudaStream_t stream, unsigned flags) {
  return as_driver(cuEventRecordWithFlags, event, stream, flags);
}

cudaError_t cudaEventElapsedTime(float* milliseconds, cudaEvent_t start, cudaEvent_t end) {
  return as_driver(cuEventElapsedTime, milliseconds, start, end);
}
