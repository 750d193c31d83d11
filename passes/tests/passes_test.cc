// What each pass does, and what it must leave alone. The fuzzer checks that none changes a result.

#include <flatir/ir/equality.h>
#include <flatir/ir/script.h>
#include <flatir/passes/pass.h>
#include <flatir/support/tests/testing.h>

#include <set>
#include <sstream>

namespace flatir::passes {
namespace {

using namespace flatir::testing;
using namespace ir;

constexpr std::string_view kHead = R"(
n = T.dynamic("n")

@T.function(private=True)
def twice(v: T.int32) -> T.int32:
    return v * 2

@T.function
def f(A: T.Tensor((64,), T.int32), B: T.Tensor((64,), T.int32), M: T.Tensor((n, 8), T.int32), x: T.int32):
)";

/// A module whose function `f` has this body.
Module with_body(const std::string& body) {
  std::string source(kHead);
  std::istringstream lines(body);
  for (std::string line; std::getline(lines, line);) source += "    " + line + '\n';
  return must(parse_script(source));
}

Module after(std::initializer_list<std::string_view> names, const Module& module,
             const Context& context = {}) {
  Pipeline pipeline;
  for (const std::string_view name : names) pipeline.passes.push_back(must(find_pass(name)));
  return must(pipeline.run(module, context));
}

void expect_gives(std::initializer_list<std::string_view> names, const std::string& body,
                  const std::string& expected) {
  const Function found = must(after(names, with_body(body))["f"]);
  EXPECT_TRUE(structural_equal(found, must(with_body(expected)["f"]))) << print_script(found);
}

void expect_kept(std::string_view name, const std::string& body) {
  expect_gives({name}, body, body);
}

TEST(Fold, ComputesConstantsButKeepsFaultsAndApproximations) {
  expect_gives(
      {"fold-constants"},
      "k = T.int32(3)\nif k * 2 > 5:\n  A[k + 1] = T.Cast('int32', T.sqrt(T.float32(16.0)))",
      "A[4] = 4");
  expect_kept("fold-constants",
              "A[0] = T.FloorDiv(1, 0)\nA[1] = T.Cast('int32', T.exp(T.float32(1.0)))");
}

TEST(Simplify, UsesLoopsBranchesAndAssertions) {
  expect_gives(
      {"simplify"},
      "for i in range(8):\n  for j in range(8):\n    A[(i * 8 + j) // 8] = (i * 8 + j) % 8",
      "for i in range(8):\n  for j in range(8):\n    A[i] = j");
  expect_gives({"simplify"}, "if x < n:\n  if x < n:\n    A[0] = T.max(n, 0)",
               "if x < n:\n  A[0] = n");
  expect_gives({"simplify"}, "A[0] = x % 4\nassert x % 8 == 0, 'm'\nA[1] = x % 4",
               "A[0] = x % 4\nassert x % 8 == 0, 'm'\nA[1] = 0");
}

TEST(Simplify, MovesARowOutOfASwizzleThatStaysWithinIt) {
  const std::string loops = "for i in range(8):\n  for j in range(8):\n    ";
  expect_gives({"simplify"}, loops + "A[(x % 8 * 8 + j) ^ i] = 0",
               loops + "A[x % 8 * 8 + (j ^ i)] = 0");
  expect_kept("simplify", loops + "A[(x % 8 * 8 + j) ^ (i + 1)] = 0");
}

TEST(Simplify, KeepsCallsAndWhatMemoryMayHaveChanged) {
  expect_kept("simplify",
              "A[0] = twice(x) - twice(x)\nif A[1] < 4:\n  B[1] = 9\n  if A[1] < 4:\n    A[2] = 0");
}

TEST(Flatten, WritesASwizzleAsAnExpertWould) {
  expect_gives({"flatten", "dce"},
               "S = T.alloc_local((64, 64), 'int32', layout=T.ComposeLayout(3, 3, 3, "
               "T.TileLayout(T.S[4096:1])))\n"
               "for row in range(64):\n  for chunk in range(8):\n    A[0] = S[row, chunk * 8]",
               "S = T.alloc_local((4096,), 'int32')\n"
               "for row in range(64):\n  for chunk in range(8):\n    A[0] = S[row * 64 + (chunk ^ "
               "row % 8) * 8]");
}

TEST(Narrow, OffsetsAreWideUnlessProvedToFit) {
  const auto offset_type = [](const std::string& body) {
    DType found;
    walk<TensorStore>(must(after({"flatten", "narrow"}, with_body(body))["f"]).body(),
                      [&](TensorStore store) { found = store.indices()[0].dtype(); });
    return to_string(found);
  };
  EXPECT_EQ(offset_type("for i in range(n):\n  M[i, 1] = 0"), "int64");
  EXPECT_EQ(offset_type("assert n <= 1000, 'm'\nfor i in range(n):\n  M[i, 1] = 0"), "int32");
}

TEST(Cse, SharesUntilAStoreAnAliasOrABarrier) {
  expect_gives({"cse"}, "B[0] = A[x] * A[x]", "v = A[x]\nB[0] = v * v");
  expect_gives({"cse"}, "L = T.alloc_local((2,), 'int32')\nL[0] = A[x]\nL[1] = A[x]",
               "L = T.alloc_local((2,), 'int32')\nv = A[x]\nL[0] = v\nL[1] = v");
  expect_kept("cse", "B[0] = A[x]\nB[1] = A[x]");
  expect_kept("cse", "v = A[x]\nfor i in range(2):\n  B[i] = A[x] + v");
  expect_kept("cse",
              "T.device_entry(launch=T.cuda.LaunchConfig(grid=1, block=1))\nv = "
              "A[x]\nT.cuda.cta_sync()\nB[0] = A[x] + v");
  expect_kept("cse", "B[0] = T.if_then_else(x < 64, A[x], 0) + T.if_then_else(x < 9, A[x], 1)");
}

TEST(Hoist, MovesOnlyWhatIsSafeToRunEarly) {
  expect_gives({"hoist"}, "for i in range(n):\n  A[i] = (x & 7) * 3 + i",
               "v = (x & 7) * 3\nfor i in range(n):\n  A[i] = v + i");
  expect_gives({"hoist"}, "L = T.alloc_local((4,), 'int32')\nfor i in range(4):\n  L[i] = A[x]",
               "L = T.alloc_local((4,), 'int32')\nv = A[x]\nfor i in range(4):\n  L[i] = v");
  expect_kept("hoist", "for i in range(n):\n  A[i] = 100 // x + 1");
  expect_kept("hoist", "for i in range(4):\n  B[i] = A[x]");
  expect_kept("hoist", "for i in range(4):\n  if x == 0:\n    break\n  B[i] = 100 // x + 1");
}

TEST(Dce, RemovesWhatNothingCanSee) {
  expect_gives({"dce"},
               "a = A[0]\nb = a + 1\nL = T.alloc_local((4,), 'int32')\nfor i in range(4):\n  L[i] "
               "= b\nc = twice(x)\nreturn\nA[0] = 1",
               "c = twice(x)\nreturn");
}

TEST(Calls, InliningLeavesTheCalleeDead) {
  expect_gives({"inline"}, "A[0] = twice(x + 1)", "v = x + 1\nA[0] = v * 2");
  EXPECT_TRUE(after({"dead-functions"}, with_body("A[0] = twice(x)")).contains("twice"));
  EXPECT_FALSE(after({"inline", "dead-functions"}, with_body("A[0] = twice(x)")).contains("twice"));
}

TEST(Calls, SpecialisingFixesShapesAndDropsScalars) {
  const Module module = with_body("M[n - 1, 0] = x");
  const Context context{
      .values = {{"n", Value::from_integer(int64, 5)}, {"x", Value::from_integer(int64, 7)}}};
  const Function f = must(after({"specialize", "fold-constants"}, module, context)["f"]);
  EXPECT_THAT(print_signature(f), HasSubstr("T.Tensor((5, 8), T.int32)], T.Tuple()"));
  EXPECT_THAT(print_script(f), HasSubstr("M[4, 0] = 7"));
  EXPECT_THAT(failure(must(find_pass("specialize")).run(module, {.values = {{"m", Value{int32}}}})),
              HasSubstr("`m`"));
}

TEST(Unroll, ExpandsNestsAndKeepsLoopsThatLeaveEarly) {
  expect_gives({"unroll"}, "for i in T.unroll(1, 3):\n  for j in T.unroll(i):\n    A[i] = j",
               "A[1] = 0\nA[2] = 0\nA[2] = 1");
  expect_kept("unroll", "for i in T.unroll(3):\n  if A[i] > 0:\n    break");
  expect_kept("unroll", "for i in T.unroll(100000000):\n  A[0] = i");
}

TEST(Vectorize, NeedsIterationsThatCannotMeet) {
  expect_gives({"vectorize"}, "for i in T.vectorized(4):\n  A[i] = A[i] * x",
               "A[0:4] = A[0:4] * T.Broadcast(x, 4)");
  expect_kept("vectorize", "for i in T.vectorized(4):\n  A[i + 1] = A[i]");
  expect_kept("vectorize", "for i in T.vectorized(4):\n  A[0] = A[0] + i");
  expect_kept("vectorize", "for i in T.vectorized(4):\n  B[i] = A[i]");
}

std::string refusal_of_warp(const std::string& body) {
  const Module module = with_body("T.device_entry()\nt = T.thread_id([32])\n" + body);
  return failure(Pipeline::standard().run(module, {}));
}

TEST(EvidentFaults, AShuffleWithAMaskMayDiscardWhatNothingWrote) {
  const std::string head = "v: T.int32\nif t == 0:\n  v = 7\n";
  EXPECT_THAT(refusal_of_warp(head + "A[t] = v"), HasSubstr("`v` that nothing wrote"));
  EXPECT_EQ(refusal_of_warp(head + "A[t] = T.cuda.__shfl_sync(0xFFFFFFFF, v, 0)"), "no error");
}

TEST(EvidentFaults, AThreadMayExitInPtx) {
  const auto after_ptx = [](const std::string& condition, const std::string& ptx) {
    return refusal_of_warp("if " + condition + ":\n  T.asm('" + ptx + "')\nA[t * 8] = t");
  };
  EXPECT_THAT(after_ptx("t >= 8", "membar.gl;"), HasSubstr("an index is outside `A`"));
  EXPECT_EQ(after_ptx("t >= 8", "exit;"), "no error");
  EXPECT_EQ(after_ptx("t >= x", "exit;"), "no error");
}

// Whoever launches the generated CUDA by hand relies on this order.
TEST(Split, AKernelTakesTensorsAndThenNumbersInTheOrderOfTheirDefinition) {
  const Module module = must(parse_script(R"(
@T.function
def f[n](A: T.Tensor((n, k), T.int32), j: T.int32, B: T.Tensor((4,), T.int32), k: T.int32):
    v = j + 1
    V = T.decl_buffer((n,), "int32", data=A.data)
    W = T.decl_buffer((4,), "int32", data=B.data)
    with T.device_entry(launch=T.cuda.LaunchConfig(grid=1, block=1)):
        W[v] = V[k] + B[j] + A[0, 0]
)"));
  const Function kernel = must(after({"split"}, module)["f_kernel"]);
  std::vector<std::string_view> names;
  for (const Var param : kernel.params()) names.push_back(param.name());
  EXPECT_THAT(names, ElementsAre("A", "B", "V", "W", "n", "j", "k", "v"));
}

TEST(Pipeline, LocationsSurviveEveryPass) {
  const Module module = with_body(
      "T.device_entry()\nt = T.thread_id([8])\nS = T.alloc_shared((8, 8), 'int32')\ns: T.int32 = t "
      "* 2\n"
      "Tx.cta.copy(S[:, :], M[0:8, :])\nfor i in T.unroll(2):\n  A[t * 2 + i] = twice(S[t, i])\n"
      "for i in T.vectorized(4):\n  B[t * 4 + i] = s\nfor i in range(n):\n  M[i, t] = (x & 3) * t "
      "+ (x & 3) * t");
  Pipeline pipeline = Pipeline::standard(/*check_bounds=*/true);
  must(pipeline.insert_before("cse", must(find_pass("hoist"))));
  std::set<std::uint32_t> lines;
  must(pipeline.run(module, {}, [&](const Step& step) -> Result<> {
    lines.clear();
    for (const Function& function : must(step.after.functions())) {
      walk<Stmt>(function.body(), [&](Stmt stmt) {
        EXPECT_TRUE(stmt.span()) << step.pass.name << ": " << print_script(stmt);
      });
      walk<TensorStore>(function.body(),
                        [&](TensorStore store) { lines.insert(store.span().line); });
    }
    return {};
  }));
  EXPECT_THAT(lines, ElementsAre(14, 16, 18, 20));
}

TEST(Pipeline, NamesThePassThatBreaksAModule) {
  const Pass careless{"careless", "", [](const Module& module, const Context&) {
                        return module.with_functions({must(module["f"])});
                      }};
  EXPECT_THAT(failure(Pipeline{{careless}}.run(with_body("A[0] = twice(x)"), {})),
              HasSubstr("in the pass `careless`"));
}

}  // namespace
}  // namespace flatir::passes
