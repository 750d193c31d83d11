#include <cuda_bf16.h>
#include <cuda_fp16.h>

// One block scales one row to a root mean square of 1.
template <class Element>
__global__ void rms_norm(const Element* in, Element* out, int n, float epsilon) {
  __shared__ float sums[BLOCK / 32];
  in += blockIdx.x * n;
  out += blockIdx.x * n;

  float sum = 0;
  for (int i = threadIdx.x; i < n; i += BLOCK) sum += float(in[i]) * float(in[i]);
  for (int lanes = 16; lanes > 0; lanes /= 2) sum += __shfl_xor_sync(~0u, sum, lanes);
  if (threadIdx.x % 32 == 0) sums[threadIdx.x / 32] = sum;
  __syncthreads();

  sum = 0;
  for (float part : sums) sum += part;
  const float scale = 1 / sqrtf(sum / n + epsilon);
  for (int i = threadIdx.x; i < n; i += BLOCK) out[i] = Element(float(in[i]) * scale);
}
