#include <flatir/ir/builder.h>
#include <flatir/runtime/array.h>
#include <flatir/runtime/executable.h>
#include <flatir/support/tests/testing.h>

namespace flatir::runtime {
namespace {

using namespace flatir::testing;
using namespace ir;

/// Runs `fill` as a function of one int32 tensor that holds 1, 2, 3, 4.
std::string fault_of(const std::function<void(Builder&, Tensor)>& fill) {
  Builder b("f");
  fill(b, b.tensor_param("x", {4}, int32));
  Array x = must(Array::of(int32, {1, 2, 3, 4}));
  return failure(must(Executable::load(Module(must(b.finish()))))
                     .call("f", std::array{Argument(x.view())}, {.max_host_steps = 10000}));
}

TEST(Interpreter, ReportsEachFault) {
  EXPECT_THAT(fault_of([](Builder&, Tensor x) { x[x[3]] = 0; }),
              HasSubstr("index 4 is outside axis 0"));
  EXPECT_THAT(fault_of([](Builder&, Tensor x) { x[0] = x[1] * 2000000000; }),
              HasSubstr("overflows int32"));
  EXPECT_THAT(fault_of([](Builder&, Tensor x) { x[0] = x[1] % (x[0] - 1); }), HasSubstr("by zero"));
  EXPECT_THAT(fault_of([](Builder& b, Tensor x) { x[0] = b.scalar("s", int32); }),
              HasSubstr("nothing wrote"));
  EXPECT_THAT(fault_of([](Builder& b, Tensor x) {
                b.for_range("i", 0, 4, {.step = x[0] - 1}, [](Var) {});
              }),
              HasSubstr("step is 0"));
  EXPECT_THAT(
      fault_of([](Builder& b, Tensor x) { b.view("v", b.tensor_type({2}, int64), b.data(x), 1); }),
      HasSubstr("does not fit in 16 bytes"));
  EXPECT_THAT(fault_of([](Builder& b, Tensor) { b.while_scope(true, [] {}); }),
              HasSubstr("limit of 10000"));
  EXPECT_THAT(fault_of([](Builder& b, Tensor x) {
                b.evaluate(b.call(b.global_var("f"), {x}, b.void_type()));
              }),
              HasSubstr("calls nest deeper"));
}

TEST(Interpreter, EvaluatesOnlyWhatItNeeds) {
  EXPECT_EQ(fault_of([](Builder& b, Tensor x) {
              x[0] = x[0] > 9 && x[9] > 0;
              x[1] = b.call("tirx.if_then_else", {x[1] > 0, 1, x[9]});
            }),
            "no error");
  EXPECT_THAT(fault_of([](Builder& b, Tensor x) { x[1] = b.select(x[1] > 0, 1, x[9]); }),
              HasSubstr("index 9"));
}

TEST(Interpreter, JoinsAnAssertionsPartsOnFailure) {
  EXPECT_THAT(fault_of([](Builder& b, Tensor x) {
                b.assert_that(x[0] > 0, {"x", " must be ", "positive"}, "ValueError");
                b.assert_that(x[0] > 1, {"x", " must be ", "large"}, "ValueError");
              }),
              HasSubstr("ValueError: x must be large"));
}

/// y = x for matrices of one shape.
class Arguments : public ::testing::Test {
 protected:
  static Executable copier(bool strided) {
    Builder b("copy");
    const Var rows = b.symbol("rows");
    const Var n = b.symbol("n");
    TensorOptions options;
    if (strided) {
      options.layout =
          b.make<TileLayout>(std::vector{b.make<Iter>(rows, b.symbol("row_stride"), "m"),
                                         b.make<Iter>(n, b.symbol("stride"), "m")},
                             List<Iter>(), std::nullopt);
    }
    const Tensor x = b.tensor_param("x", {rows, n}, float32, options);
    const Tensor y = b.tensor_param("y", {rows, n}, float32);
    b.for_range("i", rows,
                [&](Var i) { b.for_range("j", n, [&](Var j) { y[{i, j}] = x[{i, j}]; }); });
    return must(Executable::load(Module(must(b.finish()))));
  }

  /// Copies a view of the numbers 0 to 5 into a new array of shape `to`.
  std::string copy(std::vector<std::int64_t> shape, std::vector<std::int64_t> strides,
                   const std::vector<std::int64_t>& to, bool strided = false) {
    Array y = must(Array::zeros(float32, to));
    x.shape = shape.data();
    x.ndim = static_cast<int>(shape.size());
    x.strides = strides.data();
    const auto result = copier(strided).call("copy", std::array<Argument, 2>{x, y.view()});
    return result ? ::testing::PrintToString(y.to_doubles()) : result.error().message;
  }

  Array numbers = must(Array::of(float32, {0, 1, 2, 3, 4, 5}));
  DLTensor x = numbers.view();
};

TEST_F(Arguments, TheStrideOfAnAxisOfOneMeansNothing) {
  EXPECT_EQ(copy({1, 3}, {1, 1}, {1, 3}), "{ 0, 1, 2 }");
  EXPECT_EQ(copy({1, 3}, {3, 1}, {1, 3}), "{ 0, 1, 2 }");
}

TEST_F(Arguments, AViewNeedsAStridedParameter) {
  EXPECT_EQ(copy({3, 2}, {1, 3}, {3, 2}), "`x` has strides (1, 3), but must have (2, 1)");
  EXPECT_EQ(copy({3, 2}, {1, 3}, {3, 2}, true), "{ 0, 3, 1, 4, 2, 5 }");
  EXPECT_EQ(copy({1, 3}, {6, 2}, {1, 3}, true), "{ 0, 2, 4 }");
}

TEST_F(Arguments, HonoursAByteOffset) {
  x.byte_offset = 8;
  EXPECT_EQ(copy({2, 2}, {2, 1}, {2, 2}), "{ 2, 3, 4, 5 }");
}

TEST_F(Arguments, ErrorsNameBothValues) {
  EXPECT_EQ(copy({2, 3}, {3, 1}, {2, 4}), "`y` has `n` = 4, but `x` gives 3");
  EXPECT_EQ(copy({6}, {1}, {2, 3}), "`x` has rank 1 and shape (6,), but must have rank 2");
  x.device.device_type = kDLCUDA;
  EXPECT_EQ(copy({2, 3}, {3, 1}, {2, 3}),
            "`x` is on the device (cuda), but host code needs it on the cpu");
  x.dtype = to_dlpack(int32);
  EXPECT_EQ(copy({2, 3}, {3, 1}, {2, 3}), "`x` has dtype int32, but must have float32");
}

TEST(Array, TravelsThroughNpy) {
  const Array original = must(Array::of(float8_e5m2, {1, -2, 0.5, 57344}, {{2, 2}}));
  const Array back = must(Array::from_npy(original.to_npy(), float8_e5m2));
  EXPECT_THAT(back.to_doubles(), ElementsAre(1, -2, 0.5, 57344));
  EXPECT_THAT(back.shape(), ElementsAre(2, 2));
}

}  // namespace
}  // namespace flatir::runtime
