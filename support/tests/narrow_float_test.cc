#include <flatir/support/narrow_float.h>
#include <flatir/support/tests/testing.h>

#include <bit>
#include <cmath>
#include <random>

namespace flatir::testing {
namespace {

TEST(NarrowFloat, KnownEncodings) {
  EXPECT_EQ(encode(1.0, kFloat16), 0x3C00U);
  EXPECT_EQ(encode(-HUGE_VAL, kFloat16), 0xFC00U);
  EXPECT_EQ(encode(65519.0, kFloat16), 0x7BFFU);
  EXPECT_EQ(encode(65520.0, kFloat16), 0x7C00U);
  EXPECT_EQ(encode(-0.0, kBFloat16), 0x8000U);
  EXPECT_EQ(encode(448.0, kFloat8E4M3), 0x7EU);
  EXPECT_EQ(encode(1e9, kFloat8E4M3, Overflow::Saturate), 0x7EU);
  EXPECT_EQ(encode(HUGE_VAL, kFloat8E5M2, Overflow::Saturate), 0x7BU);
  EXPECT_TRUE(std::isnan(decode(encode(NAN, kFloat8E4M3, Overflow::Saturate), kFloat8E4M3)));
}

TEST(NarrowFloat, EveryMidpointRoundsToTheEvenNeighbour) {
  for (const FloatFormat format : {kFloat16, kBFloat16, kFloat8E5M2, kFloat8E4M3}) {
    for (std::uint32_t low = 0; std::isfinite(decode(low + 1, format)); ++low) {
      const double middle = (decode(low, format) + decode(low + 1, format)) / 2;
      ASSERT_EQ(encode(std::nextafter(middle, 0.0), format), low);
      ASSERT_EQ(encode(middle, format), low + (low % 2));
      ASSERT_EQ(encode(std::nextafter(middle, HUGE_VAL), format), low + 1);
    }
  }
}

TEST(NarrowFloat, Float32AgreesWithTheProcessor) {
  std::mt19937_64 random(1);
  for (int trial = 0; trial < 100000; ++trial) {
    const double value = std::ldexp(static_cast<double>(random()), -220 + (trial % 290));
    const auto narrow = static_cast<float>(value);
    ASSERT_EQ(encode(value, kFloat32), std::bit_cast<std::uint32_t>(narrow)) << value;
    ASSERT_EQ(decode(std::bit_cast<std::uint32_t>(narrow), kFloat32), narrow);
  }
}

}  // namespace
}  // namespace flatir::testing
