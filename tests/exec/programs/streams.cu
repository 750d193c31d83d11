// Each scenario has a race, unless the environment variable FIX is set. The numbers come out right
// either way, so only the checker can tell.

#include <numeric>
#include <vector>

#include "scenarios.h"

constexpr int kCount = 2048;
constexpr size_t kBytes = kCount * sizeof(int);
const bool kFixed = std::getenv("FIX") != nullptr;

__global__ void produce(int* out) {
  const int at = blockIdx.x * blockDim.x + threadIdx.x;
  out[at] = at;  // produce writes
}

__global__ void consume(int* out, const int* in) {
  const int at = blockIdx.x * blockDim.x + threadIdx.x;
  out[at] = 2 * in[at];  // consume reads
}

__global__ void count(int* total) { atomicAdd(total, 1); }

__global__ void mark(volatile int* out, int value) { out[threadIdx.x] = value; }

int* on_device() {
  int* memory = nullptr;
  OK(cudaMalloc(&memory, kBytes));
  return memory;
}

int* pinned() {
  int* memory = nullptr;
  OK(cudaMallocHost(&memory, kBytes));
  return memory;
}

cudaStream_t stream(unsigned flags = cudaStreamDefault) {
  cudaStream_t made = nullptr;
  OK(cudaStreamCreateWithFlags(&made, flags));
  return made;
}

cudaEvent_t record(cudaStream_t after) {
  cudaEvent_t event = nullptr;
  OK(cudaEventCreate(&event));
  OK(cudaEventRecord(event, after));
  return event;
}

void two_streams() {
  int *a = on_device(), *b = on_device();
  const cudaStream_t first = stream(), second = stream();
  produce<<<8, 256, 0, first>>>(a);
  if (kFixed) OK(cudaStreamWaitEvent(second, record(first)));
  consume<<<8, 256, 0, second>>>(b, a);
}

void event_too_early() {
  int *a = on_device(), *b = on_device();
  const cudaStream_t first = stream(), second = stream();
  const cudaEvent_t early = record(first);
  produce<<<8, 256, 0, first>>>(a);
  OK(cudaStreamWaitEvent(second, kFixed ? record(first) : early));
  consume<<<8, 256, 0, second>>>(b, a);
}

void wrong_stream_awaited() {
  int *a = on_device(), *b = on_device();
  const cudaStream_t first = stream(), second = stream();
  produce<<<8, 256, 0, first>>>(a);
  OK(cudaStreamSynchronize(kFixed ? first : second));
  consume<<<8, 256, 0, second>>>(b, a);
}

void destroyed_stream() {
  int *a = on_device(), *b = on_device();
  const cudaStream_t first = stream(kFixed ? cudaStreamDefault : cudaStreamNonBlocking);
  produce<<<8, 256, 0, first>>>(a);
  OK(cudaStreamDestroy(first));
  consume<<<8, 256>>>(b, a);
}

void copy_does_not_wait() {
  int* a = on_device();
  produce<<<8, 256, 0, stream(kFixed ? cudaStreamDefault : cudaStreamNonBlocking)>>>(a);
  std::vector<int> result(kCount);
  OK(cudaMemcpy(result.data(), a, kBytes, cudaMemcpyDeviceToHost));
  REQUIRE(result[77] == 77);
}

void memset_does_not_block() {
  int* a = on_device();
  OK(cudaMemset(a, 0, kBytes));
  count<<<1, 32, 0, stream(kFixed ? cudaStreamDefault : cudaStreamNonBlocking)>>>(a);
}

void halves_overlap() {
  int* a = on_device();
  produce<<<4, 256, 0, stream()>>>(a);
  produce<<<4, 256, 0, stream()>>>(a + (kFixed ? 1024 : 1023));
}

void atomics_and_a_copy() {
  int* total = on_device();
  OK(cudaMemset(total, 0, sizeof(int)));
  const cudaStream_t first = stream(), second = stream();
  count<<<1, 32, 0, first>>>(total);
  count<<<1, 32, 0, second>>>(total);
  int sum = 0;
  OK(cudaMemcpyAsync(&sum, total, sizeof sum, cudaMemcpyDeviceToHost, kFixed ? nullptr : second));
  REQUIRE(sum == 64);
}

void freed_too_early() {
  const cudaStream_t first = stream(), second = stream();
  int* a = nullptr;
  OK(cudaMallocAsync(&a, kBytes, first));
  produce<<<8, 256, 0, first>>>(a);
  OK(cudaFreeAsync(a, kFixed ? first : second));
}

void host_reads_pinned() {
  int *a = on_device(), *result = pinned();
  produce<<<8, 256>>>(a);
  OK(cudaMemcpyAsync(result, a, kBytes, cudaMemcpyDeviceToHost));
  if (kFixed) OK(cudaEventSynchronize(record(nullptr)));
  REQUIRE(result[1500] == 1500);
}

void host_refills_pinned() {
  int *a = on_device(), *staging = pinned();
  std::iota(staging, staging + kCount, 0);
  OK(cudaMemcpyAsync(a, staging, kBytes, cudaMemcpyHostToDevice));
  // Reading what a copy reads is no race.
  REQUIRE(*static_cast<volatile int*>(staging + 5) == 5);
  if (kFixed) OK(cudaStreamQuery(nullptr));
  staging[5] = 0;
  produce<<<8, 256>>>(a);
}

void host_reads_managed() {
  int* a = nullptr;
  OK(cudaMallocManaged(&a, kBytes));
  produce<<<1, 32>>>(a);
  // The kernel leaves this page alone.
  a[1500] = 1;
  if (kFixed) OK(cudaDeviceSynchronize());
  REQUIRE(a[31] == 31);
}

// The function may read what lies before it in its stream, but the host has not waited.
void behind_host_function() {
  int *a = pinned(), *b = on_device();
  const cudaStream_t first = stream(), second = stream();
  produce<<<8, 256, 0, first>>>(a);
  OK(cudaLaunchHostFunc(first, [](void* a) { REQUIRE(static_cast<int*>(a)[9] == 9); }, a));
  if (kFixed) OK(cudaStreamSynchronize(first));
  consume<<<8, 256, 0, second>>>(b, a);
  REQUIRE(a[9] == 9);
}

void volatile_stores() {
  int* a = on_device();
  const cudaStream_t first = stream();
  mark<<<1, 32, 0, first>>>(a, 1);
  mark<<<1, 32, 0, kFixed ? first : stream()>>>(a, 2);
}

// For a build with `--default-stream per-thread`, where the null stream waits for no other.
void own_default_stream() {
  int *a = on_device(), *b = on_device();
  produce<<<8, 256, 0, stream()>>>(a);
  consume<<<8, 256, 0, kFixed ? cudaStreamLegacy : nullptr>>>(b, a);
}

int main(int argc, char** argv) {
  return run_scenario(
      argc, argv,
      {SCENARIO(two_streams), SCENARIO(event_too_early), SCENARIO(wrong_stream_awaited),
       SCENARIO(destroyed_stream), SCENARIO(copy_does_not_wait), SCENARIO(memset_does_not_block),
       SCENARIO(halves_overlap), SCENARIO(atomics_and_a_copy), SCENARIO(freed_too_early),
       SCENARIO(host_reads_pinned), SCENARIO(host_refills_pinned), SCENARIO(host_reads_managed),
       SCENARIO(behind_host_function), SCENARIO(volatile_stores), SCENARIO(own_default_stream)});
}
