// The rewriter keeps the nodes that no rule changes. What a pass gives must not show that.

#include <flatir/ir/tests/scripts.h>
#include <flatir/passes/rewriter.h>

namespace flatir::passes {
namespace {

using namespace flatir::testing;
using namespace ir;

Function function_with(std::string_view lines) { return must(parsed(function_of(lines))["f"]); }

TEST(Rewriter, WithNoRuleGivesTheSameBytes) {
  const Function f = function_with(
      "V = T.decl_buffer((n,), 'float32', data=A.data)\nfor i in range(n):\n V[i] = A[i] * 2");
  EXPECT_EQ(must(rewrite(f, {})).tree().bytes().view(), f.tree().bytes().view());
}

TEST(Rewriter, MakesNoSecondNodeForAConstantThatItKept) {
  const auto to_seven = [](Builder& out, IntImm number) {
    return number.as_int() == 5 ? std::optional(out.expr(7)) : std::nullopt;
  };
  const Function found = must(rewrite(function_with("M[7, 5] = 7"), {}, to_seven));
  EXPECT_EQ(found.tree().stripped().bytes().view(),
            function_with("M[7, 7] = 7").tree().stripped().bytes().view());
}

TEST(Rewriter, RefusesAKeptUseWhoseDefinitionIsGone) {
  const auto drop = [](Builder&, Bind) { return Outcome::Replaced; };
  EXPECT_THAT(failure(rewrite(function_with("v = k + 1\nM[0, 0] = v * 2"), {}, drop)),
              HasSubstr("`v` is not in scope"));
}

TEST(Rewriter, RefusesAKeptStatementThatHasLeftItsLoop) {
  const auto unwrap = [](Builder& out, While loop) {
    out.emit(loop.body());
    return Outcome::Replaced;
  };
  EXPECT_THAT(failure(rewrite(function_with("while k > 0:\n break"), {}, unwrap)),
              HasSubstr("`break` is outside a loop"));
}

TEST(Rewriter, ChecksTheUsersOfWhatARuleChanged) {
  const auto to_float = [](Builder& out, IntImm number) {
    return number.as_int() == 5 ? std::optional(out.expr(5.0)) : std::nullopt;
  };
  EXPECT_THAT(failure(rewrite(function_with("M[0, 0] = (k + 5) * 2"), {}, to_float)),
              HasSubstr("not defined on int32 and float32"));
}

TEST(Rewriter, GivesEachCopyOfABodyItsOwnVariables) {
  const Function f = function_with("for i in range(2):\n v = M[0, 0] + 1\n M[0, 0] = v");
  const Function expected =
      function_with("v = M[0, 0] + 1\nM[0, 0] = v\nw = M[0, 0] + 1\nM[0, 0] = w");
  const auto rewrite_twice = [](Rewriter& rewriter, For loop) {
    rewriter.emit(loop.body());
    rewriter.emit(loop.body());
    return Outcome::Replaced;
  };
  const auto emit_twice = [](Builder& out, For loop) {
    out.emit(loop.body());
    out.emit(loop.body());
    return Outcome::Replaced;
  };
  EXPECT_TRUE(structural_equal(must(rewrite(f, {}, rewrite_twice)), expected));
  EXPECT_TRUE(structural_equal(must(rewrite(f, {}, emit_twice)), expected));
}

}  // namespace
}  // namespace flatir::passes
