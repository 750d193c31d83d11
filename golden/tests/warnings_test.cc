// A case that passes while it proves less than it seems to must warn, and any other must not.

#include <flatir/golden/tests/harness.h>

#include <fmt/format.h>

#include <filesystem>

namespace flatir::testing {
namespace {

using namespace golden;

class Warnings : public Harness {
 protected:
  /// The warnings of a passing case, whose function and reference both compute `Y[i] = formula`.
  std::string warnings(std::string_view formula, std::string_view toml) {
    folder.write("k.py", fmt::format(R"(
dtype = "float32"
@T.function
def f[n](X: T.Tensor((n,), dtype), Y: T.Tensor((n,), dtype)):
    for i in range(n): Y[i] = {0}
@T.function
def same[n](X: T.Tensor((n,), dtype), Y: T.Tensor((n,), dtype)):
    for i in range(n): Y[i] = {0}
@T.function
def nothing(): pass
@T.function
def identity(x: T.float16) -> T.float16: return x
)",
                                     formula));
    folder.write("k.toml", fmt::format("function = 'f'\n{}", toml));
    const Verdict verdict =
        run_case(must(find_cases(folder.path())).at(0), {.bless = true, .prune = true});
    EXPECT_EQ(explain(verdict), "") << toml;
    return fmt::to_string(fmt::join(verdict.warnings, ""));
  }

  static std::string run(std::string_view inputs, std::string_view output = "function = 'same'",
                         std::string_view more = "") {
    return fmt::format("[[run]]\ninputs = {{ {} }}\noutputs.Y = {{ {} }}\n{}\n", inputs, output,
                       more);
  }

  static constexpr std::string_view kRandom = "n = 32, X = 'randn'";
  static constexpr std::string_view kInPlace = "n = 32, X = 'randn', Y = 'randn'";
  static constexpr std::string_view kSame = "function = 'same'";
};

TEST_F(Warnings, ZerosWouldPass) {
  const auto warns = HasSubstr("zeros would pass for `Y`");
  EXPECT_THAT(warnings("X[i] * X[i] / 4000000.0", run(kRandom)), warns);
  for (const char* tolerance :
       {"atol = inf", "rtol = inf", "atol = 1e3", "rtol = 1", "ulps = 4_000_000_000"})
    EXPECT_THAT(warnings("X[i]", run(kRandom, fmt::format("{}, {}", kSame, tolerance))), warns);
  EXPECT_THAT(
      warnings("X[i]", run(kRandom, "function = 'same', atol = 8", "define.dtype = 'int8'")),
      warns);
  EXPECT_THAT(warnings("X[i]", run("X = [1e-7, 2e-7]", "values = [1e-7, 2e-7]")), warns);
  EXPECT_THAT(warnings("X[i]", run("X = [1, nan]", "function = 'same', atol = inf")), warns);
  EXPECT_THAT(warnings("X[i]", run("n = 4, X = 'zeros'")), warns);
  EXPECT_THAT(warnings("X[i]", run("X = [1e-9]", "values = 1e-9", "define.dtype = 'float16'")),
              warns);
  EXPECT_THAT(warnings("X[i]", run("X = [0]", "values = 0, atol = 1e9")),
              HasSubstr("far from zero"));
}

TEST_F(Warnings, TheReferenceIsNotFinite) {
  EXPECT_THAT(warnings("T.sqrt(-1.0 - X[i] * X[i])", run(kRandom)),
              HasSubstr("the reference of `Y` is NaN everywhere"));
  EXPECT_THAT(warnings("X[i] * X[i]", run("X = [300, 400]", kSame, "define.dtype = 'float16'")),
              HasSubstr("the reference of `Y` is finite nowhere"));
}

TEST_F(Warnings, AnOutputWouldPassUnchanged) {
  const auto warns = HasSubstr("`Y` would pass unchanged");
  EXPECT_THAT(warnings("Y[i] + X[i] * 1e-6", run(kInPlace)), warns);
  EXPECT_THAT(warnings("Y[i] + X[i]", run("n = 32, X = 'zeros', Y = 'randn'")), warns);
  EXPECT_EQ(warnings("Y[i] + X[i]", run(kInPlace)), "");
}

TEST_F(Warnings, NothingIsCompared) {
  EXPECT_THAT(warnings("X[i]", run("n = 0, X = 'randn'")), HasSubstr("`Y` is empty in every run"));
  EXPECT_THAT(warnings("X[i]", "[[run]]\nfunction = 'nothing'\nreturns = []"),
              HasSubstr("compares no value"));
  const auto returning = [&](std::string_view number) {
    return warnings(
        "X[i]",
        fmt::format("[[run]]\nfunction = 'identity'\ninputs.x = {0}\nreturns = {0}", number));
  };
  EXPECT_THAT(returning("1e-9"), HasSubstr("which float16 rounds to 0.0"));
  EXPECT_THAT(returning("1e9"), HasSubstr("which float16 rounds to inf"));
  for (const char* meant : {"0", "nan", "1.5"}) EXPECT_EQ(returning(meant), "");
}

TEST_F(Warnings, WhatIsPlainlyMeantIsLeftAlone) {
  EXPECT_EQ(warnings("X[i]", run("X = [0, 0]", "values = 0")), "");
  EXPECT_EQ(warnings("X[i]", run("X = [0, 0]", "values = 'zeros'")), "");
  EXPECT_EQ(warnings("X[i]", run("X = [nan, inf]", "values = [nan, inf]")), "");
  EXPECT_EQ(warnings("T.max(X[i], Y[i])", run("X = [1], Y = [2]", "values = [2]")), "");
  EXPECT_EQ(warnings("T.sqrt(X[i])", run(kRandom)), "");
  EXPECT_EQ(warnings("T.log(X[i])", run("X = [1, 0]")), "") << "a mask of 0 and -inf";
  EXPECT_EQ(warnings("X[i]", run("X = 'randn'", kSame, "sweep.inputs.n = [0, 8]")), "");
  EXPECT_EQ(warnings("X[i]", run(kRandom) + run("n = 0, X = 1")), "");
  EXPECT_EQ(warnings("X[i]", run("n = 2", kSame, "sweep.inputs.X = [0, 1]")), "");
}

TEST_F(Warnings, AStrongPointExcusesOnlyAnEdgeCase) {
  EXPECT_THAT(warnings("X[i]", run("n = 2", kSame, "sweep.inputs.X = [1, 1e-7, 1e-8]")),
              HasSubstr("at the point X=1e-07, and 1 more of the sweep"));
  EXPECT_THAT(warnings("X[i]", run("X = [1e-9]", "function = 'same', ulps = 0",
                                   "sweep.define.dtype = ['float32', 'float16']")),
              HasSubstr("at the point dtype=float16\n"));
  EXPECT_THAT(warnings("X[i]", run(kRandom) + run("n = 4, X = 0")), HasSubstr("k.toml:8:"));
}

TEST_F(Warnings, AllowSilencesARunOrACase) {
  constexpr std::string_view kAllow = "allow = ['weak-reference']\n";
  const std::string weak = run("n = 4, X = 0");
  EXPECT_THAT(warnings("X[i]", weak), HasSubstr(R"(`allow = ["weak-reference"]`)"));
  EXPECT_EQ(warnings("X[i]", weak + std::string(kAllow)), "");
  EXPECT_EQ(warnings("X[i]", std::string(kAllow) + weak), "");
  EXPECT_NE(warnings("X[i]", weak + std::string(kAllow) + weak), "");
}

TEST_F(Warnings, AKeyHasNoEffect) {
  const std::pair<std::string, const char*> idle[] = {
      {"passes = ['inline']", "passes"},
      {"check = true", "check"},
      {"arch = 'sm_80'", "arch"},
      {run("X = [1]", kSame, "seed = 3"), "seed"},
      {run(kRandom, kSame, "sweep.inputs.n = [4]"), "n"},
      {run(kRandom, kSame, "arch = 'sm_80'\nsweep.arch = ['sm_90a']"), "arch"},
      {run(kRandom, kSame, "define.dtype = 'int8'\nsweep.define.dtype = ['int16']"), "dtype"},
      {run(kRandom, kSame, "at_most.instructions = 1"), "at_most"},
      {"[[run]]\ninputs = { X = [1], Y = [1, 2] }\nerror = 'E0401'\nbit_exact = false",
       "bit_exact"},
  };
  for (const auto& [toml, key] : idle)
    EXPECT_THAT(warnings("X[i]", toml), HasSubstr(fmt::format("`{}` has no effect", key)));
  EXPECT_EQ(warnings("X[i]",
                     "arch = 'sm_80'\n" + run(kRandom, kSame, "seed = 3\nsweep.arch = ['sm_90a']")),
            "");
}

TEST_F(Warnings, AReferenceCallsWhatItChecks) {
  EXPECT_THAT(problems_of(script(kRight, "twice(A, B)"), kRun),
              HasSubstr("the reference `plain` calls `twice`"));
}

TEST_F(Warnings, AMisspeltNameMeetsTheExpectedError) {
  const auto warns = HasSubstr("the expected error is about the case's");
  const std::string source = "STAGES = 2\n" + script(kRight);
  EXPECT_THAT(problems_of(source, "define.STAGESS = 0\nerror = 'STAGES'"), warns);
  EXPECT_THAT(problems_of(source, "[[run]]\nfunction = 'twise'\nerror = 'twice'"), warns);
  EXPECT_EQ(problems_of(source, "define.STAGESS = 0\nerror = 'E0105'"), "");
}

TEST_F(Warnings, ADeniedOneFailsItsCaseAndBlessesNothing) {
  folder.write("k.py", script(kRight));
  folder.write("k.toml", "[[run]]\ninputs.A = [0]\noutputs.B.function = 'plain'");
  EXPECT_THAT(problems({.bless = true, .deny_warnings = true}), HasSubstr("zeros would pass"));
  EXPECT_FALSE(std::filesystem::exists(folder / "k.tree.snap"));
  EXPECT_EQ(problems({.bless = true}), "");
}

}  // namespace
}  // namespace flatir::testing
