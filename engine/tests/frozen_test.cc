// A module that a release compiled or lowered must run for good. Nothing regenerates these files.

#include <flatir/engine/tests/running.h>

#include <numeric>

namespace flatir::testing {
namespace {

using namespace ir;
using runtime::Array;
using ::testing::AllOf;

class FrozenKernels : public ::testing::TestWithParam<const char*> {
 protected:
  /// Every diagnostic of the call, or "" if there is none.
  static std::string call(std::string_view symbol, const std::vector<runtime::Argument>& arguments,
                          bool simulate_copies = false) {
    engine::RunOptions options{.device = engine::DeviceChoice::Simulator,
                               .compile = {.cache_folder = ""},
                               .simulator = {.check = true},
                               .simulate_copies = simulate_copies};
    engine::Program program =
        must(engine::Program::load(must(Module::load(source_path(GetParam()))), options));
    std::string said;
    for (const Diagnostic& diagnostic : program.run(symbol, arguments).diagnostics)
      said += render(diagnostic);
    return said;
  }

  static Array counting(DType dtype, const std::vector<std::int64_t>& shape) {
    Numbers numbers(std::reduce(shape.begin(), shape.end(), std::int64_t{1}, std::multiplies()));
    std::iota(numbers.begin(), numbers.end(), 0);
    return must(Array::of(dtype, numbers, shape));
  }
};

TEST_P(FrozenKernels, PassHiddenParameters) {
  Array x = array(float32, {10, 20, 30});
  Array indices = array(int32, {2, -1, 0, 1});
  Array y = must(Array::zeros(float32, {4}));
  EXPECT_EQ(call("gather", {x.view(), indices.view(), y.view()}), "");
  EXPECT_THAT(y.to_doubles(), ElementsAre(31, 1, 11, 21));
}

TEST_P(FrozenKernels, ReportFailuresOnTheirLines) {
  Array x = array(float32, {10, 20, 30});
  Array y = must(Array::zeros(float32, {4}));
  Array reserved = array(int32, {0, 99, 0, 0});
  EXPECT_THAT(call("gather", {x.view(), reserved.view(), y.view()}),
              AllOf(HasSubstr("E0402]: ValueError: 99 is reserved"), HasSubstr("kernels.py:18:")));
  Array outside = array(int32, {0, 0, 3, 0});
  EXPECT_THAT(call("gather", {x.view(), outside.view(), y.view()}),
              AllOf(HasSubstr("E0403]: an index is outside `X`"), HasSubstr("kernels.py:12:")));
}

TEST_P(FrozenKernels, RefuseArgumentsThatPartlyOverlap) {
  Array memory = counting(float32, {16});
  std::int64_t extent = 8;
  const auto from = [&](std::uint64_t first) {
    DLTensor window = memory.view();
    window.shape = &extent;
    window.byte_offset = first * sizeof(float);
    return window;
  };
  const Value two = Value::from_double(float32, 2);
  EXPECT_THAT(call("scale", {two, from(0), from(4)}), HasSubstr("`Y` starts inside `X`"));
  EXPECT_EQ(call("scale", {two, from(0), from(8)}), "");
  EXPECT_THAT(memory.to_doubles(), ElementsAre(0, 1, 2, 3, 4, 5, 6, 7, 0, 2, 4, 6, 8, 10, 12, 14));
}

TEST_P(FrozenKernels, ShareATensorOfTheHostAndNameSharedMemory) {
  Array x = counting(int32, {64});
  Numbers expected;
  for (int i = 63; i >= 0; --i) expected.push_back(2 * i);
  for (const bool copies : {false, true}) {
    Array y = must(Array::zeros(int32, {64}));
    EXPECT_EQ(call("reverse", {Value::from_bool(true), x.view(), y.view()}, copies), "");
    EXPECT_EQ(y.to_doubles(), expected);
    EXPECT_THAT(call("reverse", {Value::from_bool(false), x.view(), y.view()}, copies),
                AllOf(HasSubstr("race"), HasSubstr("kernels.py:38:"), HasSubstr("at staged[")));
  }
}

TEST_P(FrozenKernels, TakeTensorMaps) {
  Array x = counting(float16, {13, 64});
  Array y = must(Array::zeros(float16, {13, 64}));
  EXPECT_EQ(call("copy_rows", {x.view(), y.view()}, /*simulate_copies=*/true), "");
  EXPECT_EQ(y.to_doubles(), x.to_doubles());
}

INSTANTIATE_TEST_SUITE_P(Released, FrozenKernels,
                         ::testing::Values("schema/frozen/v1/compiled.ftir",
                                           "schema/frozen/v1/lowered.ftir",
                                           "schema/frozen/v2/compiled.ftir",
                                           "schema/frozen/v2/lowered.ftir"));

class FrozenSinceVersionTwo : public FrozenKernels {};

TEST_P(FrozenSinceVersionTwo, TakeStorageTypesAndNameImportedLines) {
  Array codes = array(float4_e2m1fn, {0.5, 1, 1.5, 2, 3, 4, 6, -1});
  Array scales = array(float8_e8m0fnu, {2, 0.5});
  Array offsets = array(int4_packed, {0, 1, 2, 3, -4, -5, -6, -7});
  Array y = must(Array::zeros(float32, {8}));
  ::testing::internal::CaptureStdout();
  EXPECT_EQ(call("dequantize", {codes.view(), scales.view(), offsets.view(), y.view()}), "");
  EXPECT_EQ(::testing::internal::GetCapturedStdout(), "element 3 is 7\n");
  EXPECT_THAT(y.to_doubles(), ElementsAre(1, 3, 5, 7, -2.5, -3, -3, -7.5));

  offsets = array(int4_packed, {0, 0, 0, 0, 0, 0, 0, -8});
  EXPECT_THAT(call("dequantize", {codes.view(), scales.view(), offsets.view(), y.view()}),
              AllOf(HasSubstr("-8 is reserved"), HasSubstr("widen.py:6:")));
}

INSTANTIATE_TEST_SUITE_P(Released, FrozenSinceVersionTwo,
                         ::testing::Values("schema/frozen/v2/compiled.ftir",
                                           "schema/frozen/v2/lowered.ftir"));

}  // namespace
}  // namespace flatir::testing
