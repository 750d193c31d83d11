#include <flatir/ir/value.h>
#include <flatir/support/tests/testing.h>

#include <cmath>

namespace flatir::ir {
namespace {

using namespace flatir::testing;
using enum BinaryOp;

std::string compute(BinaryOp op, DType type, double a, double b) {
  const Result<Value> result =
      evaluate(op, Value::from_double(type, a), Value::from_double(type, b));
  return result ? to_string(*result) : result.error().message;
}

TEST(Value, DivisionRoundsAsItsNameSays) {
  for (int a = -9; a <= 9; ++a) {
    for (const int b : {-4, -3, -1, 1, 3, 4}) {
      const auto floor = static_cast<int>(std::floor(1.0 * a / b));
      EXPECT_EQ(compute(FloorDiv, int32, a, b), std::to_string(floor));
      EXPECT_EQ(compute(FloorMod, int32, a, b), std::to_string(a - (floor * b)));
      EXPECT_EQ(compute(CeilDiv, int32, a, b),
                std::to_string(static_cast<int>(std::ceil(1.0 * a / b))));
      EXPECT_EQ(compute(Div, int32, a, b), std::to_string(a / b));
    }
  }
}

TEST(Value, SignedFaultsAndUnsignedWraps) {
  EXPECT_THAT(compute(Add, int8, 127, 1), HasSubstr("overflows int8"));
  EXPECT_THAT(compute(FloorDiv, int32, -2147483648.0, -1), HasSubstr("overflows int32"));
  EXPECT_THAT(compute(FloorMod, uint8, 1, 0), HasSubstr("by zero"));
  EXPECT_THAT(compute(LShift, int16, 1, 16), HasSubstr("cannot shift int16 by 16"));
  EXPECT_EQ(compute(Sub, uint8, 0, 1), "255");
  EXPECT_EQ(compute(Mul, uint64, 1e30, 1e30), "1");
  EXPECT_EQ(compute(RShift, int8, -8, 1), "-4");
}

TEST(Value, MinAndMaxSkipNanAndOrderZeros) {
  EXPECT_EQ(compute(Min, float16, NAN, 2), "2.0");
  EXPECT_EQ(compute(Max, float32, 2, NAN), "2.0");
  EXPECT_EQ(compute(Min, float64, 0.0, -0.0), "-0.0");
  EXPECT_EQ(compute(Max, bfloat16, -0.0, 0.0), "0.0");
}

TEST(Value, CastsSaturateAndRoundOnce) {
  EXPECT_EQ(cast(Value::from_double(float32, -1e10), int32).integer(), INT32_MIN);
  EXPECT_EQ(cast(Value::from_double(float32, NAN), int64).integer(), 0);
  EXPECT_EQ(cast(Value::from_double(float32, -1.9), int8).integer(), -1);
  EXPECT_EQ(to_string(cast(Value::from_double(float32, INFINITY), float8_e4m3fn)), "448.0");
  // Just above a tie of float32, by a bit that a double would lose.
  const Value above_tie = Value::from_integer(int64, (1LL << 60) + (1LL << 36) + 1);
  EXPECT_EQ(cast(above_tie, float32).to_double(), std::ldexp(1, 60) + std::ldexp(1, 37));
}

TEST(Value, FusedMultiplyAddRoundsOnce) {
  const float near_one = 1.0F + std::ldexp(1.0F, -12);
  for (const float c : {-1.0F, 1e-30F, -1e-30F}) {
    const Value factor = Value::from_double(float32, near_one);
    EXPECT_EQ(fused_multiply_add(factor, factor, Value::from_double(float32, c)).to_double(),
              std::fma(near_one, near_one, c));
  }
}

TEST(Value, PrintsAsPythonDoes) {
  EXPECT_EQ(to_string(Value::from_double(float32, 0.1)), "0.1");
  EXPECT_EQ(to_string(Value::from_double(float32, 1e-5)), "1e-05");
  EXPECT_EQ(to_string(Value::from_double(float64, 0.1 + 0.2)), "0.30000000000000004");
  EXPECT_EQ(to_string(Value::from_double(float16, 65504)), "65504.0");
  EXPECT_EQ(to_string(Value::from_double(float16, -INFINITY)), "-inf");
}

}  // namespace
}  // namespace flatir::ir
