#include <flatir/support/tests/testing.h>

namespace flatir::testing {
namespace {

TEST(Diagnostic, UnderlinesCharactersNotBytes) {
  const Diagnostic diagnostic = error(Code::Type, "cannot add {}", "a tensor")
                                    .at({"k.py", {2, 11, 2, 16}}, "here")
                                    .help("index it");
  EXPECT_EQ(render(diagnostic, {{"k.py", "pass\r\ngröße = A + 1\r\n"}}),
            "error[E0201]: cannot add a tensor\n"
            " --> k.py:2:11\n"
            "2 | größe = A + 1\n"
            "  |         ^^^^^ here\n"
            "  = help: index it\n");
}

TEST(Diagnostic, SaysAFindingsNameCountAndSeed) {
  const auto notes = [](FindingTag finding, std::optional<std::uint64_t> seed) {
    Diagnostic diagnostic(Code::Simulation, "");
    diagnostic.finding = std::move(finding);
    diagnostic.seed = seed;
    const std::string text = render(diagnostic);
    return text.substr(text.find('\n') + 1);
  };
  EXPECT_EQ(notes({"race", "data-race", 80}, 2),
            "  = note: this is `data-race`, seen 80 times under seed 2\n");
  EXPECT_EQ(notes({"race", "data-race"}, {}), "  = note: this is `data-race`\n");
  EXPECT_EQ(notes({"deadlock", "deadlock"}, 0), "  = note: seen under seed 0\n");
  EXPECT_EQ(notes({"deadlock", "deadlock"}, {}), "");
}

TEST(Diagnostic, NamesThePlaceWhenTheSourceIsGone) {
  EXPECT_EQ(render(error(Code::Fault, "division by zero").at({"k.py", {12, 5, 12, 9}}, "this")),
            "error[E0403]: division by zero\n  --> k.py:12:5: this\n");
}

TEST(Diagnostic, QuotesOnlyPartOfAHugeLine) {
  const Diagnostic diagnostic = error(Code::Limit, "long").at({"k.py", {1, 50000, 1, 90000}});
  EXPECT_LT(render(diagnostic, {{"k.py", std::string(100000, 'x')}}).size(), 600U);
}

TEST(Result, TryPassesTheErrorUp) {
  const auto halve = [](int value) -> Result<int> {
    if (value % 2 != 0) return error(Code::Argument, "{} is odd", value);
    return value / 2;
  };
  const auto quarter = [&](int value) -> Result<int> { return halve(TRY(halve(value))); };
  EXPECT_EQ(must(quarter(12)), 3);
  EXPECT_THAT(failure(quarter(7)), HasSubstr("7 is odd"));
}

}  // namespace
}  // namespace flatir::testing
