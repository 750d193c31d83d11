#include <flatir/golden/compare.h>
#include <flatir/golden/diff.h>
#include <flatir/ir/script.h>
#include <flatir/support/tests/testing.h>

#include <cmath>

namespace flatir::testing {
namespace {

using namespace golden;
using ir::Value;
using runtime::Array;

TEST(Compare, CountsUlpsAndTolerances) {
  const auto half = [](double value) { return Value::from_double(ir::float16, value); };
  EXPECT_TRUE(matches(half(1), half(1 + 0x1p-10), Ulps{1}));
  EXPECT_FALSE(matches(half(1), half(1 + 0x1p-9), Ulps{1}));
  EXPECT_FALSE(matches(half(0.0), half(-0.0), Ulps{0}));
  EXPECT_FALSE(matches(half(65504), half(HUGE_VAL), Ulps{9}));
  EXPECT_TRUE(matches(half(NAN), half(-NAN), Ulps{0}));
  EXPECT_FALSE(matches(half(NAN), half(1), Close{1e9, 1e9}));
  EXPECT_TRUE(matches(half(103), half(100), Close{0.02, 1}));
  EXPECT_FALSE(matches(half(104), half(100), Close{0.02, 1}));
  EXPECT_TRUE(matches(half(0), half(0), Close{HUGE_VAL, 0}));
}

TEST(Compare, TellsNeighbouring64BitIntegersApart) {
  const auto whole = [](std::int64_t value) { return Value::from_integer(ir::int64, value); };
  EXPECT_FALSE(matches(whole(INT64_MAX), whole(INT64_MAX - 1), default_tolerance(ir::int64)));
  EXPECT_TRUE(matches(whole(INT64_MAX), whole(INT64_MAX - 2), Close{0, 2}));
  EXPECT_FALSE(matches(whole(INT64_MAX), whole(INT64_MAX - 3), Close{0, 2}));
  EXPECT_FALSE(matches(whole(INT64_MAX), whole(INT64_MIN), Ulps{1}));
  EXPECT_TRUE(matches(Value{ir::uint64, UINT64_MAX - 1}, Value{ir::uint64, UINT64_MAX}, Ulps{1}));
  EXPECT_FALSE(matches(Value{ir::uint64, UINT64_MAX - 2}, Value{ir::uint64, UINT64_MAX}, Ulps{1}));

  constexpr std::int64_t kHalf = (std::int64_t{1} << 61) + 1;
  EXPECT_TRUE(matches(whole(kHalf), whole(2 * kHalf), Close{0.5, 0}));
  EXPECT_FALSE(matches(whole(kHalf - 1), whole(2 * kHalf), Close{0.5, 0}));

  const auto real = [](double value) { return Value::from_double(ir::float64, value); };
  EXPECT_FALSE(matches(whole(kHalf), real(0x1p61), Ulps{}));
  EXPECT_FALSE(matches(whole(1), real(HUGE_VAL), Close{1, 1}));
}

TEST(Compare, MapsWhereAMatrixIsWrong) {
  const Array expected = must(Array::zeros(ir::float32, {32, 4}));
  Array actual = must(expected.clone());
  for (const int position : {1, 5, 127})
    actual.set(position, Value{ir::int32, position == 5 ? 9U : 1U});
  const Mismatch mismatch = compare(actual, expected, Ulps{}).value_or(Mismatch());
  EXPECT_EQ(mismatch.summary,
            "3 of 128 elements differ; the worst, at [1, 1], is 9.0 instead of 0.0");
  ASSERT_EQ(mismatch.map.rows.size(), 16);
  EXPECT_EQ(mismatch.map.rows[0] + mismatch.map.rows[1] + mismatch.map.rows[15], ".#.........5");
}

TEST(Diff, ARemovedStatementLeavesItsNeighboursUnchanged) {
  const std::string before =
      "SeqStmt\n├── seq[0]: While\n│   ├── seq[0]: Break()\n│   └── seq[1]: Continue()\n└── "
      "seq[1]: Return\n";
  const std::string after =
      "SeqStmt\n├── seq[0]: While\n│   └── seq[0]: Break()\n└── seq[1]: Return\n";
  EXPECT_EQ(first_changed_node(before, after), "[0][1]");
  EXPECT_THAT(diff_lines(before, after),
              HasSubstr("  │   ├── seq[0]: Break()\n- │   └── seq[1]: Continue()\n  └── seq[1]"));
}

TEST(Diff, ShowsEachChangeWithItsContext) {
  EXPECT_EQ(diff_lines("a\nb\nc\nd\ne\nf\ng\nh\n", "A\nb\nc\nd\ne\nf\ng\nx\nh\n"),
            "@@ line 1\n- a\n+ A\n  b\n  c\n@@ line 6\n  f\n  g\n+ x\n  h\n");
  EXPECT_EQ(diff_lines("a\nb\n", "", 1), "@@ line 1\n- a\n... and more\n");
}

}  // namespace
}  // namespace flatir::testing
