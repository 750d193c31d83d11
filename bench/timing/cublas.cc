#include "card.h"

#if __has_include(<cublasLt.h>)

#include <cublasLt.h>

#include <algorithm>

#include "status.h"

namespace flatir::bench {
namespace {

/// What NVIDIA advises for Hopper and Blackwell.
constexpr std::size_t kWorkspaceBytes = std::size_t{32} << 20;
constexpr int kAlgorithms = 8;
/// The modes for fp8 in blocks of 128, which the header of CUDA 12.8 has no names for.
constexpr std::int32_t kScalesOfRuns = 4;
constexpr std::int32_t kScalesOfSquares = 5;

Result<cudaDataType> type_of(ir::DType dtype) {
  constexpr auto kTypes = std::to_array<std::pair<ir::DType, cudaDataType>>({
      {ir::float16, CUDA_R_16F},
      {ir::bfloat16, CUDA_R_16BF},
      {ir::float32, CUDA_R_32F},
      {ir::float8_e4m3fn, CUDA_R_8F_E4M3},
      {ir::float8_e5m2, CUDA_R_8F_E5M2},
      {ir::float4_e2m1fn, CUDA_R_4F_E2M1},
      {ir::int8, CUDA_R_8I},
      {ir::int32, CUDA_R_32I},
  });
  for (const auto& [ours, theirs] : kTypes) {
    if (ours == dtype) return theirs;
  }
  return error(Code::Unsupported, "cuBLASLt has no product of {}", to_string(dtype));
}

void* at(CUdeviceptr address) { return reinterpret_cast<void*>(address); }

/// cuBLAS stores by columns, so it is asked for D's transpose, and its first operand is our B. The
/// descriptors are small, and live as long as the program.
struct Cublas {
  /// One call of the library. A grouped product takes one for each group that has rows.
  struct Call {
    cublasLtMatrixLayout_t a;
    cublasLtMatrixLayout_t b;
    cublasLtMatrixLayout_t d;
    /// In bytes.
    std::int64_t a_offset;
    std::int64_t b_offset;
    std::int64_t d_offset;
    std::vector<cublasLtMatmulHeuristicResult_t> guesses{};
  };

  DynamicLibrary library;
  cublasLtHandle_t handle;
  Allocation workspace;
  CUstream stream;

  template <class T>
  Result<> set(cublasLtMatmulDesc_t operation, cublasLtMatmulDescAttributes_t which,
               T value) const {
    return FLATIR_CALL(library, cublasLtMatmulDescSetAttribute, operation, which, &value,
                       sizeof value);
  }

  Result<> point_at_scales(cublasLtMatmulDesc_t operation, CUdeviceptr of_a,
                           CUdeviceptr of_b) const {
    TRY(set(operation, CUBLASLT_MATMUL_DESC_A_SCALE_POINTER, at(of_b)));
    return set(operation, CUBLASLT_MATMUL_DESC_B_SCALE_POINTER, at(of_a));
  }

  [[nodiscard]] Result<cublasLtMatmulDesc_t> describe(const Product& product) const {
    const bool is_integer = product.input.is_integer();
    const cublasComputeType_t compute = is_integer ? CUBLAS_COMPUTE_32I
                                        : product.input == ir::float32
                                            ? CUBLAS_COMPUTE_32F_FAST_TF32
                                            : CUBLAS_COMPUTE_32F;
    cublasLtMatmulDesc_t operation = nullptr;
    TRY(FLATIR_CALL(library, cublasLtMatmulDescCreate, &operation, compute,
                    is_integer ? CUDA_R_32I : CUDA_R_32F));
    TRY(set(operation, CUBLASLT_MATMUL_DESC_TRANSA, product.along_n ? CUBLAS_OP_N : CUBLAS_OP_T));
    TRY(set(operation, CUBLASLT_MATMUL_DESC_TRANSB, product.along_m ? CUBLAS_OP_T : CUBLAS_OP_N));
    if (product.scaling == Product::Scaling::None) return operation;

    const bool in_blocks = product.scaling == Product::Scaling::Blocks;
    if (product.scaling == Product::Scaling::Weights || (in_blocks && product.k % 512 != 0))
      return error(Code::Unsupported, "cuBLASLt takes no factors of this shape");
    const std::int32_t chunks = product.factor == ir::float8_e8m0fnu
                                    ? CUBLASLT_MATMUL_MATRIX_SCALE_VEC32_UE8M0
                                    : CUBLASLT_MATMUL_MATRIX_SCALE_VEC16_UE4M3;
    TRY(set(operation, CUBLASLT_MATMUL_DESC_A_SCALE_MODE, in_blocks ? kScalesOfSquares : chunks));
    TRY(set(operation, CUBLASLT_MATMUL_DESC_B_SCALE_MODE, in_blocks ? kScalesOfRuns : chunks));
    // It proposes algorithms only once there are pointers.
    TRY(point_at_scales(operation, workspace.address, workspace.address));
    return operation;
  }

  /// Of row-major matrices that follow one another.
  [[nodiscard]] Result<cublasLtMatrixLayout_t> matrices(std::int64_t count, std::int64_t rows,
                                                        std::int64_t columns,
                                                        ir::DType dtype) const {
    cublasLtMatrixLayout_t layout = nullptr;
    TRY(FLATIR_CALL(library, cublasLtMatrixLayoutCreate, &layout, TRY(type_of(dtype)), columns,
                    rows, columns));
    if (count == 1) return layout;
    const auto batch = static_cast<std::int32_t>(count);
    const std::int64_t stride = rows * columns;
    TRY(FLATIR_CALL(library, cublasLtMatrixLayoutSetAttribute, layout,
                    CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, &batch, sizeof batch));
    TRY(FLATIR_CALL(library, cublasLtMatrixLayoutSetAttribute, layout,
                    CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, &stride, sizeof stride));
    return layout;
  }

  [[nodiscard]] Result<cublasLtMatmulPreference_t> preference_for(const Product& product) const {
    cublasLtMatmulPreference_t preference = nullptr;
    TRY(FLATIR_CALL(library, cublasLtMatmulPreferenceCreate, &preference));
    const auto prefer = [&](cublasLtMatmulPreferenceAttributes_t which, auto value) {
      return FLATIR_CALL(library, cublasLtMatmulPreferenceSetAttribute, preference, which, &value,
                         sizeof value);
    };
    TRY(prefer(CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, kWorkspaceBytes));
    // If it splits K, it must add the parts in 32 bits too.
    TRY(prefer(CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK,
               std::uint32_t{CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE}));
    if (!product.sizes) return preference;
    // A group may start at any row.
    for (const auto which :
         {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES,
          CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES})
      TRY(prefer(which, std::uint32_t{16}));
    return preference;
  }

  [[nodiscard]] Result<std::vector<Call>> plan(const Product& product,
                                               cublasLtMatmulDesc_t operation) const {
    auto* const preference = TRY(preference_for(product));
    const auto operand = [&](std::int64_t rows, bool transposed) {
      return transposed ? matrices(product.batch, product.k, rows, product.input)
                        : matrices(product.batch, rows, product.k, product.input);
    };
    std::vector<Call> calls;
    std::int64_t top = 0;
    for (std::int64_t group = 0; group < std::ssize(product.groups); ++group) {
      const std::int64_t rows = product.groups[group];
      if (rows == 0) continue;
      auto* const a = TRY(operand(rows, product.along_m));
      auto* const b = TRY(operand(product.n, product.along_n));
      auto* const d = TRY(matrices(product.batch, rows, product.n, product.output));
      Call& call = calls.emplace_back(Call{a, b, d, product.input.bytes_for(top * product.k),
                                           product.input.bytes_for(group * product.n * product.k),
                                           product.output.bytes_for(top * product.n)});
      top += rows;
      call.guesses.resize(kAlgorithms);
      int count = 0;
      const Result<> asked =
          FLATIR_CALL(library, cublasLtMatmulAlgoGetHeuristic, handle, operation, b, a, d, d,
                      preference, kAlgorithms, call.guesses.data(), &count);
      if (!asked || count == 0) {
        return error(Code::Unsupported, "cuBLASLt has no algorithm for this product{}",
                     asked ? "" : ": " + asked.error().message);
      }
      call.guesses.resize(count);
    }
    return calls;
  }

  Result<std::vector<Implementation>> operator()(const Product& product) const {
    TRY(type_of(product.input));
    if (product.is_mixed) return error(Code::Unsupported, "A and B have different types");
    auto* const operation = TRY(describe(product));
    const std::vector<Call> calls = TRY(plan(product, operation));
    auto* const matmul = TRY(FLATIR_FIND(library, cublasLtMatmul));
    const auto factor = [&](double number) {
      return ir::Value::from_double(product.input.is_integer() ? ir::int32 : ir::float32, number)
          .bits;
    };
    const auto alpha = static_cast<std::uint32_t>(factor(product.alpha));
    const auto beta = static_cast<std::uint32_t>(factor(product.beta));

    std::size_t most = 0;
    for (const Call& call : calls) most = std::max(most, call.guesses.size());
    std::vector<Implementation> implementations;
    for (std::size_t choice = 0; choice < most; ++choice) {
      const auto multiply = [=, *this](const Buffers& buffers) -> Result<> {
        if (product.sfa && product.sfb)
          TRY(point_at_scales(operation, buffers[*product.sfa], buffers[*product.sfb]));
        for (const Call& call : calls) {
          const auto& guess = call.guesses[std::min(choice, call.guesses.size() - 1)];
          TRY(check_status(matmul(handle, operation, &alpha, at(buffers[product.b] + call.b_offset),
                                  call.b, at(buffers[product.a] + call.a_offset), call.a, &beta,
                                  at(buffers[product.c.value_or(product.d)] + call.d_offset),
                                  call.d, at(buffers[product.d] + call.d_offset), call.d,
                                  &guess.algo, at(workspace.address), kWorkspaceBytes, stream),
                           "cublasLtMatmul"));
        }
        return {};
      };
      implementations.push_back({fmt::format("cuBLASLt's choice {}", choice + 1), multiply});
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
  card.baselines = Cublas{library, handle, workspace, card.stream};
  return {};
}

}  // namespace flatir::bench

#else

flatir::Result<> flatir::bench::use_cublas_as_baseline(Card& /*card*/) {
  return error(Code::Unsupported, "this program was built without cuBLASLt's header")
      .help("install the CUDA toolkit, and configure again");
}

#endif
