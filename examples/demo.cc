// A tensor-core GEMM all the way: script, file, CUDA, a device, and a float64 reference.

#include <flatir/engine/program.h>
#include <flatir/ir/script.h>
#include <flatir/runtime/array.h>

#include <cmath>
#include <random>

namespace flatir {
namespace {

using runtime::Array;

constexpr std::int64_t kSize = 256;

Result<Array> random_matrix(std::mt19937& random) {
  std::normal_distribution<double> normal;
  std::vector<double> numbers(kSize * kSize);
  for (double& number : numbers) number = normal(random);
  return Array::of(ir::float16, numbers, {{kSize, kSize}});
}

/// The largest error, as a fraction of what rounding to float16 and summing in float32 allow.
double report_error(const Array& a, const Array& b, const Array& d) {
  const std::vector<double> left = a.to_doubles();
  const std::vector<double> right = b.to_doubles();
  double largest = 0;
  double worst = 0;
  double worst_share = 0;
  for (std::int64_t i = 0; i < d.size(); ++i) {
    double exact = 0;
    for (std::int64_t k = 0; k < kSize; ++k)
      exact += left[(i / kSize * kSize) + k] * right[(i % kSize * kSize) + k];
    const double error = std::abs(d[i].to_double() - exact);
    largest = std::max(largest, std::abs(exact));
    worst = std::max(worst, error);
    worst_share = std::isnan(error)
                      ? INFINITY
                      : std::max(worst_share, error / (1e-3 + (1e-3 * std::abs(exact))));
  }
  fmt::print("checked   against float64: the largest error is {:.4f}, on values up to {:.1f}\n",
             worst, largest);
  return worst_share;
}

Result<> demo(const std::string& packed) {
  const std::string size = std::to_string(kSize);
  const Bytes script = TRY(read_file(FLATIR_DEMO_SCRIPT));
  const ir::Module parsed = TRY(ir::parse_script(
      script.view(),
      {.file = "blackwell_tile.py", .definitions = {{"M", size}, {"N", size}, {"K", size}}}));
  TRY(parsed.save(packed));
  fmt::print("packed    bench/kernels/blackwell_tile.py for M = N = K = {} into {}\n", size,
             packed);

  const ir::Module loaded = TRY(ir::Module::load(packed));
  fmt::print("loaded    and verified {} nodes\n", TRY(loaded["gemm"]).tree().size());

  const ir::Module compiled = TRY(engine::compile(loaded));
  const engine::KernelResources kernel = TRY(engine::resources_of(compiled)).front();
  fmt::print("compiled  for {}: {} registers, {} bytes of shared memory\n",
             compiled.images().front().arch, kernel.registers, kernel.shared_bytes);

  std::mt19937 random(1);
  Array a = TRY(random_matrix(random));
  Array b = TRY(random_matrix(random));
  Array d = TRY(Array::zeros(ir::float16, {kSize, kSize}));
  engine::Program program = TRY(engine::Program::load(compiled));
  TRY(program.call("gemm", std::array<runtime::Argument, 3>{a.view(), b.view(), d.view()}));
  fmt::print("ran       on {}\n", program.device());

  if (report_error(a, b, d) > 1)
    return error(Code::Internal, "the error is beyond rtol and atol of 1e-3");
  return {};
}

}  // namespace
}  // namespace flatir

int main(int /*argc*/, char** argv) {
  const flatir::Result<> result = flatir::demo(std::string(argv[0]) + ".ftir");
  if (!result) fmt::print(stderr, "{}", render(result.error()));
  return result ? 0 : 1;
}
