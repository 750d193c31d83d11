// What a program may ask of the CUDA runtime, and some things that it may not.

#include <cooperative_groups.h>
#include <cuda.h>

#include <cassert>
#include <cmath>
#include <numeric>
#include <thread>
#include <vector>

#include "scenarios.h"

__constant__ int weights[4];
__device__ int calls = 5;
__managed__ int shared_with_host = 7;

template <class T>
T* upload(const std::vector<T>& values) {
  T* memory = nullptr;
  OK(cudaMalloc(&memory, values.size() * sizeof(T)));
  OK(cudaMemcpy(memory, values.data(), values.size() * sizeof(T), cudaMemcpyHostToDevice));
  return memory;
}

template <class T>
T element(const T* address) {
  T value{};
  OK(cudaMemcpy(&value, address, sizeof value, cudaMemcpyDefault));
  return value;
}

int* counting(int count) {
  std::vector<int> values(count);
  std::iota(values.begin(), values.end(), 0);
  return upload(values);
}

template <class T>
__global__ void scale(T* values, T factor) {
  values[blockIdx.x * blockDim.x + threadIdx.x] *= factor;  // scale writes
}

__global__ void leap(int* indices) { indices[indices[0]] = 1000; }

__global__ void sum_up(int* total, int* terms, bool clears) {
  terms[threadIdx.x] = -1;
  if (clears && threadIdx.x == 0) *total = -1;
  __syncthreads();
  atomicAdd(total, terms[threadIdx.x ^ 1]);  // sum_up adds
}

__global__ void weigh(int* values) {
  values[threadIdx.x] *= weights[threadIdx.x % 4];
  if (threadIdx.x == 0) shared_with_host += ++calls;
}

void symbols() {
  int* values = counting(32);
  const int given[4] = {1, 10, 100, 1000};
  OK(cudaMemcpyToSymbol(weights, given, sizeof given));
  shared_with_host += 100;
  weigh<<<1, 32>>>(values);
  REQUIRE(element(values + 7) == 7000);
  int count = 0;
  OK(cudaMemcpyFromSymbol(&count, calls, sizeof count));
  REQUIRE(count == 6 && shared_with_host == 113);
}

void host_memory() {
  int* pinned = nullptr;
  OK(cudaHostAlloc(&pinned, 32 * sizeof(int), cudaHostAllocMapped));
  std::vector<int> own(32, 3);
  OK(cudaHostRegister(own.data(), 32 * sizeof(int), cudaHostRegisterDefault));
  std::fill_n(pinned, 32, 2);
  scale<<<1, 32>>>(pinned, 5);
  scale<<<1, 32>>>(own.data(), 5);
  OK(cudaDeviceSynchronize());
  REQUIRE(pinned[31] == 10 && own[31] == 15);

  const auto type_of = [](const void* address) {
    cudaPointerAttributes attributes;
    OK(cudaPointerGetAttributes(&attributes, address));
    return attributes.type;
  };
  REQUIRE(type_of(pinned + 3) == cudaMemoryTypeHost);
  REQUIRE(type_of(counting(1)) == cudaMemoryTypeDevice);
  REQUIRE(type_of(&shared_with_host) == cudaMemoryTypeManaged);
  REQUIRE(type_of(&own) == cudaMemoryTypeUnregistered);
  OK(cudaHostUnregister(own.data()));
  OK(cudaFreeHost(pinned));
}

void pitched_copies() {
  char* rows = nullptr;
  size_t pitch = 0;
  OK(cudaMallocPitch(&rows, &pitch, 3, 2));
  OK(cudaMemcpy2D(rows, pitch, "abcdef", 3, 3, 2, cudaMemcpyHostToDevice));
  OK(cudaMemset2D(rows + 1, pitch, '-', 1, 2));
  scale<<<1, 1>>>(rows + pitch, char{1});
  char text[7] = {};
  OK(cudaMemcpy2D(text, 3, rows, pitch, 3, 2, cudaMemcpyDeviceToHost));
  REQUIRE(std::strcmp(text, "a-cd-f") == 0);
}

void threads() {
  std::vector<std::thread> workers;
  for (int factor = 2; factor < 10; ++factor) {
    workers.emplace_back([factor] {
      int* values = counting(256);
      scale<<<2, 128, 0, cudaStreamPerThread>>>(values, factor);
      REQUIRE(element(values + 200) == 200 * factor);
      OK(cudaFree(values));
    });
  }
  for (std::thread& worker : workers) worker.join();
}

void after_a_reset() {
  for (int round = 0; round < 2; ++round) {
    int* values = counting(32);
    weigh<<<1, 32>>>(values);
    int count = 0;
    OK(cudaMemcpyFromSymbol(&count, calls, sizeof count));
    REQUIRE(count == 6);
    OK(cudaDeviceReset());
  }
}

__global__ void rotate(int* values) {
  const cooperative_groups::grid_group grid = cooperative_groups::this_grid();
  const int next = values[(grid.thread_rank() + 32) % grid.size()];
  grid.sync();
  values[grid.thread_rank()] = next;
}

void cooperative() {
  int* values = counting(20 * 32);
  void* arguments[] = {&values};
  for (int round = 0; round < 2; ++round)
    OK(cudaLaunchCooperativeKernel(rotate, 20, 32, arguments));
  REQUIRE(element(values) == 64 && element(values + 19 * 32) == 32);
}

void cooperative_too_large() {
  int* values = nullptr;
  void* arguments[] = {&values};
  REQUIRE(cudaLaunchCooperativeKernel(rotate, 100000, 32, arguments) ==
          cudaErrorCooperativeLaunchTooLarge);
}

__global__ void greet() { printf("block %d of %s\n", blockIdx.x, "three"); }

void printing() {
  greet<<<3, 1>>>();
  std::puts("queued");
  OK(cudaDeviceSynchronize());
}

__global__ void insist(int limit) { assert(threadIdx.x < limit); }

void assertion() {
  insist<<<1, 32>>>(31);
  REQUIRE(cudaDeviceSynchronize() == cudaErrorAssert);
}

void timing() {
  cudaEvent_t start, end;
  for (cudaEvent_t* event : {&start, &end}) {
    OK(cudaEventCreate(event));
    OK(cudaEventRecord(*event));
  }
  float milliseconds = 0;
  OK(cudaEventElapsedTime(&milliseconds, start, end));
  REQUIRE(std::isinf(milliseconds));
}

void card() {
  cudaDeviceProp properties;
  OK(cudaGetDeviceProperties(&properties, 0));
  int blocks = 0;
  OK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, greet, 512, 0));
  std::printf("%s %d.%d, %d blocks\n", properties.name, properties.major, properties.minor, blocks);
}

__global__ void reverse(int* values) {
  __shared__ int tile[64];
  tile[threadIdx.x] = values[threadIdx.x];       // reverse writes
  values[threadIdx.x] = tile[63 - threadIdx.x];  // reverse reads
}

void race_in_kernel() {
  for (int repeat = 0; repeat < 3; ++repeat) reverse<<<1, 64>>>(counting(64));
}

// None of these looks at the error that it gets.

void past_the_end() { scale<<<1, 33>>>(counting(32), 2); }

void use_after_free() {
  int* freed = counting(32);
  OK(cudaFree(freed));
  counting(32);
  scale<<<1, 32>>>(freed, 2);
}

void pageable_pointer() { scale<<<1, 32>>>(std::vector<int>(32).data(), 2); }

void block_too_large() { scale<<<1, 2048>>>(counting(2048), 2); }

void copy_too_long() {
  cudaMemcpy(counting(4), std::vector<int>(5).data(), 5 * sizeof(int), cudaMemcpyHostToDevice);
}

void copy_the_wrong_way() {
  cudaMemcpy(std::vector<int>(4).data(), counting(4), 4 * sizeof(int), cudaMemcpyHostToDevice);
}

void textures() {
  cudaTextureObject_t texture = 0;
  cudaCreateTextureObject(&texture, nullptr, nullptr, nullptr);
}

void graphs() { cudaStreamBeginCapture(cudaStreamPerThread, cudaStreamCaptureModeGlobal); }

// For a recording: addresses with an offset, in a struct and in a table on the device, and a
// tensor map.

struct Gather {
  int count;
  const int* const* rows;
  int* out;
};

__global__ void gather(Gather from, float bias) {
  for (int row = 0; row < from.count; ++row)
    from.out[threadIdx.x] += from.rows[row][threadIdx.x] + static_cast<int>(bias);
}

__global__ void store_tile(const __grid_constant__ CUtensorMap map) {
#if __CUDA_ARCH__ >= 900
  __shared__ alignas(128) int tile[32];
  for (int at = 0; at < 32; ++at) tile[at] = -at;
  asm volatile("fence.proxy.async;" ::: "memory");
  asm volatile("cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%0, {8, 1}], [%1];"
               :
               : "l"(&map), "r"(static_cast<unsigned>(__cvta_generic_to_shared(tile)))
               : "memory");
  asm volatile("cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;" ::: "memory");
#endif
}

void many_arguments() {
  int *first = counting(64), *second = counting(32), *out = counting(48);
  gather<<<1, 32>>>({2, upload<const int*>({first + 32, second}), out + 16}, 1.5F);
  REQUIRE(element(out + 16) == 16 + 33 + 1);

  void* encode = nullptr;
  OK(cudaGetDriverEntryPointByVersion("cuTensorMapEncodeTiled", &encode, 12000, cudaEnableDefault));
  CUtensorMap map;
  int* matrix = counting(4 + 8 * 16);
  const cuuint64_t extents[] = {16, 8}, strides[] = {64};
  const cuuint32_t box[] = {8, 4}, steps[] = {1, 1};
  OK(reinterpret_cast<decltype(&cuTensorMapEncodeTiled)>(encode)(
      &map, CU_TENSOR_MAP_DATA_TYPE_INT32, 2, matrix + 4, extents, strides, box, steps,
      CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_NONE, CU_TENSOR_MAP_L2_PROMOTION_NONE,
      CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE));
  store_tile<<<1, 1>>>(map);
  REQUIRE(element(matrix + 4 + 2 * 16 + 9) == -9);
  symbols();
  cooperative();
}

void many_launches() {
  int* values = counting(32);
  for (int factor = 2; factor < 22; ++factor) scale<<<1, 32>>>(values, 2 * factor + 1);
}

// The same launch twice, and only the second is given an index out of range.
void bad_data_later() {
  int* indices = counting(32);
  leap<<<1, 1>>>(indices);
  leap<<<1, 1>>>(indices);
}

// All ones is what fresh memory holds, but here it is written, by a memset and by the kernel
// itself.
void written_ones() {
  int* values = nullptr;
  OK(cudaMalloc(&values, 96 * sizeof(int)));
  OK(cudaMemset(values, 0xFF, 32 * sizeof(int)));
  scale<<<1, 32>>>(values, 1);
  sum_up<<<1, 32>>>(values + 64, values + 32, true);
  scale<<<1, 32>>>(values + 32, 1);
}

void unwritten_input() {
  int* values = nullptr;
  OK(cudaMallocAsync(&values, 32 * sizeof(int), nullptr));
  OK(cudaMemset(values, 0, 31 * sizeof(int)));
  scale<<<1, 32>>>(values, 1);
}

void unwritten_total() {
  int* values = nullptr;
  OK(cudaMalloc(&values, 33 * sizeof(int)));
  sum_up<<<1, 32>>>(values + 32, values, false);
}

void large_launch() { scale<<<1, 32>>>(counting(1 << 19), 2); }

int main(int argc, char** argv) {
  return run_scenario(argc, argv,
                      {SCENARIO(symbols),
                       SCENARIO(host_memory),
                       SCENARIO(pitched_copies),
                       SCENARIO(threads),
                       SCENARIO(after_a_reset),
                       SCENARIO(cooperative),
                       SCENARIO(cooperative_too_large),
                       SCENARIO(printing),
                       SCENARIO(assertion),
                       SCENARIO(timing),
                       SCENARIO(card),
                       SCENARIO(race_in_kernel),
                       SCENARIO(past_the_end),
                       SCENARIO(use_after_free),
                       SCENARIO(pageable_pointer),
                       SCENARIO(block_too_large),
                       SCENARIO(copy_too_long),
                       SCENARIO(copy_the_wrong_way),
                       SCENARIO(textures),
                       SCENARIO(graphs),
                       SCENARIO(many_arguments),
                       SCENARIO(many_launches),
                       SCENARIO(bad_data_later),
                       SCENARIO(large_launch),
                       SCENARIO(written_ones),
                       SCENARIO(unwritten_input),
                       SCENARIO(unwritten_total)});
}
