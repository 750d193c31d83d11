#include <flatir/ir/tests/scripts.h>

namespace flatir::testing {
namespace {

std::string refusal(const std::string& source) {
  const Result<ir::Module> module = ir::parse_script(source, {.file = "k.py"});
  return module ? "no error" : render(module.error(), {{"k.py", source}});
}

TEST(ScriptErrors, QuoteTheUsersLines) {
  EXPECT_EQ(refusal(function_of("x = A[0]\nfor i in range(n):\n x = x + A[i]")),
            "error[E0104]: `x` is assigned again\n"
            " --> k.py:5:3\n"
            "5 |   x = x + A[i]\n"
            "  |   ^\n"
            " --> k.py:3:2\n"
            "3 |  x = A[0]\n"
            "  |  - it is defined here\n"
            "  = help: use another name, or declare a mutable scalar: `x: T.float32 = ...`\n");
}

struct Mistake {
  const char* lines;
  const char* message;
  const char* place;
};

TEST(ScriptErrors, NameTheMistakeAndItsPlace) {
  const Mistake mistakes[] = {
      {"A[0] = = 1", "E0101]: expected an expression", "3:9"},
      {"A[0] = B[0]", "E0103]: `B` is not defined", "3:9"},
      {"T.cuda.cta_snyc()", "did you mean `T.cuda.cta_sync`?", "3:2"},
      {"A.shpe", "has no attribute `shpe`", "3:2"},
      {"if k > 0:\n x = 1\nA[0] = x", "E0202]: `x` is not in scope here", "5:9"},
      {"for i in range(n): pass\nA[i] = 0", "E0202]: `i` is not in scope here", "4:4"},
      {"A[T.call('test.next', ty=T.int32)] += 1", "would be made twice", "3:2"},
      {"b = 0 < T.call('test.next', ty=T.int32) < 2", "would be made twice", "3:10"},
      {"A[0] = int(1e30)", "fits in 64 bits", "3:13"},
      {"k = k + 1", "E0104]: `k` is assigned again", "3:2"},
      {"a = T.meta_var(1)\nif k > 0:\n a = T.meta_var(2)", "E0104]: `a` is assigned again", "5:3"},
      {"if k > 0: break", "E0204]: `break` is outside a loop", "3:12"},
      {"for c in (1, 2):\n if k > c: continue", "cannot `continue` on a run-time condition",
       "4:13"},
      {"for i in range(n):\n with T.region('r'): break", "cannot leave its region", "4:23"},
      {"A[0] = A[0] % 2", "E0201]: FloorMod is not defined on float32", "3:9"},
      {"A[A[0]] = 1", "an index must be an integer", "3:4"},
      {"A[0] = M[0]", "needs 2 indices, not 1", "3:9"},
      {"A[0] = k / 2", "`/` on two integers", "3:9"},
      {"A[0] = k + 'one'", "expected a number, found the string \"one\"", "3:13"},
      {"A[0] = 1 // 0", "division of 1 by zero", "3:9"},
      {"x = T.int8(300)", "300 does not fit in int8", "3:6"},
      {"x = T.float8_e4m3fn('inf')", "has no inf", "3:22"},
      {"x = T.cuda.cta_sync()", "no value to bind", "3:2"},
      {"if A[0]: pass", "a condition must be bool", "3:5"},
      {"return k", "this returns int32, but the function returns nothing", "3:2"},
      {"A[0] == 1", "this expression does nothing", "3:2"},
      {"for i in range(n, 0, -1): pass", "step must be at least 1", "3:23"},
      {"T.ptx.tcgen05.commit(A.data, group=1)", "has no parameter `group`", "3:37"},
      {"T.ceildiv(n)", "is missing its argument `b`", "3:2"},
      {"Tx.copy(A[0:4], 1)", "must be a slice of a tensor", "3:2"},
      {"V = M.view(200)", "this view needs 200 elements", "3:6"},
      {"p = T.SMEMPool()\nS = p.alloc((k,))", "need constant shapes", "4:6"},
      {"T.func_attr({'a': 1})\nT.func_attr({'a': 2})", "already has the attribute", "4:2"},
      {"try: pass\nfinally: pass", "E0102]: `try` is not supported", "3:2"},
      {"assert k > 0, f'{k}'", "E0102]: an f-string is not supported", "3:16"},
      {"def g(): A[0] = 1\ng()", "mark this helper @T.inline", "3:11"},
      {"@T.inline\ndef g():\n if k > 0: return 1\nA[0] = g()",
       "cannot return from a run-time branch", "5:13"},
      {"@T.inline\ndef g():\n A[0] = 1\n return k > 0\nwhile g(): pass", "expands to statements",
       "7:8"},
  };
  for (const auto& [lines, message, place] : mistakes) {
    const std::string text = refusal(function_of(lines));
    EXPECT_THAT(text, HasSubstr(message));
    EXPECT_THAT(text.substr(0, text.find(" | ")), HasSubstr(fmt::format("--> k.py:{}\n", place)))
        << text;
  }
}

TEST(ScriptErrors, CoverWholeFiles) {
  EXPECT_THAT(refusal(""), HasSubstr("k.py defines no function"));
  EXPECT_THAT(refusal("@T.function\ndef f(x): pass"), HasSubstr("`x` needs a type"));
  EXPECT_THAT(refusal(repeat("@T.function\ndef f(): pass\n", 2)),
              HasSubstr("`f` is defined twice"));
  EXPECT_THAT(refusal("class A: pass"), HasSubstr("a class other than"));
  EXPECT_THAT(refusal("T.cuda.cta_sync()"), HasSubstr("can only stand in a function"));
  EXPECT_THAT(refusal("m = T.dynamic('m')\n" + function_of("A[m] = 0")),
              HasSubstr("`m` is not in scope"));
}

TEST(ScriptLimits, AHundredThousandBindingsWork) {
  std::string lines = "x0 = k+1";
  for (int i = 1; i < 100'000; ++i) lines += fmt::format("\nx{} = x{}+1", i, i - 1);
  EXPECT_EQ(must(parsed(function_of(lines)).at(0)).body().seq().size(), 100'000);
}

TEST(ScriptLimits, EverythingThatGrowsNamesItsLimit) {
  constexpr int kMany = 10'000;
  for (const std::string& lines : {
           "x = k" + repeat(" + k", 100'000),
           "x = " + repeat("(", kMany) + "k" + repeat(")", kMany),
           "x = " + repeat("-", kMany) + "k",
           "x = " + repeat("k if k else ", kMany) + "k",
           "x = " + repeat("lambda: ", kMany) + "k",
           "x = T" + repeat(".x", kMany),
           "if k: pass" + repeat("\nelif k: pass", kMany),
           "with T.region('r')" + repeat(", T.region('r')", kMany) + ": pass",
           "a = T.meta_var(k)" + repeat("\na = T.meta_var(a + a)", 64),
           "t = T.meta_var((1,))" + repeat("\nt = T.meta_var(t + t)", 64),
           std::string("@T.inline\ndef g(): g()\ng()"),
           std::string("x = tuple(range(1 << 40))"),
           std::string("x = 2 ** 2 ** 60"),
       }) {
    EXPECT_THAT(refusal(function_of(lines)), HasSubstr("error[E0005]")) << lines.substr(0, 40);
  }
}

}  // namespace
}  // namespace flatir::testing
