// The harness must fail whenever a suite is wrong, so each test here breaks one on purpose.

#include <flatir/golden/tests/harness.h>

#include <filesystem>

namespace flatir::testing {
namespace {

using namespace golden;
using ::testing::AllOf;

TEST_F(Harness, ABareScriptIsCheckedByItsTree) {
  folder.write("a/k.py", script(kRight));
  EXPECT_THAT(problems(), HasSubstr("k.tree.snap does not exist"));
  EXPECT_EQ(problems({.bless = true}), "");
  EXPECT_EQ(problems(), "");

  folder.write("a/k.py", script("for i in range(n): B[i] = A[i] - A[i]"));
  const std::string text = problems({});
  EXPECT_THAT(text, HasSubstr("k.tree.snap differs at functions['twice'].body[0].body[0].value\n"));
  EXPECT_THAT(text, HasSubstr("value: Add(ty=int32)\n+ "));
  EXPECT_THAT(text, ::testing::EndsWith("rerun with: flatir test " + folder / "a/k.py\n"));
}

TEST_F(Harness, OnlyTheKernelsOwnErrorIsTheOneExpected) {
  EXPECT_THAT(problems_of(script("B[0] = unknown"), "error = 'k.py'"),
              HasSubstr("expected an error"));
  EXPECT_THAT(
      problems_of(script(kRight),
                  "function = 'twice'\n[[run]]\ninputs = { A = [1], Bb = [1] }\nerror = 'E0'"),
      HasSubstr("no parameter `Bb`"));
  EXPECT_THAT(problems_of(script(kRight), "[[run]]\nerror = 'x'\nat_most.registers = 1"),
              HasSubstr("no warning or ceiling"));
}

TEST_F(Harness, InputsThatMakeNoTensorAreNotTheExpectedError) {
  const auto expecting = [&](std::string_view inputs) {
    return problems_of(
        script(kRight),
        fmt::format("function = 'twice'\n[[run]]\ninputs = {{ {} }}\nerror = 'E0401'", inputs));
  };
  EXPECT_THAT(expecting("A = 'randn', B = 0"), HasSubstr("the shape of `A` is unknown"));
  EXPECT_THAT(expecting("A = [0.5], B = 0"), HasSubstr("cannot hold 0.5"));
  EXPECT_THAT(expecting("n = 4, A = [[1, 2], [3, 4]], B = 0"), HasSubstr("but its list has"));
  EXPECT_EQ(expecting("A = [1], B = [1, 2]"), "");
}

TEST_F(Harness, CeilingsHoldUnderAForcedCheck) {
  problems_of(script("T.device_entry(launch=T.cuda.LaunchConfig(grid=1, block=3))\n"
                     "    i = T.cuda.thread_idx('x')\n    B[i] = 2 * A[i]"),
              std::string(kRun) + "at_most = { registers = 1, instructions = 1 }");
  EXPECT_THAT(problems({.device = engine::DeviceChoice::Simulator}), HasSubstr("instructions is"));
  const auto complaints = [&](bool check) {
    const std::string text = problems({.device = engine::DeviceChoice::Simulator, .check = check});
    return text.substr(0, text.find("rerun"));
  };
  EXPECT_EQ(complaints(true), complaints(false));
}

TEST_F(Harness, MovedLinesAndCommentsChangeNoSnapshot) {
  const std::string source = script(
      "T.device_entry(launch=T.cuda.LaunchConfig(grid=1, block=1))\n    assert n > 0\n    B[0] = "
      "A[0]");
  folder.write("k.py", source);
  folder.write("k.toml", "snapshots = ['tree', 'script', 'cuda', 'after-flatten']");
  ASSERT_EQ(problems({.bless = true}), "");
  folder.write("k.py", "# A note.\n\n" + source);
  EXPECT_EQ(problems(), "");
}

TEST_F(Harness, ASnapshotSurvivesAnEditor) {
  folder.write("k.py", script("B[0] = A[0]"));
  ASSERT_EQ(problems({.bless = true}), "");
  std::string saved = "\uFEFF";
  const Bytes blessed = must(read_file(folder / "k.tree.snap"));
  for (const char c : blessed.view()) saved += c == '\n' ? " \r\n" : std::string(1, c);
  folder.write("k.tree.snap", saved + "\r\n");
  EXPECT_EQ(problems(), "");
}

TEST_F(Harness, BlessingHidesNoWrongResult) {
  folder.write("k.py", script("for i in range(n): B[i] = A[i] + 2"));
  folder.write("k.toml", kRun);
  EXPECT_THAT(
      problems({.bless = true}),
      HasSubstr("the output `B`: 2 of 3 elements differ; the worst, at [0], is 3 instead of 2"));
  EXPECT_FALSE(std::filesystem::exists(folder / "k.tree.snap"));
}

TEST_F(Harness, ReportsSnapshotsThatNoCaseAsksFor) {
  EXPECT_EQ(problems_of(script(kRight), kRun), "");
  folder.write("gone.tree.snap", "");
  folder.write("k.cuda.snap", "");
  const std::string text = problems({.bless = true});
  EXPECT_THAT(text, HasSubstr("no case asks for " + folder / "gone.tree.snap"));
  EXPECT_THAT(text, HasSubstr("no case asks for " + folder / "k.cuda.snap"));
  EXPECT_EQ(problems({.prune = true}), "");
  EXPECT_EQ(problems(), "");
}

TEST_F(Harness, FindsUnwrittenOutputsAndChangedInputs) {
  EXPECT_THAT(
      problems_of(script("B[0] = 0"),
                  "[[run]]\nfunction = 'twice'\ninputs.A = [1, 2, 3]\noutputs.B.values = 0"),
      HasSubstr("2 of 3 elements were never written, the first at [1]"));
  EXPECT_THAT(problems_of(script("pass", "pass"), kRun),
              HasSubstr("`plain` does not write all of `B`"));
  EXPECT_THAT(problems_of(script(fmt::format("{}; A[i] = 2", kRight)), kRun),
              HasSubstr("the input `A` was changed: 2 of 3"));
}

TEST_F(Harness, FailsAResultThatDependsOnTheOutputsOldValue) {
  const auto folding = [](std::string_view dtype, std::string_view body) {
    return fmt::format(
        "@T.function\ndef f(A: T.Tensor((1,), '{0}'), B: T.Tensor((1,), '{0}')):\n  {1}\n", dtype,
        body);
  };
  const std::string_view run = "[[run]]\ninputs.A = [3]\noutputs.B = { values = [3] }\n";
  for (const std::string_view body : {"B[0] = T.max(B[0], A[0])", "B[0] = T.min(B[0], A[0])"})
    EXPECT_THAT(problems_of(folding("float32", body), run),
                HasSubstr("depends on what an output held"));
  EXPECT_THAT(problems_of(folding("int8", "B[0] = T.max(B[0], A[0])"), run),
              HasSubstr("depends on what an output held"));
  EXPECT_EQ(problems_of(folding("float32", "B[0] = 0; B[0] = T.max(B[0], A[0])"), run), "");
}

TEST_F(Harness, RefusesAReferenceThatTheDtypeWouldTurnIntoAnother) {
  const auto problems_with = [&](std::string_view dtype, std::string_view result,
                                 std::string_view expected) {
    return problems_of(
        fmt::format("@T.function\ndef f(B: T.Tensor((1,), '{}')):\n  B[0] = {}\n", dtype, result),
        fmt::format("[[run]]\noutputs.B = {{ values = {} }}\n", expected));
  };
  EXPECT_THAT(problems_with("float4_e2m1fn", "6", "nan"), HasSubstr("nan would become 6.0"));
  EXPECT_THAT(problems_with("float8_e4m3fn", "448", "inf"), HasSubstr("inf would become 448.0"));
  EXPECT_THAT(problems_with("float8_e8m0fnu", "1", "-1"), HasSubstr("-1 would become 1.0"));
  EXPECT_EQ(problems_with("float4_e2m1fn", "6", "6"), "");
}

TEST_F(Harness, RefusesCasesThatAreMisspeltOrCheckNothing) {
  EXPECT_THAT(problems(), HasSubstr("holds no case"));
  const std::pair<std::string, const char*> mistakes[] = {
      {"", "this case checks nothing"},
      {"[[run]]\ninputs.A = [1]", "this run checks nothing"},
      {"[[runs]]", "unknown key `runs`"},
      {std::string(kRun) + "seedz = 1", "k.toml:5:1\n5 | seedz = 1"},
      {std::string(kRun) + "at_most.register = 1", "unknown key `register`"},
      {std::string(kRun) + "sweep.input.A = [1]", "unknown key `input`"},
      {std::string(kRun) + "sweep.arch = []", "a list of values to sweep"},
      {std::string(kRun) + "inputs.C = 1", "has no parameter `C`"},
      {std::string(kRun) + "define.N = 1", "-D N is not used"},
      {std::string(kRun) + "function = 'plain'", "cannot be its own reference"},
      {std::string(kRun) + "check = 1", "expected true or false"},
      {"[[run]]\noutputs.B = { values = 1, rtoll = 1 }", "unknown key `rtoll`"},
      {"[[run]]\noutputs.B = { rtol = 1 }", "needs exactly one of"},
      {"allow = ['weak']", "the nearest name is `weak-reference`"},
      {"deny = ['data-rice']", "the nearest name is `data-race`"},
      {"allow = ['deadlock']", "`deadlock` stops the kernel"},
      {"seeds = 0", "expected a count of 1 or more"},
      {"define.K.x = 1", "expected a number, a string, a list"},
      {"error = ''", "a string that is not empty"},
      {"error = 'E0201'", "but the script compiles"},
      {"x = ", "E0601"},
  };
  for (const auto& [toml, message] : mistakes)
    EXPECT_THAT(problems_of(script(kRight), toml), HasSubstr(message));
}

TEST_F(Harness, AnExpectedErrorMustBeTheRightOne) {
  const std::string source = script("assert n > 1, 'too short'");
  const auto run = [](int n, std::string_view error) {
    return fmt::format(
        "[[run]]\nfunction = 'twice'\ninputs = {{ n = {}, A = 0, B = 0 }}\nerror = '{}'", n, error);
  };
  EXPECT_EQ(problems_of(source, run(1, "RuntimeError: too short")), "");
  EXPECT_THAT(problems_of(source, run(1, "n > 1")), HasSubstr("expected an error with \"n > 1\""));
  EXPECT_THAT(problems_of(source, run(2, "too short")), HasSubstr("it succeeds"));
}

TEST_F(Harness, ALineNumberIsNotPartOfAnError) {
  const std::string source = std::string(60, '\n') + script("B[0] = unknown");
  EXPECT_THAT(problems_of(source, "error = '64'"),
              AllOf(HasSubstr("expected an error"), HasSubstr("k.py:64:")));
  EXPECT_EQ(problems_of(source, "error = '`unknown`'"), "");
}

TEST_F(Harness, HonoursTolerancesOnIntegers) {
  const auto off_by_three = [&](std::string_view tolerance) {
    return problems_of(
        script("for i in range(n): B[i] = A[i] * 2 + 3"),
        fmt::format("[[run]]\ninputs.A = [50, 60]\noutputs.B = {{ function = 'plain'{} }}",
                    tolerance));
  };
  for (const char* enough :
       {", atol = 3", ", ulps = 3", ", rtol = 0.04", ", atol = 2, rtol = 0.01"})
    EXPECT_EQ(off_by_three(enough), "") << enough;
  for (const char* tight : {"", ", atol = 2.9", ", ulps = 2", ", rtol = 0.02"})
    EXPECT_THAT(off_by_three(tight), HasSubstr("2 of 2 elements differ")) << tight;
}

TEST_F(Harness, MultipliesIntegersExactly) {
  const auto product = [&](std::string_view factor, std::string_view result) {
    return problems_of(
        fmt::format("M = T.Tensor((1, 1), T.int64)\n@T.function\ndef f(A: M, D: M): D[0, 0] = {}",
                    result),
        fmt::format("[[run]]\ninputs.A = {}\noutputs.D.matmul = ['A', 'A']", factor));
  };
  // (2^30 + 1)^2 = 2^60 + 2^31 + 1, of which float64 drops the 1.
  EXPECT_EQ(product("1073741825", "1152921506754330625"), "");
  EXPECT_THAT(product("1073741825", "1152921506754330624"), HasSubstr("1 of 1 elements differ"));
  EXPECT_THAT(product("4294967296", "0"), HasSubstr("the product at [0, 0] does not fit in int64"));
}

TEST_F(Harness, MatmulBroadcastsBatches) {
  // D is given, so that only the reference computes anything. The values are NumPy's.
  const auto product = [&](std::string_view factors, std::string_view values) {
    return problems_of(
        "@T.function\ndef f(A: T.Tensor((2, 1, 1, 2), T.int32), B: T.Tensor((3, 2, 2), T.int32), "
        "C: T.Tensor((2, 2, 2), T.int32), D: T.Tensor((2, 3, 1, 2), T.int32)): pass",
        fmt::format("allow = ['weak-reference']\n[[run]]\noutputs.D.matmul = {}\n"
                    "inputs = {{ A = [1, 2, 3, 4], B = [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12], "
                    "C = 1, D = {} }}",
                    factors, values));
  };
  constexpr std::string_view kPlain = "[7, 10, 19, 22, 31, 34, 15, 22, 43, 50, 71, 78]";
  EXPECT_EQ(product("['A', 'B']", kPlain), "");
  EXPECT_EQ(product("['A', 'B.T']", "[5, 11, 17, 23, 29, 35, 11, 25, 39, 53, 67, 81]"), "");
  EXPECT_THAT(product("['A', 'B.T']", kPlain), HasSubstr("12 of 12 elements differ"));
  EXPECT_THAT(product("['B', 'C']", kPlain), HasSubstr("(3,) and (2,) do not broadcast"));
  EXPECT_THAT(product("['B', 'B']", kPlain), HasSubstr("but its reference has (3, 2, 2)"));
}

TEST_F(Harness, FastMathIsForARunOrItsCase) {
  constexpr std::string_view kHalve = R"(
@T.function
def halve(X: T.Tensor((1,))):
    T.device_entry(launch=T.cuda.LaunchConfig(grid=1, block=1))
    X[0] *= 0.5
)";
  const std::string run = "[[run]]\ninputs.X = 2e-40\noutputs.X = { values = 1e-40, ulps = 1 }\n";
  EXPECT_EQ(problems_of(kHalve, run), "");
  EXPECT_THAT(problems_of(kHalve, run + "fast_math = true"), HasSubstr("is 0.0 instead of"));
  EXPECT_THAT(problems_of(kHalve, "fast_math = true\n" + run), HasSubstr("is 0.0 instead of"));
  EXPECT_EQ(problems_of(kHalve, "fast_math = true\n" + run + "fast_math = false"), "");

  folder.write("k.toml", "fast_math = true\nsnapshots = ['ptx']");
  EXPECT_EQ(problems({.bless = true, .deny_warnings = true}), "");
  folder.write("k.toml", "snapshots = ['ptx']");
  EXPECT_THAT(problems(), HasSubstr("mul.ftz.f32"));
}

TEST_F(Harness, NamesTheFailingPointOfASweep) {
  const std::string text = problems_of("K = 0\n" + script("for i in range(n): B[i] = A[i] * K"),
                                       "[[run]]\ninputs.A = 1\noutputs.B.function = 'plain'\nsweep "
                                       "= { define.K = [2, 3], inputs.n = [0, 4] }");
  EXPECT_THAT(text, HasSubstr("in the run at line 2 with K=3, n=4:\n"));
  EXPECT_EQ(text.find("in the run"), text.rfind("in the run"));
}

TEST_F(Harness, HoldsCeilings) {
  const std::string source = script(
      "T.device_entry(launch=T.cuda.LaunchConfig(grid=1, block=3))\n    i = "
      "T.cuda.thread_idx('x')\n    B[i] = A[i] * 2");
  EXPECT_EQ(problems_of(source, std::string(kRun) +
                                    "at_most = { registers = 32, global_written_bytes = 12 }"),
            "");
  const std::string text = problems_of(
      source, std::string(kRun) + "at_most = { registers = 1, global_written_bytes = 11 }");
  EXPECT_THAT(text, HasSubstr("above the ceiling of 1\n"));
  EXPECT_THAT(text, HasSubstr("global_written_bytes is 12, above the ceiling of 11"));
}

TEST(Reports, QuoteTheFoldersOfARerun) {
  EXPECT_EQ((Options{.include_dirs = {"lib", "my $lib"}}.flags()), " -I lib -I 'my $lib'");
}

TEST(Reports, KeepHostileTextAsText) {
  const std::vector<Verdict> verdicts{
      {"a<b", "it's.py", "", {{"\"x\" & </pre>\x01\xFF\n- old\n+ new", {{"#."}, "legend"}}}},
      {.name = "fine"},
      {.name = "later", .skipped = true}};
  EXPECT_EQ(tally(verdicts), "1 passed, 1 failed, 1 skipped");
  EXPECT_THAT(explain(verdicts[0], true), HasSubstr("\033[31m- old\033[0m\n"));
  EXPECT_THAT(explain(verdicts[0]), HasSubstr(R"(flatir test 'it'\''s.py')"));
  EXPECT_THAT(junit_report(verdicts), HasSubstr(R"(tests="3" failures="1" skipped="1")"));
  for (const std::string& report : {junit_report(verdicts), html_report(verdicts)}) {
    EXPECT_THAT(report, HasSubstr("a&#60;b"));
    EXPECT_THAT(report, HasSubstr("&#34;x&#34; &#38; &#60;/pre&#62;\uFFFD\uFFFD\n"));
  }
  EXPECT_THAT(html_report(verdicts), HasSubstr(R"(<rect x="0" y="0")"));
}

}  // namespace
}  // namespace flatir::testing
