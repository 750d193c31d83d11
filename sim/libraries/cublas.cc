// Programs often set cuBLAS up whether or not they use it. These calls do nothing and succeed, and
// every other is reported by unserved.cc.

#include <cublasLt.h>
#include <cublas_v2.h>

namespace {

template <class Handle>
cublasStatus_t create(Handle* out) {
  *out = reinterpret_cast<Handle>(1);
  return CUBLAS_STATUS_SUCCESS;
}

}  // namespace

cublasStatus_t cublasCreate(cublasHandle_t* out) { return create(out); }
cublasStatus_t cublasLtCreate(cublasLtHandle_t* out) { return create(out); }
cublasStatus_t cublasDestroy(cublasHandle_t) { return CUBLAS_STATUS_SUCCESS; }
cublasStatus_t cublasLtDestroy(cublasLtHandle_t) { return CUBLAS_STATUS_SUCCESS; }
cublasStatus_t cublasSetMathMode(cublasHandle_t, cublasMath_t) { return CUBLAS_STATUS_SUCCESS; }
cublasStatus_t cublasSetStream(cublasHandle_t, cudaStream_t) { return CUBLAS_STATUS_SUCCESS; }
cublasStatus_t cublasSetWorkspace(cublasHandle_t, void*, size_t) { return CUBLAS_STATUS_SUCCESS; }
