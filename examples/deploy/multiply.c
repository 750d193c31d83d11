// Multiplies two matrices with an exported GEMM, and checks the product.

#include <stdio.h>
#include <stdlib.h>

#include "gemm.h"

enum { M = 200, N = 136, K = 328 };

// The bits of -2, -1, 0, 1 and 2 in float16. Sums of their products are exact.
static const uint16_t kHalves[] = {0xC000, 0xBC00, 0, 0x3C00, 0x4000};

static void check(CUresult status) {
  if (status == CUDA_SUCCESS) return;
  fprintf(stderr, "CUDA failed with %d\n", (int)status);
  exit(1);
}

// Fills `values` with small whole numbers, and returns a copy on the GPU in float16.
static CUdeviceptr random_matrix(int* values, size_t count) {
  uint16_t* halves = malloc(count * sizeof *halves);
  for (size_t i = 0; i < count; ++i) {
    values[i] = rand() % 5 - 2;
    halves[i] = kHalves[values[i] + 2];
  }
  CUdeviceptr copy;
  check(cuMemAlloc(&copy, count * sizeof *halves));
  check(cuMemcpyHtoD(copy, halves, count * sizeof *halves));
  free(halves);
  return copy;
}

int main(void) {
  CUdevice device;
  CUcontext context;
  check(cuInit(0));
  check(cuDeviceGet(&device, 0));
  check(cuDevicePrimaryCtxRetain(&context, device));
  check(cuCtxSetCurrent(context));

  static int a[M * K];
  static int b[N * K];
  static float d[M * N];
  const CUdeviceptr on_gpu_a = random_matrix(a, sizeof a / sizeof *a);
  const CUdeviceptr on_gpu_b = random_matrix(b, sizeof b / sizeof *b);
  CUdeviceptr on_gpu_d;
  check(cuMemAlloc(&on_gpu_d, sizeof d));

  // The sizes come in the order in which the parameters name them: A is M by K, and B is N by K.
  if (gemm(on_gpu_a, on_gpu_b, on_gpu_d, M, K, N, NULL) != 0) {
    fprintf(stderr, "%s\n", gemm_error());
    return 1;
  }
  check(cuMemcpyDtoH(d, on_gpu_d, sizeof d));

  int wrong = 0;
  for (int i = 0; i < M * N; ++i) {
    int sum = 0;
    for (int k = 0; k < K; ++k) sum += a[i / N * K + k] * b[i % N * K + k];
    wrong += d[i] != (float)sum;
  }
  printf("%d of %d elements are wrong\n", wrong, M * N);

  const int refused = gemm(on_gpu_a, on_gpu_b, on_gpu_d, M, K - 1, N, NULL);
  printf("an odd K gives %d: %s\n", refused, gemm_error());
  return wrong != 0 || refused == 0;
}
