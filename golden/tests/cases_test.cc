// One test for each of the project's own cases. `flatir test golden/cases --bless` accepts a
// change.

#include <flatir/golden/report.h>
#include <flatir/support/tests/testing.h>

#include <algorithm>

namespace flatir::golden {

void PrintTo(const CaseFiles& files, std::ostream* out) { *out << files.name; }

namespace {

class Cases : public ::testing::TestWithParam<CaseFiles> {};

TEST_P(Cases, Pass) {
  const Verdict verdict = run_case(GetParam());
  EXPECT_TRUE(verdict.problems.empty()) << explain(verdict);
}

std::string test_name(const ::testing::TestParamInfo<CaseFiles>& info) {
  std::string name = info.param.name;
  std::ranges::replace_if(name, [](unsigned char c) { return std::isalnum(c) == 0; }, '_');
  return name;
}

INSTANTIATE_TEST_SUITE_P(
    Golden, Cases,
    ::testing::ValuesIn(testing::must(find_cases(testing::source_path("golden/cases")))),
    test_name);

}  // namespace
}  // namespace flatir::golden
