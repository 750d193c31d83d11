// A rule is applied on the strength of ranges. So two things are checked exhaustively: that ranges
// hold every value that they should, and that a rule is right for all values that it accepts.

#include <flatir/passes/optimize/rule.h>
#include <flatir/support/tests/testing.h>

namespace flatir::passes {
namespace {

using namespace ir;
using Assignment = std::array<Value, Pattern::kWildcards.size()>;

/// `std::nullopt` on a fault. Arithmetic on constants alone is done exactly, as the simplifier does
/// it.
std::optional<Value> value_of(const Pattern& pattern, const Assignment& values,
                              const Ranges& ranges, DType type) {
  if (pattern.kind == Pattern::Kind::Wildcard) return values[pattern.value];
  if (pattern.kind == Pattern::Kind::Bool) return Value::from_bool(pattern.value != 0);
  if (pattern.is_constant()) return Value::from_integer(type, range_of(pattern, ranges).min);
  const auto a = value_of(pattern.operands[0], values, ranges, type);
  const auto b = value_of(pattern.operands[1], values, ranges, type);
  if (!a || !b) return std::nullopt;
  const Result<Value> result = evaluate(pattern.op, *a, *b);
  return result ? std::optional(*result) : std::nullopt;
}

std::vector<Wide> samples(DType type) {
  if (type.is_bool()) return {0, 1};
  std::vector<Wide> values{max_of(type) - 1, max_of(type)};
  if (type.is_signed()) values.insert(values.end(), {min_of(type), min_of(type) + 1});
  const int reach = type.bits() == 8 ? 6 : 2;
  for (int value = type.is_signed() ? -reach : 0; value <= reach + (type.is_signed() ? 0 : 2);
       ++value)
    values.push_back(value);
  return values;
}

struct Verdict {
  int applied = 0;
  std::string counterexample;
};

class RuleCheck {
 public:
  RuleCheck(const Rule& rule, DType type, Verdict& verdict)
      : rule_(rule), type_(type), samples_(samples(type)), verdict_(verdict) {}

  void from(std::size_t wildcard) {
    if (wildcard == values_.size()) return check();
    if (!mentions(rule_.pattern, wildcard)) return from(wildcard + 1);
    for (const Wide sample : samples_) {
      values_[wildcard] = Value::from_integer(type_, sample);
      ranges_[wildcard] = Range::point(sample);
      from(wildcard + 1);
    }
  }

 private:
  static bool mentions(const Pattern& pattern, std::size_t wildcard) {
    if (pattern.kind == Pattern::Kind::Wildcard)
      return static_cast<std::size_t>(pattern.value) == wildcard;
    return !pattern.operands.empty() &&
           (mentions(pattern.operands[0], wildcard) || mentions(pattern.operands[1], wildcard));
  }

  void check() {
    if (!rule_.is_safe(ranges_, type_)) return;
    const std::optional<Value> before = value_of(rule_.pattern, values_, ranges_, type_);
    if (!before) return;
    ++verdict_.applied;
    if (value_of(rule_.result, values_, ranges_, type_) == before ||
        !verdict_.counterexample.empty())
      return;
    verdict_.counterexample = to_string(type_);
    for (std::size_t i = 0; i < values_.size(); ++i) {
      if (values_[i].type)
        verdict_.counterexample +=
            fmt::format(" {}={}", Pattern::kWildcards[i], to_string(values_[i]));
    }
  }

  const Rule& rule_;
  DType type_;
  std::vector<Wide> samples_;
  Verdict& verdict_;
  Assignment values_{};
  Ranges ranges_{};
};

Verdict judge(const Rule& rule) {
  Verdict verdict;
  const bool logical = rule.pattern.op == BinaryOp::And || rule.pattern.op == BinaryOp::Or;
  for (const DType type :
       logical ? std::vector{boolean} : std::vector{int8, uint8, int32, int64, uint64}) {
    RuleCheck(rule, type, verdict).from(0);
  }
  return verdict;
}

TEST(Rules, EachIsRightOnSmallIntegersAndAtTheEnds) {
  for (const Rule& rule : standard_rules()) {
    const Verdict verdict = judge(rule);
    EXPECT_EQ(verdict.counterexample, "") << rule.text;
    EXPECT_GT(verdict.applied, 0) << rule.text;
  }
}

TEST(Rules, AWrongOneIsCaught) {
  EXPECT_NE(judge(Rule("x % c % d -> x % d")).counterexample, "");
  EXPECT_NE(judge(Rule("x * c < d -> x < ceildiv(d, c)")).counterexample, "");
}

TEST(Rules, MergedConstantsMustFit) {
  const Rule merge("x + c + d -> x + (c + d)");
  const Range large = Range::point(1500000000);
  EXPECT_FALSE(merge.is_safe({Range::of(int32), {}, {}, large, large}, int32));
  EXPECT_TRUE(merge.is_safe({Range::of(int32), {}, {}, large, large}, int64));
}

/// Short progressions around zero and at the ends of the type.
std::vector<Range> progressions(DType type) {
  std::vector<Range> ranges;
  for (const Wide start : {min_of(type), Wide{-7}, Wide{-2}, Wide{-1}, Wide{0}, Wide{1}, Wide{4},
                           Wide{6}, max_of(type) - 8}) {
    if (!fits(start, type)) continue;
    ranges.push_back(Range::point(start));
    for (const std::int64_t step : {1, 3, 4}) {
      ranges.push_back({start, start + (2 * step), step,
                        static_cast<std::int64_t>(((start % step) + step) % step)});
    }
  }
  return ranges;
}

void check_operation(BinaryOp op, DType type, const Range& a, const Range& b) {
  const Range result = apply(op, a, b, type);
  for (Wide x = a.min; x <= a.max; x += a.modulus) {
    for (Wide y = b.min; y <= b.max; y += b.modulus) {
      const Value left = Value::from_integer(type, x);
      const Value right = Value::from_integer(type, y);
      const Result<Value> value = evaluate(op, left, right);
      if (value ? result.contains(value->integer()) : may_fault(op, a, b, type)) continue;
      FAIL() << to_string(op) << " of " << to_string(type) << " " << to_string(left) << ", "
             << to_string(right);
    }
  }
}

TEST(Range, HoldsEveryResultAndForeseesEveryFault) {
  for (const DType type : {int8, uint8, int64, uint64}) {
    const std::vector<Range> ranges = progressions(type);
    for (int op = 0; op <= static_cast<int>(BinaryOp::GE); ++op) {
      for (const Range& a : ranges) {
        for (const Range& b : ranges)
          ASSERT_NO_FATAL_FAILURE(check_operation(static_cast<BinaryOp>(op), type, a, b));
      }
    }
  }
}

TEST(Range, TracksDivisibility) {
  const Range stepped = apply(BinaryOp::Mul, {0, 100}, Range::point(24));
  EXPECT_EQ(apply(BinaryOp::Add, stepped, Range::point(7)).modulo(8), 7);
  EXPECT_EQ(apply(BinaryOp::BitwiseXor, stepped, {0, 64, 16, 0}).alignment(1024), 8);
  EXPECT_EQ(stepped.wrapped(uint8).modulo(3), std::nullopt);
}

}  // namespace
}  // namespace flatir::passes
