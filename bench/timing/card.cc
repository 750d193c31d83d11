#include "card.h"

#include <flatir/runtime/driver/calls.h>

#include "status.h"

namespace flatir::bench {

using runtime::call;

Result<Allocation> Allocation::make(const Driver& driver, std::size_t bytes) {
  CUdeviceptr address = 0;
  TRY(call<&Driver::mem_alloc>(driver, "allocate on the card", &address, bytes));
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

  CUevent start = nullptr;
  CUevent end = nullptr;
  TRY(FLATIR_CALL(cuda, cuEventCreate, &start, CU_EVENT_DEFAULT));
  TRY(FLATIR_CALL(cuda, cuEventCreate, &end, CU_EVENT_DEFAULT));
  card.time = [=](const std::function<Result<>()>& queue) -> Result<double> {
    float milliseconds = 0;
    TRY(FLATIR_CALL(cuda, cuEventRecord, start, nullptr));
    TRY(queue());
    TRY(FLATIR_CALL(cuda, cuEventRecord, end, nullptr));
    TRY(FLATIR_CALL(cuda, cuEventSynchronize, end));
    TRY(FLATIR_CALL(cuda, cuEventElapsedTime, &milliseconds, start, end));
    return milliseconds / 1000.0;
  };
  TRY(use_cublas_as_baseline(card));
  return card;
}

}  // namespace flatir::bench
