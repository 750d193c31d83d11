#include <cublas_v2.h>

int main() {
  cublasHandle_t handle = nullptr;
  if (cublasCreate(&handle) != CUBLAS_STATUS_SUCCESS) return 3;
  const float factor = 2;
  return cublasSscal(handle, 0, &factor, nullptr, 1) == CUBLAS_STATUS_NOT_SUPPORTED ? 0 : 4;
}
