// It is built in many ways, so it is quick to compile. It prints the target that its code is for.

#include <cstdio>

__device__ __forceinline__ int mirrored(const int* tile) { return tile[63 - threadIdx.x]; }

__global__ void target(int* out) {
#ifdef __CUDA_ARCH__
  *out = __CUDA_ARCH__;
#endif
}

__global__ void reverse(int* out) {
  __shared__ int tile[64];
  tile[threadIdx.x] = threadIdx.x;    // reverse writes
  out[threadIdx.x] = mirrored(tile);  // reverse reads
}

int main(int argc, char**) {
  int* out = nullptr;
  int found = 0;
  cudaMalloc(&out, 64 * sizeof(int));
  argc > 1 ? reverse<<<1, 64>>>(out) : target<<<1, 1>>>(out);
  cudaMemcpy(&found, out, sizeof found, cudaMemcpyDeviceToHost);
  std::printf("%d\n", found);
}
