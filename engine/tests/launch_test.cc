#include <flatir/engine/tests/running.h>

#include <map>

namespace flatir::testing {
namespace {

using namespace ir;
using runtime::Array;

constexpr std::string_view kDouble = R"(
n = T.dynamic("n")

@T.function
def f(X: T.Tensor((n,), T.float32), Y: T.Tensor((n,), T.float32)):
    assert n % 4 == 0, ("ValueError", ["n", " must be a multiple of 4"])
    T.device_entry(launch=T.cuda.LaunchConfig(grid=T.ceildiv(n, 128), block=32))
    first = (T.cuda.block_idx("x") * 32 + T.cuda.thread_idx("x")) * 4
    if first < n:
        for i in T.vectorized(4):
            Y[first + i] = X[first + i] * 2
)";

std::string launching(std::string_view launch, std::string_view body = "pass") {
  return fmt::format(
      "@T.function\ndef f():\n    T.device_entry(launch=T.cuda.LaunchConfig({}))\n    {}\n", launch,
      body);
}

/// Elements from `first` on, of a longer array.
struct Window {
  Window(Array& array, std::int64_t first, std::int64_t size) : size(size), tensor(array.view()) {
    tensor.shape = &this->size;
    tensor.byte_offset = first * array.dtype().bytes();
  }
  Window(const Window&) = delete;
  Window& operator=(const Window&) = delete;
  ~Window() = default;

  std::int64_t size;
  DLTensor tensor;
};

TEST(Launch, AnEmptyGridLaunchesNothing) {
  std::int64_t extent = 0;
  std::int64_t stride = -77;
  const DLTensor empty{
      reinterpret_cast<void*>(3), {kDLCPU, 0}, 1, runtime::to_dlpack(float32), &extent, &stride, 1};
  engine::RunOptions options = test_options();
  options.simulator.count = true;
  const engine::Outcome outcome = run(parse(kDouble), {empty, empty}, options);
  expect_clean(outcome);
  EXPECT_TRUE(outcome.stats.empty());
}

TEST(Launch, ErrorsNameTheLimit) {
  EXPECT_THAT(error_of(launching("grid=(1, 70000), block=1")),
              ::testing::ContainsRegex("grid's y is 70000.* 65535"));
  EXPECT_THAT(error_of(launching("grid=1, block=2048")), ::testing::ContainsRegex("2048.* 1024"));
  EXPECT_THAT(error_of(launching("grid=1, block=(64, 32)")),
              ::testing::ContainsRegex("threads in a block is 2048.* 1024"));
  EXPECT_THAT(error_of(launching("grid=1, block=1, dynamic_smem_bytes=300000")),
              HasSubstr("shared memory is 300000, but the limit"));
  EXPECT_THAT(error_of(launching("grid=1, block=1", "S = T.alloc_shared((65536,), 'float32')")),
              HasSubstr("needs 262144 bytes of shared memory, and the limit on sm_100a is 232448"));
}

TEST(Launch, TheOldestArchitectureThatFitsIsChosen) {
  const auto arch = [](const std::string& script) {
    return to_string(must(engine::lower(parse(script))).arch);
  };
  EXPECT_EQ(arch(launching("grid=1, block=1")), "sm_80");
  EXPECT_EQ(arch(launching("grid=2, block=1, cluster=2")), "sm_90a");
  EXPECT_EQ(arch(launching("grid=1, block=1", "S = T.alloc_shared((50000,), 'float32')")),
            "sm_90a");
  EXPECT_EQ(arch(launching("grid=1, block=32", "T.ptx.tcgen05.wait.ld()")), "sm_100a");
}

TEST(Launch, HonoursOffsetsAndOverlapWhetherItMapsOrCopies) {
  for (const bool copies : {false, true}) {
    engine::RunOptions options = test_options();
    options.simulate_copies = copies;
    Array all = array(float32, {1, 2, 3, 4, 5, 6, 7, 8, 0, 0, 0, 0});
    expect_clean(
        run(parse(kDouble), {Window(all, 4, 4).tensor, Window(all, 8, 4).tensor}, options));
    expect_clean(
        run(parse(kDouble), {Window(all, 0, 4).tensor, Window(all, 0, 4).tensor}, options));
    EXPECT_THAT(all.to_doubles(), ElementsAre(2, 4, 6, 8, 5, 6, 7, 8, 10, 12, 14, 16));
  }
}

TEST(Launch, OnlyWideAccessesNeedAlignmentAndWholeOverlap) {
  Array all = array(float32, Numbers(20, 1));
  const Window aligned(all, 12, 8);
  const Window odd(all, 1, 8);
  EXPECT_THAT(error_of(kDouble, {odd.tensor, aligned.tensor}),
              HasSubstr("`X` is aligned to 4 bytes, but the kernel's accesses need 16"));
  EXPECT_THAT(error_of(kDouble, {Window(all, 8, 8).tensor, aligned.tensor}),
              HasSubstr("`Y` starts inside `X`"));
  EXPECT_EQ(error_of(replaced(std::string(kDouble), "T.vectorized", "range"),
                     {odd.tensor, aligned.tensor}),
            "no error");
}

TEST(Launch, AVectorizedLoopMovesSixteenBytesAtOnce) {
  for (const Arch arch : kArchs) {
    const Module compiled =
        must(engine::compile(parse(kDouble), {.arch = arch, .cache_folder = ""}));
    const std::string ptx(must(engine::image_of(compiled, Image::Kind::Ptx)).data.view());
    EXPECT_EQ(count(ptx, "ld.global"), 1);
    EXPECT_EQ(count(ptx, "ld.global.v4") + count(ptx, "st.global.v4"), 2);
  }
}

TEST(Launch, AssertionsKeepTheirKindOnTheHostAndInKernels) {
  Array x = array(float32, {1, 2});
  EXPECT_THAT(error_of(kDouble, {x.view(), x.view()}),
              HasSubstr("ValueError: n must be a multiple of 4"));
  const std::string error = error_of(launching(
      "grid=3, block=64", "assert T.cuda.thread_idx('x') != 40, ('KeyError', ['not ', 'forty'])"));
  EXPECT_THAT(error, HasSubstr("KeyError: not forty\n --> <script>:4:5"));
}

TEST(Launch, ACompiledModuleRunsFromItsFile) {
  const Module compiled = must(Module::open(
      must(must(engine::compile(parse(kDouble), test_options().compile)).serialize())));
  Array x = array(float32, {1, 2, 3, 4});
  expect_clean(run(must(compiled.stripped()), {x.view(), x.view()}));
  EXPECT_THAT(x.to_doubles(), ElementsAre(2, 4, 6, 8));
  EXPECT_THAT(failure(engine::compile(compiled, {.arch = Arch::Sm90a})),
              HasSubstr("already compiled, for sm_80"));
}

TEST(Launch, KernelsCallFunctionsThatCannotBeInlined) {
  Array x = array(int32, {3, 9, -4, 0});
  expect_clean(run(parse(R"(
n = T.dynamic("n")

@T.function(private=True)
def first_negative(X: T.Tensor((n,), T.int32)) -> T.int32:
    for i in range(n):
        if X[i] < 0:
            return i
    return -1

@T.function
def f(X: T.Tensor((n,), T.int32)):
    X[0] = first_negative(X)
    T.device_entry(launch=T.cuda.LaunchConfig(grid=1, block=1))
    X[3] = first_negative(X) * 10
)"),
                   {x.view()}));
  EXPECT_THAT(x.to_doubles(), ElementsAre(2, 9, -4, 20));
}

constexpr std::string_view kReverse = R"(
@T.function
def f(X: T.Tensor((2, 32), T.int32)):
    T.device_entry()
    t = T.thread_id([64])
    S = T.alloc_shared((2, 32), "int32")
    S[t // 32, t % 32] = X[t // 32, t % 32]
    T.cuda.cta_sync()
    X[t // 32, t % 32] = S[1 - t // 32, t % 32]
)";

TEST(Launch, AnExtentMustBeKnownOnTheHost) {
  EXPECT_THAT(error_of("@T.function\ndef f(n: T.int32):\n T.device_entry()\n m = n // 4\n"
                       " thread = T.thread_id([m])"),
              HasSubstr("compute it before T.device_entry"));
}

TEST(Findings, IncludeACopyIntoTheStageAfterTheLast) {
  constexpr std::string_view kStaged = R"(
@T.function
def f(A: T.Tensor((4,), T.int32), stage: T.int32):
    T.device_entry(launch=T.cuda.LaunchConfig(grid=1, block=1))
    pool = T.SMEMPool()
    stages, neighbour = pool.alloc((2, 4), T.int32), pool.alloc((4,), T.int32)
    Tx.copy_async(stages[stage, :], A)
    T.ptx.cp_async.commit_group()
    T.ptx.cp_async.wait_group(0))";
  runtime::Array a = array(ir::int32, {1, 2, 3, 4});
  const engine::RunOptions simulated{.device = engine::DeviceChoice::Simulator,
                                     .simulator = {.check = true}};
  const auto at = [&](int stage) {
    return error_of(kStaged, {a.view(), ir::Value::from_integer(ir::int32, stage)}, simulated);
  };
  EXPECT_EQ(at(1), "no error");
  EXPECT_THAT(at(2), HasSubstr("E0403"));
}

TEST(Findings, PointAtTheScriptAndNameTheElement) {
  engine::RunOptions options = test_options();
  options.simulator.check = true;
  Array x = random_array(int32, {2, 32}, 1);
  const std::string script(kReverse);
  EXPECT_EQ(error_of(script, {x.view()}, options), "no error");

  std::string all;
  const engine::Outcome racing =
      run(parse(replaced(script, "T.cuda.cta_sync()", "pass")), {x.view()}, options);
  for (const Diagnostic& diagnostic : racing.diagnostics) all += render(diagnostic);
  EXPECT_THAT(all, ::testing::AllOf(HasSubstr("race"), HasSubstr("<script>:7:5"),
                                    HasSubstr("<script>:9:5"), HasSubstr("at S[1, 0]")));
  // This index stays within the shared array, so only the compiler's own check can see it.
  EXPECT_THAT(error_of(replaced(script, "S[1 - t // 32, t % 32]", "S[0, t]"), {x.view()}, options),
              HasSubstr("an index is outside `S`"));
}

TEST(Findings, CountersAreByLineOfTheScript) {
  engine::RunOptions options = test_options();
  options.simulator.count = true;
  std::map<std::uint32_t, sim::Counts> lines;
  for (const auto& [location, counts] :
       run(parse(kReverse), {random_array(int32, {2, 32}, 1).view()}, options).stats) {
    lines[location.span.line] = counts;
  }
  EXPECT_EQ(lines[7].global_read_bytes, 256U);
  EXPECT_EQ(lines[9].global_written_bytes, 256U);
}

}  // namespace
}  // namespace flatir::testing
