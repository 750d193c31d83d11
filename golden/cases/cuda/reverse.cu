__global__ void reverse(const int* in, int* out) {
  __shared__ int staged[4];
  staged[threadIdx.x] = in[threadIdx.x];
  if (WAITS) __syncthreads();
  out[threadIdx.x] = staged[3 - threadIdx.x];
}
