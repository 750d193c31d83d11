// The baseline for the simulator's speed: an ordinary float32 GEMM on the same cores.
#include <cblas.h>

#include <vector>

#include "cpu_gemm.h"

namespace flatir::bench {
namespace {

void openblas_sgemm(benchmark::State& state) {
  openblas_set_num_threads(static_cast<int>(state.range(0)));
  state.SetLabel(openblas_get_corename());
  const std::vector<float> a(kGemmElements, 0.7F);
  std::vector<float> d(kGemmElements);
  for ([[maybe_unused]] auto iteration : state) {
    cblas_sgemm(CblasRowMajor, CblasNoTrans, CblasTrans, kGemmSize, kGemmSize, kGemmSize, 1,
                a.data(), kGemmSize, a.data(), kGemmSize, 0, d.data(), kGemmSize);
  }
  count_multiply_adds(state, double{kGemmElements} * kGemmSize);
}

BENCHMARK(openblas_sgemm)->Apply(on_one_core_and_all);

}  // namespace
}  // namespace flatir::bench
