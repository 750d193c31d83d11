#include "card.h"

#if __has_include(<cublasLt.h>)

#include <cublasLt.h>

#include "status.h"

namespace flatir::bench {
namespace {

/// What NVIDIA advises for Hopper and Blackwell.
constexpr std::size_t kWorkspaceBytes = std::size_t{32} << 20;
constexpr int kAlgorithms = 8;

struct Cublas {
  DynamicLibrary library;
  cublasLtHandle_t handle;
  Allocation workspace;

  /// cuBLAS stores by columns, so it is asked for D's transpose: B times the transpose of A. The
  /// descriptors are small, and live as long as the program.
  Result<std::vector<Implementation>> operator()(Shape shape, ir::DType dtype) const {
    const auto matrix = [&](std::int64_t rows,
                            std::int64_t columns) -> Result<cublasLtMatrixLayout_t> {
      cublasLtMatrixLayout_t layout = nullptr;
      TRY(FLATIR_CALL(library, cublasLtMatrixLayoutCreate, &layout,
                      dtype == ir::float16 ? CUDA_R_16F : CUDA_R_16BF, rows, columns, rows));
      return layout;
    };
    auto* const b = TRY(matrix(shape.k, shape.n));
    auto* const a = TRY(matrix(shape.k, shape.m));
    auto* const d = TRY(matrix(shape.n, shape.m));

    cublasLtMatmulDesc_t product = nullptr;
    const cublasOperation_t transposed = CUBLAS_OP_T;
    TRY(FLATIR_CALL(library, cublasLtMatmulDescCreate, &product, CUBLAS_COMPUTE_32F, CUDA_R_32F));
    TRY(FLATIR_CALL(library, cublasLtMatmulDescSetAttribute, product, CUBLASLT_MATMUL_DESC_TRANSA,
                    &transposed, sizeof transposed));

    // If it splits K, it must add the parts in float32 too.
    cublasLtMatmulPreference_t preference = nullptr;
    const std::uint32_t reductions = CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE;
    TRY(FLATIR_CALL(library, cublasLtMatmulPreferenceCreate, &preference));
    TRY(FLATIR_CALL(library, cublasLtMatmulPreferenceSetAttribute, preference,
                    CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, &kWorkspaceBytes,
                    sizeof kWorkspaceBytes));
    TRY(FLATIR_CALL(library, cublasLtMatmulPreferenceSetAttribute, preference,
                    CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, &reductions, sizeof reductions));
    std::array<cublasLtMatmulHeuristicResult_t, kAlgorithms> guesses{};
    int count = 0;
    TRY(FLATIR_CALL(library, cublasLtMatmulAlgoGetHeuristic, handle, product, b, a, d, d,
                    preference, kAlgorithms, guesses.data(), &count));

    auto* const matmul = TRY(FLATIR_FIND(library, cublasLtMatmul));
    std::vector<Implementation> implementations;
    for (int i = 0; i < count; ++i) {
      const auto gemm = [=, *this, algorithm = guesses[i].algo](const Buffers& buffers) {
        const auto at = [](CUdeviceptr address) { return reinterpret_cast<void*>(address); };
        const float one = 1;
        const float zero = 0;
        return check_status(matmul(handle, product, &one, at(buffers.b), b, at(buffers.a), a, &zero,
                                   at(buffers.d), d, at(buffers.d), d, &algorithm,
                                   at(workspace.address), kWorkspaceBytes, nullptr),
                            "cublasLtMatmul");
      };
      implementations.push_back({fmt::format("cuBLASLt's choice {}", i + 1), gemm});
    }
    return implementations;
  }
};

}  // namespace

Result<> use_cublas_as_baseline(Card& card) {
  const DynamicLibrary library =
      TRY(DynamicLibrary::open(fmt::format("libcublasLt.so.{}", CUBLAS_VER_MAJOR)));
  cublasLtHandle_t handle = nullptr;
  TRY(FLATIR_CALL(library, cublasLtCreate, &handle));
  card.facts["cublaslt"] = std::to_string(TRY(FLATIR_FIND(library, cublasLtGetVersion))());
  const Allocation workspace = TRY(Allocation::make(*card.driver, kWorkspaceBytes));
  card.baselines = Cublas{library, handle, workspace};
  return {};
}

}  // namespace flatir::bench

#else

flatir::Result<> flatir::bench::use_cublas_as_baseline(Card& /*card*/) {
  return error(Code::Unsupported, "this program was built without cuBLASLt's header")
      .help("install the CUDA toolkit, and configure again");
}

#endif
