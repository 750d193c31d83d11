#pragma once

#include <flatir/sim/chips.h>
#include <flatir/sim/isa/assembly.h>
#include <flatir/sim/machine/launch.h>
#include <flatir/sim/simulator.h>
#include <flatir/support/driver.h>

#include <list>
#include <map>
#include <set>
#include <string>
#include <utility>

namespace flatir::sim {

struct LoadedFunction {
  Kernel kernel;
  u32 max_dynamic_shared_bytes = 0;
  bool allows_large_clusters = false;
};

struct LoadedModule {
  ptx::Module syntax;
  GlobalAddresses globals;
  /// Decoded when they are first asked for.
  std::map<std::string, LoadedFunction, std::less<>> functions;
};

/// The state behind the driver table. Handles are the addresses of what they name.
struct Device {
  DeviceModel model;
  Options options;
  GlobalMemory memory;
  std::list<LoadedModule> modules;

  /// The events that exist. Their handles are numbers, counted from 1.
  std::set<CUevent> events;
  std::uintptr_t events_made = 0;
  CUstreamCaptureMode capture_mode = CU_STREAM_CAPTURE_MODE_GLOBAL;

  bool initialised = false;
  u32 context_references = 0;
  u32 context_depth = 0;
  /// What the next synchronisation returns.
  CUresult pending_fault = CUDA_SUCCESS;
  /// What the next launch overlaps if it starts early, unless the host has waited since.
  EarlierLaunches running;
  bool has_waited = false;

  /// Each with a count of 1, beside how often it was really seen.
  std::map<Finding, u64> findings;
  std::map<SourceLine, Counts> counters;

  template <class... Args>
  CUresult refuse(CUresult code, fmt::format_string<Args...> format, Args&&... args) {
    return refuse(code, Kind::Refused, fmt::format(format, std::forward<Args>(args)...));
  }
  CUresult refuse(CUresult code, Kind kind, std::string message) {
    record({.kind = kind, .message = std::move(message), .name = std::string(to_string(kind))});
    return code;
  }
  void record(Finding finding) {
    const u64 count = std::exchange(finding.count, 1);
    findings[std::move(finding)] += count;
  }
  LoadedFunction* function_at(CUfunction handle);
};

Driver driver_for(Device& device);

// The entries that have enough rules for a file of their own.
CUresult launch_kernel(Device& device, const CUlaunchConfig* config, CUfunction handle,
                       void** parameters, void** extra);
CUresult encode_tensor_map(Device& device, CUtensorMap* out, CUtensorMapDataType type,
                           cuuint32_t rank, void* address, const cuuint64_t* extents,
                           const cuuint64_t* strides, const cuuint32_t* box,
                           const cuuint32_t* steps, CUtensorMapInterleave interleave,
                           CUtensorMapSwizzle swizzle, CUtensorMapL2promotion promotion,
                           CUtensorMapFloatOOBfill fill);

CUresult event_create(Device& device, CUevent* out, unsigned flags);
CUresult event_destroy(Device& device, CUevent event);
CUresult event_record(Device& device, CUevent event, CUstream stream);
CUresult event_reached(Device& device, CUevent event);
CUresult stream_wait_event(Device& device, CUstream stream, CUevent event, unsigned flags);
CUresult stream_get_capture_info(Device& device, CUstream stream, CUstreamCaptureStatus* status,
                                 cuuint64_t* id, CUgraph* graph, const CUgraphNode** dependencies,
                                 std::size_t* count);
CUresult exchange_capture_mode(Device& device, CUstreamCaptureMode* mode);
CUresult user_object_create(Device& device, CUuserObject* out, void* data, CUhostFn destroy,
                            unsigned references, unsigned flags);
CUresult graph_retain_user_object(Device& device, CUgraph graph, CUuserObject object,
                                  unsigned count, unsigned flags);

inline constexpr Dim3 kMaxGrid{2147483647, 65535, 65535};
inline constexpr Dim3 kMaxBlock{1024, 1024, 64};
/// What a block may use without the function attribute.
inline constexpr u32 kDefaultSharedBytes = 48 * 1024;

}  // namespace flatir::sim
