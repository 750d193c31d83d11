#pragma once

#include <flatir/engine/tests/running.h>
#include <flatir/support/driver.h>

#include <deque>
#include <map>

namespace flatir::testing {

/// A driver table that records its calls, and hands them to the simulator as late as CUDA allows.
///
/// Like a card, and unlike the simulator alone, it has streams that do not wait for each other,
/// refuses what a capture forbids, refuses code from a newer CUDA, and stays broken after a fault.
/// Any pointer is a stream, and work stays queued on it until something waits for it.
class RecordingDriver {
 public:
  struct Card {
    std::string arch = "sm_90a";
    int cuda_version = 99000;
    bool integrated = false;
  };

  using Work = std::function<void()>;

  /// Destroying it releases its user objects.
  struct Graph {
    std::vector<Work> nodes;
    std::vector<std::shared_ptr<void>> objects;
    bool invalidated = false;
  };

  RecordingDriver() : RecordingDriver(Card()) {}
  explicit RecordingDriver(const Card& card);
  RecordingDriver(const RecordingDriver&) = delete;
  RecordingDriver& operator=(const RecordingDriver&) = delete;
  ~RecordingDriver() = default;

  [[nodiscard]] const Driver& table() const { return table_; }

  /// The entries called since the last time, by their names in `Driver`. Those that only enter or
  /// leave the context, or ask about capture, are left out.
  std::vector<std::string> take_calls() { return std::exchange(calls_, {}); }
  /// The streams on which anything has been queued since the last time.
  std::vector<CUstream> take_streams() { return std::exchange(streams_used_, {}); }
  /// The size of each allocation that has not been freed, by its address.
  [[nodiscard]] const std::map<CUdeviceptr, std::size_t>& allocations() const {
    return allocations_;
  }

  // What a program does beside flatir. None of it is recorded.

  /// A copy of the array on the device. It shares the array's shape.
  DLTensor to_device(runtime::Array& array);
  /// Waits for every stream first.
  Numbers read(const DLTensor& tensor);
  void pin(runtime::Array& array);
  /// Does the first `count` pieces of work on the stream.
  void advance(CUstream stream, std::size_t count = SIZE_MAX);
  void begin_capture(CUstream stream);
  Graph end_capture();
  void launch(const Graph& graph, CUstream stream);

  /// The simulator runs no cubin, so it is given this in place of any.
  std::string ptx_for_cubins;
  /// Runs once, when the next wait for a stream has ended, as another thread might.
  Work after_wait;

 private:
  struct Queue {
    std::deque<Work> pending;
    std::size_t done = 0;
  };
  /// It is reached once its stream has done that much work.
  struct Mark {
    CUstream stream = nullptr;
    std::size_t position = 0;
  };
  enum class Rule : std::uint8_t { Always, Unrecorded, InContext, NotInCapture };

  /// An entry can capture nothing, so its name comes as the type of a lambda that gives it.
  template <auto Entry, Rule kRule, auto Handler = nullptr, class Name>
  void bind(Name name);
  template <auto Entry, class... Args>
  CUresult simulate(Args... args) {
    return (simulator_.driver().*Entry)(simulator_.driver().context, args...);
  }
  CUresult admit(const char* name, Rule rule);
  CUresult enqueue(CUstream stream, Work work);
  CUresult invalidate_capture();
  [[nodiscard]] bool captures(CUstream stream) const { return graph_ && stream == captured_; }
  void reach(Mark mark);
  void finish_all();

  CUresult driver_get_version(int* version) const;
  CUresult device_get(CUdevice* device, int ordinal);
  CUresult device_get_attribute(int* value, CUdevice_attribute attribute, CUdevice device);
  CUresult context_push(CUcontext context);
  CUresult context_pop(CUcontext* context);
  CUresult module_load_data(CUmodule* module, const void* image);
  CUresult module_unload(CUmodule module);
  CUresult mem_alloc(CUdeviceptr* address, std::size_t bytes);
  CUresult mem_free(CUdeviceptr address);
  CUresult copy_to_device(CUdeviceptr to, const void* from, std::size_t bytes);
  CUresult copy_to_host(void* to, CUdeviceptr from, std::size_t bytes);
  CUresult queue_copy_to_device(CUdeviceptr to, const void* from, std::size_t bytes,
                                CUstream stream);
  CUresult queue_copy_to_host(void* to, CUdeviceptr from, std::size_t bytes, CUstream stream);
  CUresult queue_set_words(CUdeviceptr to, unsigned word, std::size_t count, CUstream stream);
  CUresult launch_kernel(const CUlaunchConfig* config, CUfunction function, void** parameters,
                         void** extra);
  CUresult stream_synchronize(CUstream stream);
  CUresult event_record(CUevent event, CUstream stream);
  CUresult event_query(CUevent event);
  CUresult event_synchronize(CUevent event);
  CUresult stream_wait_event(CUstream stream, CUevent event, unsigned flags);
  CUresult stream_get_capture_info(CUstream stream, CUstreamCaptureStatus* status, cuuint64_t* id,
                                   CUgraph* graph, const CUgraphNode** dependencies,
                                   std::size_t* count);
  CUresult exchange_capture_mode(CUstreamCaptureMode* mode);
  CUresult user_object_create(CUuserObject* object, void* data, CUhostFn destroy,
                              unsigned references, unsigned flags);
  CUresult graph_retain_user_object(CUgraph graph, CUuserObject object, unsigned count,
                                    unsigned flags);

  int cuda_version_;
  sim::Simulator simulator_;
  Driver table_{};
  std::vector<std::string> calls_;
  std::vector<CUstream> streams_used_;
  std::map<CUdeviceptr, std::size_t> allocations_;
  int context_depth_ = 0;
  CUresult fault_ = CUDA_SUCCESS;

  std::map<CUstream, Queue> queues_;
  std::map<CUevent, Mark> marks_;

  std::optional<Graph> graph_;
  CUstream captured_ = nullptr;
  cuuint64_t captures_ = 0;
  CUstreamCaptureMode mode_ = CU_STREAM_CAPTURE_MODE_GLOBAL;
  /// Those that no graph has taken yet.
  std::map<CUuserObject, std::shared_ptr<void>> objects_;
};

/// A stream's handle.
inline CUstream stream_numbered(std::uintptr_t number) {
  return reinterpret_cast<CUstream>(number << 8);
}

/// The module compiled for the driver's card if need be, and loaded. Loading is not recorded.
runtime::Executable load_on(RecordingDriver& driver, const ir::Module& module,
                            engine::CompileOptions options = {}, int ordinal = 0);

inline ir::Value int32_of(int number) { return ir::Value::from_integer(ir::int32, number); }

/// `Executable::call` with its arguments in braces.
inline Result<std::vector<ir::Value>> call(const runtime::Executable& executable,
                                           std::string_view symbol,
                                           const std::vector<runtime::Argument>& arguments,
                                           CUstream stream = nullptr) {
  return executable.call(symbol, arguments, {.stream = stream});
}

}  // namespace flatir::testing
