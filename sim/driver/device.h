#pragma once

// The state of a simulated card. The driver table and the libraries of `flatir exec` are two fronts
// for it, and share the calls in calls.h.

#include <flatir/sim/check/fresh_memory.h>
#include <flatir/sim/check/timeline.h>
#include <flatir/sim/chips.h>
#include <flatir/sim/isa/assembly.h>
#include <flatir/sim/machine/launch.h>
#include <flatir/sim/simulator.h>
#include <flatir/support/driver.h>

#include <list>
#include <map>
#include <string>
#include <utility>

namespace flatir::sim {

using Allocation = GlobalMemory::Allocation;
using Residence = GlobalMemory::Residence;

struct LoadedModule;

/// What the kernel's compiler has said of a parameter.
struct ParameterName {
  std::string name;
  /// What it points to, such as "float16", or nothing.
  std::string dtype;

  /// Of an element, which is a byte if the dtype is unknown.
  [[nodiscard]] u64 element_bytes() const;
};

struct LoadedFunction {
  Kernel kernel;
  LoadedModule* module = nullptr;
  u32 max_dynamic_shared_bytes = 0;
  bool allows_large_clusters = false;
  /// In order. It may end early.
  std::vector<ParameterName> parameter_names;
};

struct LoadedModule {
  ptx::Module syntax;
  GlobalAddresses globals;
  /// Decoded when they are first asked for.
  std::map<std::string, LoadedFunction, std::less<>> functions;
  /// A library belongs to no context, and so outlives a reset.
  bool is_library = false;
};

struct Stream {
  unsigned flags = CU_STREAM_DEFAULT;
  int priority = 0;
  /// Its last piece of work. The default stream's number is 0.
  Progress::Point last;
  /// What has ended before its next piece starts.
  Progress ordered;
  /// What the next launch overlaps if it starts early, unless the host has waited since.
  EarlierLaunches running;
  bool has_waited = false;
};

struct Event {
  unsigned flags = 0;
  /// Nothing until it is recorded.
  std::optional<Progress> reached;
};

/// The handle of a module or a function is its address, and that of a stream or an event a number.
struct Device {
  DeviceModel model;
  Options options;
  GlobalMemory memory;
  std::list<LoadedModule> modules;
  std::map<CUfunction, LoadedFunction*> functions;

  std::map<CUstream, Stream> streams{{nullptr, {}}};
  /// What the streams that have been destroyed had queued, and the blocking ones among them.
  Progress abandoned;
  Progress abandoned_blocking;
  std::map<CUevent, Event> events;
  u64 streams_made = 0;
  u64 events_made = 0;
  u32 launches = 0;
  CUstreamCaptureMode capture_mode = CU_STREAM_CAPTURE_MODE_GLOBAL;
  /// Whether the checker compares the work of different streams. flatir's own runtime uses one.
  bool checks_streams = false;
  Timeline timeline;
  FreshMemory fresh;

  bool initialised = false;
  u32 context_references = 0;
  u32 context_depth = 0;
  /// What the next wait returns, and what it writes to standard output.
  CUresult pending_fault = CUDA_SUCCESS;
  std::string pending_output;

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

  /// These are null, with a refusal recorded, if the handle names nothing.
  LoadedModule* module_at(CUmodule handle);
  LoadedFunction* function_at(CUfunction handle);
  Stream* stream_at(CUstream handle);
  Event* event_at(CUevent handle);

  /// Puts a piece of work, such as "the memset", at the end of a stream.
  void enqueue(Stream& stream, std::string_view name, std::vector<Visit> visits = {});
  /// The host waits. Returns the fault of an earlier kernel, once.
  CUresult wait_for(const Progress& progress);
  void release(const Allocation& allocation);
  /// Frees all that the program has made but its libraries, whose variables start afresh.
  void reset();
};

Driver driver_for(Device& device);

inline constexpr Dim3 kMaxGrid{2147483647, 65535, 65535};
inline constexpr Dim3 kMaxBlock{1024, 1024, 64};
/// What a block may use without the function attribute.
inline constexpr u32 kDefaultSharedBytes = 48 * 1024;

}  // namespace flatir::sim
