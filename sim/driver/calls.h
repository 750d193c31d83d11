#pragma once

// The calls of the Driver API, as functions of a device. Each takes the arguments of the call that
// it is named after. A refusal is recorded as a finding, unless programs make the call to ask.

#include <flatir/sim/driver/device.h>
#include <flatir/sim/driver/try_call.h>
#include <flatir/sim/explain.h>

namespace flatir::sim {

/// What a call needs to have happened first.
enum class Needs : u8 { Nothing, Initialisation, Context };

// errors.cc

CUresult get_error_name(Device& device, CUresult code, const char** out);
CUresult get_error_string(Device& device, CUresult code, const char** out);

// attributes.cc

CUresult check_ordinal(Device& device, int ordinal);
CUresult device_get(Device& device, CUdevice* out, int ordinal);
CUresult device_get_name(Device& device, char* out, int size, CUdevice ordinal);
CUresult device_get_attribute(Device& device, int* out, CUdevice_attribute attribute,
                              CUdevice ordinal);
CUresult function_get_attribute(Device& device, int* out, CUfunction_attribute attribute,
                                CUfunction handle);
CUresult function_set_attribute(Device& device, CUfunction handle, CUfunction_attribute attribute,
                                int value);
/// How many blocks fit on an SM, if registers are no limit.
CUresult occupancy(Device& device, int* out, CUfunction handle, int threads,
                   std::size_t shared_bytes);

// modules.cc

/// The image is PTX.
CUresult module_load_data(Device& device, CUmodule* out, const void* image);
CUresult module_unload(Device& device, CUmodule handle);
CUresult module_get_function(Device& device, CUfunction* out, CUmodule handle, const char* name);
CUresult module_get_global(Device& device, CUdeviceptr* address, std::size_t* bytes,
                           CUmodule handle, const char* name);

// memory.cc

CUresult mem_alloc(Device& device, CUdeviceptr* out, std::size_t bytes, Residence residence);
CUresult mem_alloc_async(Device& device, CUdeviceptr* out, std::size_t bytes, CUstream stream);
/// Waits for the device, unless it is given a stream whose order it takes.
CUresult mem_free(Device& device, CUdeviceptr address, std::optional<CUstream> stream);
CUresult mem_free_host(Device& device, void* host);
CUresult host_register(Device& device, void* host, std::size_t bytes, unsigned flags);
CUresult host_unregister(Device& device, void* host);
CUresult host_get_device_pointer(Device& device, CUdeviceptr* out, void* host, unsigned flags);

// copies.cc

/// One side of a copy.
struct Rows {
  /// What the caller says that it is. UNIFIED is either the host's or the device's.
  CUmemorytype type = CU_MEMORYTYPE_UNIFIED;
  u64 address = 0;
  u64 pitch = 0;

  static Rows on_device(CUdeviceptr address) { return {CU_MEMORYTYPE_DEVICE, address}; }
  static Rows on_host(const void* host) {
    return {CU_MEMORYTYPE_HOST, reinterpret_cast<std::uintptr_t>(host)};
  }
};

struct Area {
  u64 row_bytes = 0;
  u64 rows = 1;
};

/// Whether it is the call whose name ends in Async. Either may or may not wait.
enum class Asynchronous : bool { No, Yes };

CUresult copy_rows(Device& device, Rows to, Rows from, Area area, CUstream stream,
                   Asynchronous asynchronous);
/// Repeats the lowest bytes of `value`.
CUresult fill_rows(Device& device, Rows to, u32 value, u32 value_bytes, Area area, CUstream stream,
                   Asynchronous asynchronous);

// streams.cc

CUresult stream_create(Device& device, CUstream* out, unsigned flags, int priority);
CUresult stream_destroy(Device& device, CUstream handle);
CUresult stream_synchronize(Device& device, CUstream handle);
CUresult device_synchronize(Device& device);
CUresult stream_wait_event(Device& device, CUstream stream, CUevent event, unsigned flags);
CUresult event_create(Device& device, CUevent* out, unsigned flags);
CUresult event_destroy(Device& device, CUevent event);
CUresult event_record(Device& device, CUevent event, CUstream stream);
/// Also for the query, which always finds that the event has been reached.
CUresult event_synchronize(Device& device, CUevent event);
CUresult stream_get_capture_info(Device& device, CUstream stream, CUstreamCaptureStatus* status,
                                 cuuint64_t* id, CUgraph* graph, const CUgraphNode** dependencies,
                                 std::size_t* count);
CUresult exchange_capture_mode(Device& device, CUstreamCaptureMode* mode);

/// The most urgent priority of a stream. The least is 0.
inline constexpr int kGreatestPriority = -5;

// launch.cc

/// A launch that has passed the driver's checks.
struct AcceptedLaunch {
  Launch launch;
  const LoadedFunction& function;
  Stream& stream;
  bool is_cooperative = false;
};

CUresult accept_launch(Device& device, std::optional<AcceptedLaunch>& out,
                       const CUlaunchConfig& config, CUfunction handle, void** parameters,
                       void** extra);
CUresult perform_launch(Device& device, AcceptedLaunch& accepted);
/// "(4, 1, 1)".
[[nodiscard]] std::string text_of(Dim3 size);

// tensor_map.cc

CUresult encode_tensor_map(Device& device, CUtensorMap* out, CUtensorMapDataType type,
                           cuuint32_t rank, void* address, const cuuint64_t* extents,
                           const cuuint64_t* strides, const cuuint32_t* box,
                           const cuuint32_t* steps, CUtensorMapInterleave interleave,
                           CUtensorMapSwizzle swizzle, CUtensorMapL2promotion promotion,
                           CUtensorMapFloatOOBfill fill);

}  // namespace flatir::sim
