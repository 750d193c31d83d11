// What the golden cases beside the kernels cannot say.

#include <flatir/engine/arguments.h>
#include <flatir/golden/compare.h>
#include <flatir/support/tests/testing.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "../timing/inspect.h"

namespace flatir::bench {
namespace {

using namespace testing;
using runtime::Array;

std::string script(std::string_view name) {
  return std::string(must(read_file(source_path(fmt::format("bench/gemm/{}.py", name)))).view());
}

ir::Module kernel(std::string_view name, const Values& definitions = {}) {
  return must(
      Candidate{source_path(fmt::format("bench/gemm/{}.py", name)), definitions}.module({}));
}

void expect_no_loss(const Assembly& assembly) {
  EXPECT_GT(assembly.registers, 0);
  EXPECT_EQ(assembly.spilled_bytes, 0);
  EXPECT_EQ(assembly.stack_bytes, 0);
  EXPECT_THAT(assembly.warnings, ::testing::IsEmpty());
}

struct Variant {
  std::string name;
  Values definitions{};

  [[nodiscard]] std::string text() const {
    std::string text = name;
    for (const auto& [option, value] : definitions) text += fmt::format("_{}_{}", option, value);
    std::ranges::replace(text, ',', '_');
    return text;
  }
};

/// Only the widest tile of each form, which has the fewest registers to spare.
std::vector<Variant> other_variants() {
  const Values turned{
      {"transpose_A", "True"}, {"transpose_B", "False"}, {"scale", "True"}, {"batch", "True"}};
  Values widest = turned;
  widest["TILE"] = "128,256,2";
  return {{"blackwell_1_loop"},
          {"blackwell_2_pipeline"},
          {"blackwell_3_warps"},
          {"bias_activation"},
          {"softmax"},
          {"sm_80", turned},
          {"sm_100a", turned},
          {"sm_90a", widest},
          {"sm_90a", {{"SCHEDULE", "ping_pong"}, {"TILE", "128,128,2"}}},
          {"sm_90a", {{"SCHEDULE", "stream_k"}}}};
}

class Assembler : public ::testing::TestWithParam<Variant> {};

TEST_P(Assembler, SpillsNothingAndLosesNoPerformance) {
  expect_no_loss(must(assemble(kernel(GetParam().name, GetParam().definitions))));
}

INSTANTIATE_TEST_SUITE_P(Kernels, Assembler, ::testing::ValuesIn(other_variants()),
                         [](const auto& info) { return info.param.text(); });

class EachSuite : public ::testing::TestWithParam<std::string_view> {};

/// A bank conflict in a main loop shows as more conflicts once the loop runs longer.
TEST_P(EachSuite, IsRightAndSpillsNothingAndHasNoConflictInItsLoop) {
  const Suite& suite = *find_suite(GetParam());
  std::set<std::string_view> scripts;
  for (const ir::Arch arch : ir::kArchs) scripts.insert(suite.script(ir::target_of(arch)));
  scripts.erase("");
  for (const std::string_view script : scripts) {
    SCOPED_TRACE(script);
    Candidate candidate{source_path("bench/gemm/") + std::string(script), suite.definitions};
    // The other types differ from float16 only in their instructions, so one tile stands for all.
    if (script == "sm_90a.py" && !suite.definitions.empty())
      candidate.definitions["TILE"] = suite.name == "bf16" ? "128,256,2" : "128,128,2";
    const ir::Module module = must(candidate.module({}));
    expect_no_loss(must(assemble(module)));

    Values shape = suite.small;
    shape["M"] = "16";
    const auto conflicts = [&](const char* length) {
      shape[suite.task == Task::Gemm ? "K" : "N"] = length;
      const Workload workload =
          must(Workload::make(suite.task, must(engine::entry_function(module, "")), shape));
      return must(count_and_check(module, workload)).bank_conflicts;
    };
    EXPECT_EQ(conflicts("2048"), conflicts("1024"));
  }
}

std::vector<std::string_view> suite_names() {
  std::vector<std::string_view> names;
  for (const Suite& suite : suites()) names.push_back(suite.name);
  return names;
}

INSTANTIATE_TEST_SUITE_P(Kernels, EachSuite, ::testing::ValuesIn(suite_names()),
                         [](const auto& info) {
                           std::string name(info.param);
                           std::ranges::replace(name, '-', '_');
                           return name;
                         });

TEST(Assembly, ShowsWhatWasLost) {
  const auto warnings = [](const std::string& text) {
    return must(assemble(
                    must(ir::parse_script(text, {.include_dirs = {source_path("bench/gemm")}}))))
        .warnings;
  };
  // With no wait, the sums are read while a product is in flight.
  constexpr std::string_view kWait = "T.ptx.wgmma.wait_group(0)";
  std::string hasty = script("fp8_blocks");
  hasty.replace(hasty.find(kWait), kWait.size(), "pass");
  EXPECT_THAT(warnings(hasty), ::testing::Contains(HasSubstr("wait is injected")));
  std::string meddling = script("attention_sm_90a");
  constexpr std::string_view kOverlap = "T.ptx.wgmma.wait_group(1)";
  meddling.replace(meddling.find(kOverlap), kOverlap.size(), "T.ptx.wgmma.wait_group(2)");
  EXPECT_THAT(warnings(meddling), ::testing::Contains(HasSubstr("serialized")));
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
    const ir::Module module = must(Candidate{source_path(path)}.module({}));
    const std::string text = must(ir::print_script(module));
    ASSERT_THAT(text, HasSubstr("tcgen05.alloc")) << path;
    EXPECT_LT(text.find("cluster_sync"), text.find("tcgen05.alloc")) << path;
  }
}

TEST(Inspection, CountsWhatAGemmMustDo) {
  const Values shape = must(parse_shape("128x256x192"));
  const Candidate tile{source_path("bench/kernels/blackwell_tile.py")};
  const Inspection inspection = must(inspect(Task::Gemm, must(tile.module(shape)), shape));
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
