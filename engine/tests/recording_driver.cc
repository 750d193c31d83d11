#include <flatir/engine/tests/recording_driver.h>
#include <flatir/sim/driver/device.h>

#include <regex>

namespace flatir::testing {
namespace {

sim::DeviceModel model_of(const RecordingDriver::Card& card) {
  sim::DeviceModel model = sim::model_for(card.arch).value();
  model.name = "Recorded";
  model.integrated = card.integrated;
  return model;
}

/// As cuDriverGetVersion would give it.
int cuda_version_of(const std::string& ptx) {
  std::smatch found;
  if (!std::regex_search(ptx, found, std::regex(R"(release (\d+)\.(\d+))"))) return 0;
  return (std::stoi(found[1]) * 1000) + (std::stoi(found[2]) * 10);
}

}  // namespace

template <auto Entry, RecordingDriver::Rule kRule, auto Handler, class Name>
void RecordingDriver::bind(Name /*name*/) {
  table_.*Entry = [](void* erased, auto... args) -> CUresult {
    RecordingDriver& self = *static_cast<RecordingDriver*>(erased);
    if (const CUresult refused = self.admit(Name()(), kRule)) return refused;
    if constexpr (std::is_null_pointer_v<decltype(Handler)>) {
      return self.simulate<Entry>(args...);
    } else {
      return (self.*Handler)(args...);
    }
  };
}

RecordingDriver::RecordingDriver(const Card& card)
    : cuda_version_(card.cuda_version), simulator_(model_of(card)) {
  CUcontext context = nullptr;
  simulate<&Driver::init>(0U);
  simulate<&Driver::primary_context_retain>(&context, 0);
  simulate<&Driver::context_push>(context);

  table_.context = this;
#define FORWARD(entry, rule) bind<&Driver::entry, Rule::rule>([] { return #entry; })
#define HANDLE(entry, rule) \
  bind<&Driver::entry, Rule::rule, &RecordingDriver::entry>([] { return #entry; })
  FORWARD(init, Always);
  FORWARD(get_error_name, Unrecorded);
  FORWARD(get_error_string, Unrecorded);
  HANDLE(driver_get_version, Always);
  HANDLE(device_get, Always);
  FORWARD(device_get_name, Always);
  HANDLE(device_get_attribute, Always);
  FORWARD(primary_context_retain, Always);
  FORWARD(primary_context_release, Always);
  HANDLE(context_push, Unrecorded);
  HANDLE(context_pop, Unrecorded);
  HANDLE(module_load_data, NotInCapture);
  HANDLE(module_unload, NotInCapture);
  FORWARD(module_get_function, InContext);
  FORWARD(function_set_attribute, InContext);
  HANDLE(mem_alloc, NotInCapture);
  HANDLE(mem_free, NotInCapture);
  HANDLE(copy_to_device, NotInCapture);
  HANDLE(copy_to_host, NotInCapture);
  FORWARD(host_register, NotInCapture);
  FORWARD(host_unregister, NotInCapture);
  FORWARD(host_get_device_pointer, InContext);
  FORWARD(tensor_map_encode_tiled, InContext);
  HANDLE(launch_kernel, InContext);
  HANDLE(stream_synchronize, NotInCapture);
  HANDLE(queue_copy_to_device, InContext);
  HANDLE(queue_copy_to_host, InContext);
  HANDLE(queue_set_words, InContext);
  FORWARD(event_create, InContext);
  FORWARD(event_destroy, InContext);
  HANDLE(event_record, InContext);
  HANDLE(event_query, NotInCapture);
  HANDLE(event_synchronize, NotInCapture);
  HANDLE(stream_wait_event, InContext);
  HANDLE(stream_get_capture_info, Unrecorded);
  HANDLE(exchange_capture_mode, Unrecorded);
  HANDLE(user_object_create, InContext);
  HANDLE(graph_retain_user_object, InContext);
#undef FORWARD
#undef HANDLE
}

CUresult RecordingDriver::admit(const char* name, Rule rule) {
  if (rule != Rule::Unrecorded) calls_.emplace_back(name);
  if (rule == Rule::Always || rule == Rule::Unrecorded) return CUDA_SUCCESS;
  if (context_depth_ == 0) return CUDA_ERROR_INVALID_CONTEXT;
  if (rule == Rule::NotInCapture && graph_ && mode_ != CU_STREAM_CAPTURE_MODE_RELAXED)
    return invalidate_capture();
  return fault_;
}

CUresult RecordingDriver::invalidate_capture() {
  graph_.value().invalidated = true;
  return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
}

CUresult RecordingDriver::enqueue(CUstream stream, Work work) {
  if (std::ranges::count(streams_used_, stream) == 0) streams_used_.push_back(stream);
  if (captures(stream)) {
    graph_.value().nodes.push_back(std::move(work));
  } else {
    queues_[stream].pending.push_back(std::move(work));
  }
  return CUDA_SUCCESS;
}

void RecordingDriver::advance(CUstream stream, std::size_t count) {
  for (Queue& queue = queues_[stream]; count != 0 && !queue.pending.empty(); --count) {
    const Work work = std::move(queue.pending.front());
    queue.pending.pop_front();
    if (fault_ == CUDA_SUCCESS) work();
    if (fault_ == CUDA_SUCCESS) fault_ = simulate<&Driver::stream_synchronize>(nullptr);
    ++queue.done;
  }
}

void RecordingDriver::reach(Mark mark) {
  const std::size_t done = queues_[mark.stream].done;
  if (done < mark.position) advance(mark.stream, mark.position - done);
}

void RecordingDriver::finish_all() {
  for (const auto& [stream, queue] : queues_) advance(stream);
}

DLTensor RecordingDriver::to_device(runtime::Array& array) {
  CUdeviceptr address = 0;
  simulate<&Driver::mem_alloc>(&address, array.bytes().size());
  simulate<&Driver::copy_to_device>(address, array.bytes().data(), array.bytes().size());
  DLTensor tensor = array.view();
  tensor.data = reinterpret_cast<void*>(address);
  tensor.device = {kDLCUDA, 0};
  return tensor;
}

Numbers RecordingDriver::read(const DLTensor& tensor) {
  finish_all();
  EXPECT_EQ(fault_, CUDA_SUCCESS);
  runtime::Array array = must(runtime::Array::zeros(runtime::from_dlpack(tensor.dtype),
                                                    {tensor.shape, tensor.shape + tensor.ndim}));
  simulate<&Driver::copy_to_host>(array.bytes().data(),
                                  reinterpret_cast<CUdeviceptr>(tensor.data) + tensor.byte_offset,
                                  array.bytes().size());
  return array.to_doubles();
}

void RecordingDriver::pin(runtime::Array& array) {
  simulate<&Driver::host_register>(array.bytes().data(), array.bytes().size(), 0U);
}

void RecordingDriver::begin_capture(CUstream stream) {
  graph_ = Graph();
  captured_ = stream;
  ++captures_;
}

RecordingDriver::Graph RecordingDriver::end_capture() {
  Graph graph = std::exchange(graph_, std::nullopt).value();
  EXPECT_FALSE(graph.invalidated) << "a call was made that the capture forbids";
  return graph;
}

void RecordingDriver::launch(const Graph& graph, CUstream stream) {
  for (const Work& node : graph.nodes) queues_[stream].pending.push_back(node);
}

CUresult RecordingDriver::driver_get_version(int* version) const {
  *version = cuda_version_;
  return CUDA_SUCCESS;
}

/// Every ordinal is the one simulated card.
CUresult RecordingDriver::device_get(CUdevice* device, int /*ordinal*/) {
  return simulate<&Driver::device_get>(device, 0);
}

CUresult RecordingDriver::device_get_attribute(int* value, CUdevice_attribute attribute,
                                               CUdevice device) {
  *value = 1;
  if (attribute == CU_DEVICE_ATTRIBUTE_MANAGED_MEMORY) return CUDA_SUCCESS;
  return simulate<&Driver::device_get_attribute>(value, attribute, device);
}

CUresult RecordingDriver::context_push(CUcontext context) {
  ++context_depth_;
  return simulate<&Driver::context_push>(context);
}

CUresult RecordingDriver::context_pop(CUcontext* context) {
  --context_depth_;
  return simulate<&Driver::context_pop>(context);
}

CUresult RecordingDriver::module_load_data(CUmodule* module, const void* image) {
  const std::string given = static_cast<const char*>(image);
  const bool cubin = given.starts_with("\177ELF");
  const std::string& ptx = cubin ? ptx_for_cubins : given;
  const int version = cuda_version_of(ptx);
  if (cubin && version / 1000 > cuda_version_ / 1000) return CUDA_ERROR_INVALID_IMAGE;
  if (!cubin && version > cuda_version_) return CUDA_ERROR_UNSUPPORTED_PTX_VERSION;
  // Unlike PTX, a cubin runs only on the major version that it was assembled for.
  int major = 0;
  simulate<&Driver::device_get_attribute>(&major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 0);
  if (cubin && !std::regex_search(ptx, std::regex(fmt::format(R"(\.target sm_{}\d\D)", major))))
    return CUDA_ERROR_NO_BINARY_FOR_GPU;
  return simulate<&Driver::module_load_data>(module, ptx.c_str());
}

CUresult RecordingDriver::module_unload(CUmodule module) {
  finish_all();
  return simulate<&Driver::module_unload>(module);
}

CUresult RecordingDriver::mem_alloc(CUdeviceptr* address, std::size_t bytes) {
  const CUresult status = simulate<&Driver::mem_alloc>(address, bytes);
  if (status == CUDA_SUCCESS) allocations_[*address] = bytes;
  return status;
}

/// cuMemFree does not promise to wait for work that uses the memory.
CUresult RecordingDriver::mem_free(CUdeviceptr address) {
  allocations_.erase(address);
  return simulate<&Driver::mem_free>(address);
}

/// From pageable memory, the copy may not have arrived when this returns.
CUresult RecordingDriver::copy_to_device(CUdeviceptr to, const void* from, std::size_t bytes) {
  const std::string staged(static_cast<const char*>(from), bytes);
  return enqueue(nullptr,
                 [=, this] { simulate<&Driver::copy_to_device>(to, staged.data(), bytes); });
}

CUresult RecordingDriver::copy_to_host(void* to, CUdeviceptr from, std::size_t bytes) {
  queue_copy_to_host(to, from, bytes, nullptr);
  return stream_synchronize(nullptr);
}

CUresult RecordingDriver::queue_copy_to_device(CUdeviceptr to, const void* from, std::size_t bytes,
                                               CUstream stream) {
  return enqueue(stream,
                 [=, this] { fault_ = simulate<&Driver::copy_to_device>(to, from, bytes); });
}

CUresult RecordingDriver::queue_copy_to_host(void* to, CUdeviceptr from, std::size_t bytes,
                                             CUstream stream) {
  return enqueue(stream, [=, this] { fault_ = simulate<&Driver::copy_to_host>(to, from, bytes); });
}

CUresult RecordingDriver::queue_set_words(CUdeviceptr to, unsigned word, std::size_t count,
                                          CUstream stream) {
  return enqueue(
      stream, [=, this] { fault_ = simulate<&Driver::queue_set_words>(to, word, count, nullptr); });
}

CUresult RecordingDriver::launch_kernel(const CUlaunchConfig* config, CUfunction function,
                                        void** parameters, void** extra) {
  // Only the simulator knows how many parameters there are, and their sizes.
  auto& device = *static_cast<sim::Device*>(simulator_.driver().context);
  std::vector<std::string> values;
  for (const auto& parameter : device.function_at(function)->kernel.parameters)
    values.emplace_back(static_cast<const char*>(parameters[values.size()]), parameter.bytes);
  std::vector attributes(config->attrs, config->attrs + config->numAttrs);
  return enqueue(config->hStream, [=, this, copy = *config]() mutable {
    std::vector<void*> pointers(values.size());
    std::ranges::transform(values, pointers.begin(), [](std::string& it) { return it.data(); });
    copy.attrs = attributes.data();
    fault_ = simulate<&Driver::launch_kernel>(&copy, function, pointers.data(), extra);
  });
}

CUresult RecordingDriver::stream_synchronize(CUstream stream) {
  if (captures(stream)) return invalidate_capture();
  advance(stream);
  if (after_wait) std::exchange(after_wait, nullptr)();
  return fault_;
}

CUresult RecordingDriver::event_record(CUevent event, CUstream stream) {
  // An event that is recorded in a graph cannot be queried, which flatir would go on to do.
  if (captures(stream)) return invalidate_capture();
  const Queue& queue = queues_[stream];
  marks_[event] = {stream, queue.done + queue.pending.size()};
  return simulate<&Driver::event_record>(event, stream);
}

CUresult RecordingDriver::event_query(CUevent event) {
  const Mark mark = marks_[event];
  if (queues_[mark.stream].done < mark.position) return CUDA_ERROR_NOT_READY;
  return simulate<&Driver::event_query>(event);
}

CUresult RecordingDriver::event_synchronize(CUevent event) {
  reach(marks_[event]);
  return simulate<&Driver::event_synchronize>(event);
}

CUresult RecordingDriver::stream_wait_event(CUstream stream, CUevent event, unsigned flags) {
  // A graph cannot depend on work outside it.
  if (captures(stream)) return invalidate_capture();
  enqueue(stream, [this, mark = marks_[event]] { reach(mark); });
  return simulate<&Driver::stream_wait_event>(stream, event, flags);
}

CUresult RecordingDriver::stream_get_capture_info(CUstream stream, CUstreamCaptureStatus* status,
                                                  cuuint64_t* id, CUgraph* graph,
                                                  const CUgraphNode** /*dependencies*/,
                                                  std::size_t* /*count*/) {
  *status = CU_STREAM_CAPTURE_STATUS_NONE;
  if (!captures(stream)) return CUDA_SUCCESS;
  Graph& open = graph_.value();
  *status =
      open.invalidated ? CU_STREAM_CAPTURE_STATUS_INVALIDATED : CU_STREAM_CAPTURE_STATUS_ACTIVE;
  *id = captures_;
  *graph = reinterpret_cast<CUgraph>(&open);
  return CUDA_SUCCESS;
}

CUresult RecordingDriver::exchange_capture_mode(CUstreamCaptureMode* mode) {
  std::swap(*mode, mode_);
  return CUDA_SUCCESS;
}

CUresult RecordingDriver::user_object_create(CUuserObject* object, void* data, CUhostFn destroy,
                                             unsigned references, unsigned flags) {
  if (references != 1 || flags != CU_USER_OBJECT_NO_DESTRUCTOR_SYNC)
    return CUDA_ERROR_INVALID_VALUE;
  *object = static_cast<CUuserObject>(data);
  objects_[*object] = {data, destroy};
  return CUDA_SUCCESS;
}

CUresult RecordingDriver::graph_retain_user_object(CUgraph graph, CUuserObject object,
                                                   unsigned /*count*/, unsigned flags) {
  reinterpret_cast<Graph*>(graph)->objects.push_back(objects_.at(object));
  if (flags == CU_GRAPH_USER_OBJECT_MOVE) objects_.erase(object);
  return CUDA_SUCCESS;
}

runtime::Executable load_on(RecordingDriver& driver, const ir::Module& module,
                            engine::CompileOptions options, int ordinal) {
  options.assemble = false;
  const ir::Module compiled = must(engine::compile(module, options));
  runtime::Executable executable = must(runtime::Executable::load(
      compiled, must(runtime::Device::open(driver.table(), ordinal)),
      must(engine::image_of(compiled, ir::Image::Kind::Ptx)), *options.operators));
  driver.take_calls();
  return executable;
}

}  // namespace flatir::testing
