#include <flatir/support/strings.h>
#include <flatir/support/tests/testing.h>

namespace flatir::testing {
namespace {

TEST(Split, KeepsEmptyParts) {
  EXPECT_THAT(split("", ','), ElementsAre(""));
  EXPECT_THAT(split(",a,,b,", ','), ElementsAre("", "a", "", "b", ""));
}

TEST(Split, KeepsTuplesWholeOnlyIfAsked) {
  EXPECT_THAT(split("(1,2),3", ','), ElementsAre("(1", "2)", "3"));
  EXPECT_THAT(split("(1,(2,3)),4", ',', Parentheses::KeepWhole), ElementsAre("(1,(2,3))", "4"));
}

TEST(CommaList, SeparatesEveryItem) {
  EXPECT_EQ(comma_list(std::vector<int>()), "");
  EXPECT_EQ(comma_list(std::vector{1, 2, 3}), "1, 2, 3");
  EXPECT_EQ(comma_list(split(",b", ',')), ", b");
  EXPECT_EQ(comma_list(split("a b", ' '), in_backticks), "`a`, `b`");
}

}  // namespace
}  // namespace flatir::testing
