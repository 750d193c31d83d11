// What the golden cases beside the kernels cannot say.

#include <flatir/engine/arguments.h>
#include <flatir/golden/compare.h>
#include <flatir/support/tests/testing.h>

#include <algorithm>
#include <cmath>

#include "../timing/inspect.h"

namespace flatir::bench {
namespace {

using namespace testing;
using runtime::Array;

std::string script(std::string_view name) {
  return std::string(must(read_file(source_path(fmt::format("bench/gemm/{}.py", name)))).view());
}

ir::Module kernel(std::string_view name, const Definitions& definitions = {}) {
  return must(ir::parse_script(
      script(name), {.definitions = definitions, .include_dirs = {source_path("bench/gemm")}}));
}

class Assembler : public ::testing::TestWithParam<const char*> {};

TEST_P(Assembler, SpillsNothingAndLosesNoPerformance) {
  const Assembly assembly = must(assemble(kernel(GetParam())));
  EXPECT_GT(assembly.registers, 0);
  EXPECT_EQ(assembly.spilled_bytes, 0);
  EXPECT_EQ(assembly.stack_bytes, 0);
  EXPECT_THAT(assembly.warnings, ::testing::IsEmpty());
}

INSTANTIATE_TEST_SUITE_P(Kernels, Assembler,
                         ::testing::Values("sm_80", "sm_90a", "sm_100a", "blackwell_1_loop",
                                           "blackwell_2_pipeline", "blackwell_3_warps",
                                           "bias_activation", "softmax"));

TEST(Assembly, ShowsWhatWasLost) {
  const auto warnings = [](const std::string& text, const Definitions& definitions = {}) {
    return must(assemble(must(ir::parse_script(text, {.definitions = definitions})))).warnings;
  };
  // With no wait, the sums are read while a product is in flight.
  constexpr std::string_view kWait = "T.ptx.wgmma.wait_group(0)";
  std::string hasty = script("sm_90a");
  hasty.replace(hasty.find(kWait), kWait.size(), "pass");
  EXPECT_THAT(warnings(hasty, {{"TILE", "64,64,1"}}), ::testing::Contains(HasSubstr("serialized")));
  EXPECT_THAT(warnings(R"(
@T.function
def unbounded(threads: T.int32):
    T.device_entry(launch=T.cuda.LaunchConfig(grid=1, block=threads))
    T.ptx.setmaxnreg.dec(40))"),
              ::testing::Contains(HasSubstr("'setmaxnreg' ignored")));
  EXPECT_GT(must(assemble(kernel("sm_80", {{"TILE_N", "256"}, {"STAGES", "3"}}))).spilled_bytes, 0);
}

TEST(Pairs, MeetBeforeTheyAllocateTensorMemory) {
  for (const char* path : {"bench/gemm/sm_100a.py", "bench/kernels/blackwell_pair.py",
                           "golden/cases/tvm/pair_gemm.py"}) {
    const ir::Module module = must(ir::parse_script(must(read_file(source_path(path))).view()));
    const std::string text = must(ir::print_script(module));
    ASSERT_THAT(text, HasSubstr("tcgen05.alloc")) << path;
    EXPECT_LT(text.find("cluster_sync"), text.find("tcgen05.alloc")) << path;
  }
}

TEST(Inspection, CountsWhatAGemmMustDo) {
  const Inspection inspection =
      must(inspect({source_path("bench/kernels/blackwell_tile.py")}, {128, 256, 192}));
  EXPECT_EQ(inspection.counts.tensor_core_instructions, 2 * 192 / 16);
  EXPECT_EQ(inspection.counts.global_written_bytes, 128 * 256 * 2);
}

Array normal(ir::DType dtype, std::vector<std::int64_t> shape, std::string_view name) {
  return must(engine::make_array(engine::Normal(), dtype, std::move(shape), name));
}

/// The last tensor is the result.
void expect_result(engine::Program& program, std::string_view symbol, std::vector<Array*> tensors,
                   const std::vector<double>& expected) {
  std::ranges::fill(tensors.back()->bytes(), std::byte{0xFF});
  std::vector<runtime::Argument> arguments;
  for (Array* tensor : tensors) arguments.emplace_back(tensor->view());
  const engine::Outcome outcome = program.run(symbol, arguments);
  for (const Diagnostic& diagnostic : outcome.diagnostics) ADD_FAILURE() << render(diagnostic);
  for (const engine::LineStats& line : outcome.stats) EXPECT_EQ(line.counts.bank_conflicts, 0);
  const Array& result = *tensors.back();
  const auto mismatch =
      golden::compare(result, must(Array::of(ir::float64, expected, result.shape())),
                      golden::default_tolerance(result.dtype()));
  EXPECT_FALSE(mismatch) << mismatch.value().summary;
}

engine::Program checked(const ir::Module& module) {
  return must(engine::Program::load(module, {.device = engine::DeviceChoice::Simulator,
                                             .simulator = {.check = true, .count = true}}));
}

TEST(BiasActivation, IsRightForRaggedEdgesAndAnyNumberOfSteps) {
  constexpr std::int64_t kM = 130;
  constexpr std::int64_t kN = 136;
  for (const bool relu : {false, true}) {
    engine::Program program =
        checked(kernel("bias_activation", {{"activation", relu ? "relu" : "silu"}}));
    for (const std::int64_t depth : {0, 8, 96, 104}) {
      Array a = normal(ir::float16, {kM, depth}, "A");
      Array b = normal(ir::float16, {kN, depth}, "B");
      Array bias = normal(ir::float16, {kN}, "bias");
      Array d = must(Array::zeros(ir::float16, {kM, kN}));
      const std::vector<double> left = a.to_doubles();
      const std::vector<double> right = b.to_doubles();
      std::vector<double> expected;
      for (std::int64_t i = 0; i < kM * kN; ++i) {
        double x = bias[i % kN].to_double();
        for (std::int64_t k = 0; k < depth; ++k)
          x += left[(i / kN * depth) + k] * right[(i % kN * depth) + k];
        expected.push_back(relu ? std::max(x, 0.0) : x / (1 + std::exp(-x)));
      }
      expect_result(program, "gemm", {&a, &b, &bias, &d}, expected);
    }
  }
}

TEST(Softmax, IsRightForRaggedRowsAndColumns) {
  engine::Program program = checked(kernel("softmax"));
  for (const auto& [rows, columns] : {std::pair(0, 8), {3, 0}, {1, 8}, {5, 264}, {8, 1024}}) {
    Array x = normal(ir::float16, {rows, columns}, "X");
    // Without subtracting the maximum, this would overflow.
    if (x.size() != 0) x.set(0, ir::Value::from_double(ir::float16, 200));
    Array y = must(x.clone());
    std::vector<double> expected = x.to_doubles();
    for (auto row = expected.begin(); row != expected.end(); row += columns) {
      double total = 0;
      for (double& value : std::span(row, columns)) total += value = std::exp(value);
      for (double& value : std::span(row, columns)) value /= total;
    }
    expect_result(program, "rows", {&x, &y}, expected);
  }
}

}  // namespace
}  // namespace flatir::bench
