#include "card.h"

#include <flatir/runtime/driver/calls.h>

#include <algorithm>

#include "status.h"

namespace flatir::bench {

using runtime::call;

namespace {

Result<Queue> record_graph(const DynamicLibrary& cuda, CUstream stream, const Queue& queue) {
  TRY(FLATIR_CALL(cuda, cuStreamBeginCapture, stream, CU_STREAM_CAPTURE_MODE_RELAXED));
  Result<> queued = queue();
  // The capture must end even if its work has failed, or the stream could not be used again.
  CUgraph graph = nullptr;
  Result<> ended = FLATIR_CALL(cuda, cuStreamEndCapture, stream, &graph);
  const std::shared_ptr<CUgraph_st> captured(graph, TRY(FLATIR_FIND(cuda, cuGraphDestroy)));
  TRY(std::move(queued));
  TRY(std::move(ended));
  CUgraphExec handle = nullptr;
  TRY(FLATIR_CALL(cuda, cuGraphInstantiateWithFlags, &handle, graph, 0ULL));
  const std::shared_ptr<CUgraphExec_st> ready(handle, TRY(FLATIR_FIND(cuda, cuGraphExecDestroy)));
  auto* const launch = TRY(FLATIR_FIND(cuda, cuGraphLaunch));
  return Queue([=] { return check_status(launch(ready.get(), stream), "cuGraphLaunch"); });
}

/// The best of a few copies that are far larger than the cache.
Result<double> measure_copy_rate(const DynamicLibrary& cuda, const Card& card) {
  constexpr std::size_t kBytes = std::size_t{1} << 29;
  constexpr int kCopies = 8;
  const Allocation from = TRY(Allocation::make(*card.driver, kBytes));
  const Allocation to = TRY(Allocation::make(*card.driver, kBytes));
  const Queue copy = [&] {
    return FLATIR_CALL(cuda, cuMemcpyDtoDAsync, to.address, from.address, kBytes, card.stream);
  };
  double rate = 0;
  for (int i = 0; i < kCopies; ++i) rate = std::max(rate, 2.0 * kBytes / TRY(card.time(copy)));
  return rate;
}

}  // namespace

Result<Allocation> Allocation::make(const Driver& driver, std::size_t bytes) {
  CUdeviceptr address = 0;
  TRY(call<&Driver::mem_alloc>(driver, "allocate on the card", &address,
                               std::max<std::size_t>(bytes, 1)));
  return Allocation{
      address, {nullptr, [&driver, address](void*) { driver.mem_free(driver.context, address); }}};
}

Result<Card> open_card() {
  const Driver& driver = *TRY(runtime::cuda_driver());
  runtime::Device gpu = TRY(runtime::Device::open(driver));
  Card card{&driver, std::move(gpu)};
  CUdevice device = 0;
  CUcontext context = nullptr;
  TRY(call<&Driver::device_get>(driver, "find a GPU", &device, 0));
  TRY(call<&Driver::primary_context_retain>(driver, "open the GPU", &context, device));
  TRY(call<&Driver::context_push>(driver, "open the GPU", context));
  const auto attribute = [&](CUdevice_attribute which) -> Result<int> {
    int value = 0;
    TRY(call<&Driver::device_get_attribute>(driver, "query the GPU", &value, which, device));
    return value;
  };
  card.l2_bytes = TRY(attribute(CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE));
  const runtime::DeviceInfo& info = card.device.info();
  const std::optional<ir::Arch> arch = info.own_arch();
  card.takes_cubins = arch && info.runs_cubin(*arch);

  const DynamicLibrary cuda = TRY(DynamicLibrary::open("libcuda.so.1"));
  int version = 0;
  TRY(FLATIR_CALL(cuda, cuDriverGetVersion, &version));
  const int clock_khz = TRY(attribute(CU_DEVICE_ATTRIBUTE_CLOCK_RATE));
  card.facts = {{"card", info.name},
                {"multiprocessors", std::to_string(info.sm_count)},
                {"peak_clock_mhz", std::to_string(clock_khz / 1000)},
                {"l2_bytes", std::to_string(card.l2_bytes)},
                {"cuda_driver", std::to_string(version)}};

  // The default stream cannot be captured. This one still waits for the copies that go there.
  CUstream stream = nullptr;
  TRY(FLATIR_CALL(cuda, cuStreamCreate, &stream, CU_STREAM_DEFAULT));
  card.stream = stream;
  CUevent start = nullptr;
  CUevent end = nullptr;
  TRY(FLATIR_CALL(cuda, cuEventCreate, &start, CU_EVENT_DEFAULT));
  TRY(FLATIR_CALL(cuda, cuEventCreate, &end, CU_EVENT_DEFAULT));
  card.time = [=](const Queue& queue) -> Result<double> {
    float milliseconds = 0;
    TRY(FLATIR_CALL(cuda, cuEventRecord, start, stream));
    TRY(queue());
    TRY(FLATIR_CALL(cuda, cuEventRecord, end, stream));
    TRY(FLATIR_CALL(cuda, cuEventSynchronize, end));
    TRY(FLATIR_CALL(cuda, cuEventElapsedTime, &milliseconds, start, end));
    return milliseconds / 1000.0;
  };
  card.record = [=](const Queue& queue) { return record_graph(cuda, stream, queue); };
  card.copy_rate = TRY(measure_copy_rate(cuda, card));
  card.facts["copy_bytes_per_second"] = fmt::format("{:.4g}", card.copy_rate);
  if (const Result<> loaded = use_cublas_as_baseline(card); !loaded)
    card.baselines = [why = loaded.error()](const Product&) { return why; };
  return card;
}

}  // namespace flatir::bench
