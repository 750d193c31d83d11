// Cases of `.cu` and `.ptx` files.

#include <flatir/golden/tests/harness.h>
#include <flatir/support/file.h>

#include <filesystem>

namespace flatir::testing {
namespace {

using ::testing::AllOf;
using ::testing::SizeIs;

constexpr std::string_view kLaunch = R"(
[launch]
parameters = ["X: int32[n]", "Y: int32[n]", "n: int32"]
grid = "(n + 1) // 2"
block = 2
)";
constexpr std::string_view kDoubles =
    "[[run]]\ninputs.X = [1, 2, 3]\noutputs.Y.values = [2, 4, 6]\n";
constexpr std::string_view kTwice = "if (i < n) y[i] = 2 * x[i];";

/// The body is on line 3.
std::string kernel(std::string_view body) {
  return fmt::format(
      "__global__ void twice(int* x, int* y, int n) {{\n"
      "  int i = blockIdx.x * blockDim.x + threadIdx.x;\n  {}\n}}\n",
      body);
}

constexpr std::string_view kStore = R"(.version 8.0
.target sm_90
.address_size 64
.file 1 "/home/me/race.cu"
.visible .entry store(.param .u64 to) {
  .reg .b64 p;
  .shared .b32 unused[5];
  .loc 1 7 0
  ld.param.u64 p, [to];
  st.global.u32 [p], 5;
  ret;
}
)";

class Launches : public Harness {
 protected:
  std::string cuda(std::string_view source, std::string_view top, std::string_view runs = kDoubles,
                   std::string_view launch = kLaunch) {
    folder.write("k.cu", source);
    folder.write("k.toml", fmt::format("{}\n{}\n{}", top, launch, runs));
    return problems();
  }

  std::string ptx(std::string_view launch, std::string_view run) {
    folder.write("k.ptx", kStore);
    folder.write("k.toml", fmt::format("[launch]\nparameters = ['Y: int32[2]']\nblock = 1\n{}\n"
                                       "[[run]]\n{}",
                                       launch, run));
    return problems();
  }

  golden::Verdict verdict(const golden::Options& options = {}) {
    return run_case(must(golden::find_cases(folder.path())).at(0), options);
  }
};

TEST_F(Launches, EachWayOfBeingWrongFails) {
  EXPECT_EQ(cuda(kernel(kTwice), ""), "");
  const std::pair<const char*, const char*> faults[] = {
      {"if (i < n) y[i] = x[i] + 1;", "2 of 3 elements differ"},
      {"if (i < 2) y[i] = 2 * x[i];", "1 of 3 elements were never written"},
      {"if (i < n) y[i] = x[i] *= 2;", "the input `X` was changed"},
      {"if (i < n) y[i] = max(y[i], 2 * x[i]);", "depends on what an output held"},
      {"y[i] = 2 * x[i % n];", "k.cu:3:3\n3 |   y[i] = 2 * x[i % n];"},
      {"if (i < n) y[i] = 2 * x[i]; __trap();", "trap"},
  };
  for (const auto& [body, message] : faults)
    EXPECT_THAT(cuda(kernel(body), ""), HasSubstr(message));
}

TEST_F(Launches, AFindingNamesTheLineAndTheElement) {
  const std::string racy = kernel("if (i < n) y[i] = 2 * x[i];\n  if (i == 3) y[1] = 2 * x[1];");
  EXPECT_EQ(cuda(racy, "allow = ['same-value']"), "");
  EXPECT_THAT(cuda(racy, "seeds = 2"), AllOf(HasSubstr("k.cu:4:3"), HasSubstr("k.cu:3:3"),
                                             HasSubstr("at Y[1]"), HasSubstr("under seed 0")));
  const std::string expecting = "[[run]]\ninputs = { X = [1, 2, 3], Y = 0 }\nerror = 'data-race'";
  EXPECT_EQ(cuda(kernel("y[0] = i;"), "check = true", expecting), "");
  EXPECT_THAT(cuda(kernel(kTwice), "check = true", expecting), HasSubstr("it succeeds"));
}

TEST_F(Launches, AnEmptyGridLaunchesNothing) {
  const std::string sweep = "[[run]]\ninputs.X = 4\noutputs.Y.values = 8\nsweep.inputs.n = [0, 5]";
  EXPECT_EQ(cuda(kernel(kTwice), "", sweep), "");
  EXPECT_THAT(cuda(kernel(kTwice), "", kDoubles,
                   "[launch]\nparameters = ['X: int32[n]', 'Y: int32[n]', 'n: int32']\n"
                   "grid = 'n // 4'\nblock = 4"),
              HasSubstr("never written"));
}

TEST_F(Launches, CompileErrorsAreTheUsers) {
  EXPECT_THAT(cuda(kernel("y[i] = z;"), ""),
              AllOf(HasSubstr(R"(identifier "z" is undefined)"), HasSubstr("k.cu:3:3")));
  EXPECT_THAT(cuda(kernel(R"(asm volatile("fence.proxy.async;");)"), ""),
              AllOf(HasSubstr("E0302]: ptxas rejects this"), HasSubstr("k.cu:3:3")));
  EXPECT_EQ(cuda(kernel("y[i] = z;"), "error = 'is undefined'", "", ""), "");
  EXPECT_THAT(cuda(kernel("y[i] = z;"), "error = 'k.cu'", "", ""), HasSubstr("expected an error"));
  EXPECT_THAT(cuda(kernel(kTwice), "error = 'is undefined'", "", ""),
              HasSubstr("the source compiles"));
  EXPECT_THAT(cuda(kernel(kTwice), "function = 'thrice'\nerror = 'is undefined'", "", ""),
              AllOf(HasSubstr("expected an error"), HasSubstr("k.toml:1:12")));
}

TEST_F(Launches, AChangedHeaderIsSeen) {
  std::filesystem::create_directory(folder / "include");
  const std::string source = "#include <factor.h>\n" + kernel("if (i < n) y[i] = times(x[i]);");
  const auto with_header = [&](std::string_view body) {
    folder.write("include/factor.h", fmt::format("__device__ int times(int x) {{ {} }}", body));
    return cuda(source, "include_dirs = ['include']\ndefine.FACTOR = 2");
  };
  EXPECT_EQ(with_header("return FACTOR * x;"), "");
  EXPECT_THAT(with_header("return FACTOR + x;"), HasSubstr("elements differ"));
  EXPECT_THAT(with_header("return FACTOR * y;"), HasSubstr("factor.h:1:1\n1 | __device__"));
}

TEST_F(Launches, ADefineMustTakeEffect) {
  const std::string source = kernel("if (i < n) y[i] = FACTOR * x[i];");
  const std::string sweep = std::string(kDoubles) + "sweep.define.FACTOR = [2, 3]";
  EXPECT_THAT(cuda(source, "", sweep), AllOf(HasSubstr("FACTOR=3"), Not(HasSubstr("FACTOR=2"))));
  EXPECT_THAT(cuda("#define FACTOR 2\n" + source, "", sweep), HasSubstr("defines `FACTOR` itself"));
  EXPECT_THAT(cuda(kernel(kTwice), "", sweep),
              HasSubstr("`FACTOR` is defined, but nothing uses it"));
}

TEST_F(Launches, KernelsAndVariablesHaveTheirCppNames) {
  constexpr std::string_view kSource = R"(
namespace ns {
__device__ int calls;
template <class T, int N> __global__ void fill(T* in, T** out) { *out[1] = N + in[1]; ++calls; }
})";
  constexpr std::string_view kTables = R"(
[launch]
parameters = ["in: WORD[3]", "Y: WORD[2]", "table: uint64[2]", "calls: int32[]"]
arguments = ["in + 8", "table"]
pointers.table.8 = "Y + 2 * 4"
variables."ns::calls" = "calls"
block = 1
[[run]]
inputs = { in = [1, 2, 3], Y = 0, table = [11, 12], calls = 41 }
outputs = { Y.values = [0, 8], calls.values = 42 }
)";
  EXPECT_EQ(cuda(kSource, "function = 'ns::fill<WORD, 5>'\ndefine.WORD = 'double'", "", kTables),
            "");
}

TEST_F(Launches, ATensorMapIsPassedOrEmbedded) {
  constexpr std::string_view kSource = R"(
#include <cuda.h>
#include <cstdint>
struct alignas(128) Both { CUtensorMap map; int* out; };
__global__ void load(const __grid_constant__ Both both) {
  __shared__ alignas(128) int tile[4];
  __shared__ std::uint64_t barrier;
  const unsigned at = __cvta_generic_to_shared(&barrier), to = __cvta_generic_to_shared(tile);
  asm volatile(
      "{ .reg .pred done; mbarrier.init.shared.b64 [%0], 1; fence.proxy.async;"
      "mbarrier.arrive.expect_tx.shared.b64 _, [%0], 16;"
      "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes"
      " [%1], [%2, {0, 1}], [%0];"
      "wait: mbarrier.try_wait.parity.shared.b64 done, [%0], 0; @!done bra wait; }"
      :: "r"(at), "r"(to), "l"(&both.map) : "memory");
  for (int i = 0; i < 4; ++i) both.out[i] = tile[i];
})";
  constexpr std::string_view kTables = R"(
[launch]
parameters = ["X: int32[2, 4]", "Y: int32[4]", "both: uint8[256]"]
arguments = ["value:both"]
pointers.both = { 0 = "map:X,box=1x4", 128 = "Y" }
block = 1
[[run]]
inputs = { X = [[1, 2, 3, 4], [5, 6, 7, 8]], both = 0 }
outputs.Y.values = [5, 6, 7, 8]
)";
  EXPECT_EQ(cuda(kSource, "arch = 'sm_90a'", "", kTables), "");
}

TEST_F(Launches, AMistakeInTheLaunchIsNoExpectedError) {
  const std::pair<const char*, const char*> mistakes[] = {
      {"arguments = []", "`store` takes 1 arguments, not 0"},
      {"arguments = ['s32:1']", "k.toml:4:14"},
      {"arguments = ['Z']", "`Z` is not an argument"},
      {"arguments = ['Y * 2']", "plus or minus a number of bytes"},
      {"arguments = ['map:Y']", "needs a box"},
      {"grid = 'm'", "`m` is not a scalar"},
      {"grid = '4 / 2'", "cannot be read from `/ 2` on"},
      {"grid = '(4'", "ends too soon"},
      {"grid = '1 // 0'", "zero"},
      {"grid = '1 - 2'", "this is -1"},
      {"grid = [1, 1, 1, 1]", "one to three extents"},
      {"pointers.Y.4 = 'Y'", "`Y` has 8 bytes, so 8 do not fit at 4"},
      {"pointers.Y = { 0 = 'Y', 2 = 's8:1' }", "overlaps"},
      {"pointers.Y.x = 'Y'", "an offset in bytes"},
      {"variables.v = 'Y'", "no variable `v`"},
      {"blocks = 1", "unknown key `blocks`"},
  };
  for (const auto& [launch, message] : mistakes)
    EXPECT_THAT(ptx(launch, "inputs.Y = 0\nerror = 'error'"), HasSubstr(message)) << launch;
  EXPECT_THAT(ptx("", "inputs.Y = [1, 2, 3]\nerror = 'shape'"), HasSubstr("E0601"));
  EXPECT_THAT(ptx("", "inputs.Y = 0\nreturns = []"), HasSubstr("a kernel returns nothing"));
  EXPECT_THAT(ptx("", "outputs.Y.function = 'launch'"), HasSubstr("no script"));
}

TEST_F(Launches, FormulasComputeAsPythonDoes) {
  // Python gives 4 for each.
  for (const char* bytes : {"10 - 3 - 3", "2 + 3 * 4 % 5", "-7 // 2 + 8", "(1 + 1) * 2",
                            "min(9, max(4, 1))", "ceildiv(7, 2)"}) {
    EXPECT_EQ(ptx(fmt::format("arguments = ['Y + {}']", bytes),
                  "inputs.Y = 1\noutputs.Y.values = [1, 5]"),
              "")
        << bytes;
  }
}

TEST_F(Launches, ThePathOfAnOriginMeetsNoExpectedError) {
  const std::string beyond = "arguments = ['Y + 8']";
  EXPECT_EQ(ptx(beyond, "inputs.Y = 0\nerror = 'out-of-range'"), "");
  EXPECT_THAT(ptx(beyond, "inputs.Y = 0\nerror = 'home'"),
              AllOf(HasSubstr("k.ptx:10:3"), HasSubstr("compiled from /home/me/race.cu:7")));
}

TEST_F(Launches, OnlyAFindingMeetsTheNameOfOne) {
  const std::string run = "[[run]]\ninputs = { X = [1, 2, 3], Y = 0 }\nerror = 'race'";
  EXPECT_EQ(cuda(kernel("y[0] = i;"), "check = true", run), "");
  EXPECT_THAT(cuda(kernel("y[0] = trace;"), "check = true", run), HasSubstr("expected an error"));
}

TEST_F(Launches, ANameInsideAnExtentNeedsAnInput) {
  const auto with = [&](std::string_view inputs) {
    return cuda(kernel("y[i] = n * x[i];"), "",
                fmt::format("[[run]]\ninputs = {{ {} }}\noutputs.Y.values = [2, 4, 6]", inputs),
                "[launch]\nparameters = ['X: int32[n + k]', 'Y: int32[2 * n - 1]', 'n: int32']\n"
                "block = 'n + k'");
  };
  EXPECT_EQ(with("X = [1, 2, 3], n = 2, k = 1"), "");
  EXPECT_THAT(with("X = [1, 2, 3], n = 2"), HasSubstr("needs a value for `k`"));
  EXPECT_THAT(with("X = [1, 2, 3], n = 2, k = 2"), HasSubstr("has shape (3,), but must have (4,)"));
}

TEST_F(Launches, ARecordingPassesWithANote) {
  EXPECT_THAT(ptx("", "inputs.Y = 5\noutputs.Y = { recorded = [5, 6] }"), HasSubstr("differ"));
  EXPECT_EQ(ptx("", "inputs.Y = 5\noutputs.Y = { recorded = 5, atol = 9 }"), "");
  const golden::Verdict passed =
      verdict({.device = engine::DeviceChoice::Simulator, .compare = true});
  EXPECT_THAT(passed.notes, ElementsAre(HasSubstr("only a recording checks `Y`")));
  EXPECT_THAT(passed.runs, ElementsAre(HasSubstr("H100, sm_90a), compared with the simulator")));
  EXPECT_THAT(golden::junit_report({&passed, 1}), HasSubstr("only a recording"));
  EXPECT_THAT(ptx("", "inputs.Y = 5\noutputs.Y = { values = 5, atol = 9 }"),
              HasSubstr("zeros would pass"));
}

TEST_F(Launches, AnIgnoredOutputIsPoisonedAndChecksNothing) {
  const std::string run = "[[run]]\noutputs = { X.ignore = true, Y.values = [2, 2, 2] }";
  EXPECT_EQ(cuda(kernel("if (i < n) y[i] = x[i] = 2;"), "", run), "");
  EXPECT_THAT(cuda(kernel("if (i < n) y[i] = x[i] + 1 + x[i] + 1;"), "", run), HasSubstr("differ"));
  EXPECT_THAT(cuda("", "", "[[run]]\noutputs.Y.ignore = true"), HasSubstr("checks nothing"));
  EXPECT_THAT(cuda("", "", "[[run]]\noutputs.Y = { ignore = true, values = 1 }"),
              HasSubstr("unknown key `values`"));
}

TEST_F(Launches, CeilingsCountStaticAndDynamicMemory) {
  const std::string source = kernel(
      "__shared__ volatile int s[25]; volatile int a[10]; s[i] = a[i] = x[i % n];"
      "if (i < n) y[i] = s[i] + a[i];");
  const auto under = [&](std::string_view ceilings) {
    return cuda(source, "",
                fmt::format("shared = '4 * n'\n{}at_most = {{ {} }}", kDoubles, ceilings));
  };
  EXPECT_EQ(under("registers = 32, shared_bytes = 112, stack_bytes = 40"), "");
  EXPECT_THAT(under("registers = 2, shared_bytes = 111, stack_bytes = 39, instructions = 3"),
              AllOf(HasSubstr("registers is"), HasSubstr("shared_bytes is 112"),
                    HasSubstr("stack_bytes is 40"), HasSubstr("instructions is")));
}

TEST_F(Launches, CeilingsOfPtxNeedTheAssembler) {
  EXPECT_THAT(
      ptx("", "inputs.Y = 1\noutputs.Y.values = [5, 1]\nat_most.registers = 1"),
      ::testing::AnyOf(HasSubstr("above the ceiling of 1"), HasSubstr("ptxas: No such file")));
}

TEST_F(Launches, ASnapshotHoldsNoPlace) {
  folder.write("check.h", "#include <cassert>\n__device__ void check(int n) { assert(n > 0); }");
  const auto source = [](std::string_view body) {
    return "#include \"check.h\"\n" + kernel(fmt::format("check(n); {}", body));
  };
  EXPECT_THAT(cuda(source(kTwice), "snapshots = ['ptx']"), HasSubstr("--bless writes it"));
  EXPECT_EQ(problems({.bless = true}), "");
  const Bytes stored = must(read_file(folder / "k.ptx.snap"));
  EXPECT_THAT(stored.view(), AllOf(HasSubstr(".entry _Z5twicePiS_i"), HasSubstr("\"check.h\""),
                                   Not(HasSubstr(".loc\t")), Not(HasSubstr("NVIDIA"))));

  const ScratchFolder elsewhere;
  std::filesystem::copy(folder.path(), elsewhere.path());
  EXPECT_EQ(explain(run_case(must(golden::find_cases(elsewhere.path())).at(0))), "");
  EXPECT_EQ(cuda("\n// Moved.\n" + source(kTwice), "snapshots = ['ptx']"), "");
  EXPECT_THAT(cuda(source("if (n > i + 0u) y[i] = 2 * x[i];"), "snapshots = ['ptx']"),
              HasSubstr("k.ptx.snap differs"));
  EXPECT_THAT(cuda(source(kTwice), "snapshots = ['tree']"), HasSubstr("has no script"));
}

TEST_F(Launches, OnlyACaseFileMakesACase) {
  folder.write("other.cu", "");
  folder.write("other.ptx", "");
  EXPECT_THAT(problems(), HasSubstr("holds no case"));
  EXPECT_EQ(cuda(kernel(kTwice), ""), "");
  EXPECT_THAT(must(golden::find_cases(folder / "k.cu")), SizeIs(1));
  EXPECT_THAT(cuda(kernel(kTwice), "", kDoubles, ""), HasSubstr("needs a [launch]"));
  folder.write("k.ptx", "");
  EXPECT_THAT(cuda(kernel(kTwice), ""), HasSubstr("both a .cu and a .ptx"));
  EXPECT_EQ(cuda(kernel(kTwice), "source = 'k.cu'"), "");
}

TEST_F(Launches, FastMathFlushesSubnormals) {
  const auto with = [&](std::string_view top) {
    return cuda("__global__ void half(float* x, float* y) { *y = *x * 0.5f; }", top,
                "[[run]]\ninputs.X = 2e-40\noutputs.Y = { values = 1e-40, ulps = 1 }",
                "[launch]\nparameters = ['X: float32[]', 'Y: float32[]']\nblock = 1");
  };
  EXPECT_EQ(with(""), "");
  EXPECT_THAT(with("fast_math = true"), HasSubstr("is 0.0 instead of"));
}

}  // namespace
}  // namespace flatir::testing
