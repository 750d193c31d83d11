// What a call queues on its stream, when it waits, and what a captured graph gets.

#include <flatir/engine/tests/recording_driver.h>

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/lsan_interface.h>
#endif

namespace flatir::testing {
namespace {

using runtime::Array;
using ::testing::AllOf;
using ::testing::Contains;
using ::testing::IsEmpty;

constexpr std::string_view kKernels = R"(
@T.function
def double[n](X: T.Tensor((n,), T.int32), Y: T.Tensor((n,), T.int32)):
    T.device_entry(launch=T.cuda.LaunchConfig(grid=1, block=n))
    Y[T.cuda.thread_idx("x")] = 2 * X[T.cuda.thread_idx("x")]

@T.function
def double_then_check[n](X: T.Tensor((n,), T.int32)):
    with T.device_entry(launch=T.cuda.LaunchConfig(grid=1, block=n)):
        X[T.cuda.thread_idx("x")] *= 2
    with T.device_entry(launch=T.cuda.LaunchConfig(grid=1, block=n)):
        assert X[T.cuda.thread_idx("x")] >= 0, ("ValueError", ["negative"])
    with T.device_entry(launch=T.cuda.LaunchConfig(grid=1, block=n)):
        X[T.cuda.thread_idx("x")] += 1

@T.function(private=True)
def first_positive(X: T.Tensor((2,), T.int32)) -> T.int32:
    for i in range(2):
        assert X[i] >= 0, ("ValueError", ["in the callee"])
        if X[i] > 0:
            return i
    return -1

@T.function
def search(X: T.Tensor((2,), T.int32), Y: T.Tensor((1,), T.int32)):
    T.device_entry(launch=T.cuda.LaunchConfig(grid=1, block=1))
    Y[0] = first_positive(X)

@T.function
def with_barrier(X: T.Tensor((2,), T.int32)):
    T.device_entry(launch=T.cuda.LaunchConfig(grid=1, block=2))
    assert X[T.cuda.thread_idx("x")] >= 0, ("ValueError", ["before the barrier"])
    T.cuda.cta_sync()

@T.function
def with_loop(X: T.Tensor((2,), T.int32)):
    T.device_entry(launch=T.cuda.LaunchConfig(grid=1, block=1))
    while X[0] != 0:
        assert X[1] >= 0, ("ValueError", ["in the loop"])
        X[0] = X[0] // 2

@T.function
def gather(X: T.Tensor((2,), T.int32), Y: T.Tensor((1,), T.int32)):
    T.device_entry(launch=T.cuda.LaunchConfig(grid=1, block=1))
    Y[0] = X[Y[0]]

@T.function
def clear(Y: T.Tensor((1,), T.int32)):
    T.device_entry(launch=T.cuda.LaunchConfig(grid=1, block=1))
    Y[0] = 0

@T.function
def with_shared(bytes: T.int32, Y: T.Tensor((1,), T.int32)):
    T.device_entry(launch=T.cuda.LaunchConfig(grid=1, block=1, dynamic_smem_bytes=bytes))
    Y[0] += bytes
)";

class Streams : public ::testing::Test {
 protected:
  DLTensor on_device(const Numbers& numbers) {
    return driver.to_device(arrays.emplace_back(array(ir::int32, numbers)));
  }

  RecordingDriver driver;
  std::deque<Array> arrays;
  std::optional<runtime::Executable> loaded = load_on(driver, parse(kKernels));
  const runtime::Executable& kernels = loaded.value();
  CUstream stream = stream_numbered(1);
};

TEST_F(Streams, CopiesGoOnTheCallersStream) {
  Array x = array(ir::int32, {1, 2, 3});
  Array y = array(ir::int32, {0, 0, 0});
  must(call(kernels, "double", {x.view(), y.view()}, stream));
  EXPECT_THAT(y.to_doubles(), ElementsAre(2, 4, 6));
  EXPECT_THAT(driver.take_streams(), ElementsAre(stream));
  EXPECT_EQ(std::ranges::count(driver.take_calls(), "queue_copy_to_host"), 1);
  EXPECT_THAT(driver.allocations(), IsEmpty());
}

TEST_F(Streams, ACopyFollowsWhatIsQueuedAlready) {
  const DLTensor x = on_device({1, 2});
  Array y = array(ir::int32, {0, 0});
  must(call(kernels, "double", {x, x}, stream));
  must(call(kernels, "double", {x, y.view()}, stream));
  EXPECT_THAT(y.to_doubles(), ElementsAre(4, 8));
  EXPECT_THAT(driver.take_streams(), ElementsAre(stream));
}

TEST_F(Streams, OnlyAKernelThatAssertsWaits) {
  const DLTensor x = on_device({1, 2});
  // The second turn is replayed.
  for (int turn = 0; turn < 2; ++turn) {
    must(call(kernels, "double", {x, x}, stream));
    EXPECT_THAT(driver.take_calls(), ElementsAre("launch_kernel"));
    must(call(kernels, "double_then_check", {x}, stream));
    EXPECT_THAT(driver.take_calls(), ElementsAre("launch_kernel", "launch_kernel",
                                                 "stream_synchronize", "launch_kernel"));
  }
  EXPECT_THAT(driver.read(x), ElementsAre(21, 37));
}

TEST_F(Streams, ACalleesAssertionAndABoundsCheckCountToo) {
  EXPECT_THAT(failure(call(kernels, "search", {on_device({0, -1}), on_device({0})}, stream)),
              HasSubstr("in the callee"));
  const runtime::Executable checked = load_on(driver, parse(kKernels), {.check = true});
  EXPECT_THAT(failure(call(checked, "gather", {on_device({0, 0}), on_device({2})}, stream)),
              HasSubstr("an index is outside `X`"));
  driver.take_calls();
  must(call(checked, "clear", {on_device({1})}, stream));
  EXPECT_THAT(driver.take_calls(), ElementsAre("launch_kernel"));
}

TEST_F(Streams, IndependentThreadsFailWithoutLosingTheContext) {
  const DLTensor x = on_device({3, -1});
  // More often than there are reports to claim.
  for (int turn = 0; turn < 200; ++turn) {
    ASSERT_THAT(failure(call(kernels, "search", {on_device({-1, 0}), on_device({0})}, stream)),
                AllOf(HasSubstr("in the callee"), Not(HasSubstr("context"))));
  }
  EXPECT_THAT(failure(call(kernels, "double_then_check", {x}, stream)),
              AllOf(HasSubstr("ValueError: negative"), Not(HasSubstr("context"))));
  EXPECT_THAT(driver.read(x), ElementsAre(6, -2));
  must(call(kernels, "double_then_check", {on_device({3, 1})}, stream));
}

TEST_F(Streams, AFailureGoesToItsOwnCall) {
  driver.after_wait = [&] {
    EXPECT_EQ(failure(call(kernels, "search", {on_device({0, 1}), on_device({0})})), "no error");
  };
  EXPECT_THAT(failure(call(kernels, "double_then_check", {on_device({-1})}, stream)),
              HasSubstr("negative"));
  EXPECT_FALSE(driver.after_wait);
}

TEST_F(Streams, ATrapSaysThatTheContextIsLost) {
  const DLTensor x = on_device({1, -1});
  EXPECT_THAT(failure(call(kernels, "with_barrier", {x}, stream)),
              AllOf(HasSubstr("before the barrier"), HasSubstr("context is lost")));
  EXPECT_THAT(failure(call(kernels, "double", {x, x}, stream)),
              AllOf(HasSubstr("E0404"), HasSubstr("start a new process")));
}

TEST_F(Streams, AKernelThatMaySpinTrapsToo) {
  EXPECT_THAT(failure(call(kernels, "with_loop", {on_device({1, -1})}, stream)),
              AllOf(HasSubstr("in the loop"), HasSubstr("context is lost")));
  EXPECT_THAT(failure(engine::Program::load(
                  parse(kKernels), {.compile = {.assemble = false}, .driver = &driver.table()})),
              HasSubstr("start a new process"));
}

TEST_F(Streams, AFaultWithNoAssertionLosesItToo) {
  Array y = array(ir::int32, {1000});
  const auto result = call(kernels, "gather", {on_device({0, 0}), y.view()}, stream);
  ASSERT_THAT(failure(result), HasSubstr("ILLEGAL_ADDRESS"));
  EXPECT_TRUE(runtime::lost_context(result.error()));
}

TEST_F(Streams, AModuleThatTheReleaseCompiledWaitsAsSeldom) {
  const runtime::Executable released =
      load_on(driver, must(ir::Module::load(source_path("schema/frozen/v1/compiled.ftir"))));
  Array numbers = array(ir::float32, {1, 2, 3, 4, 5, 6, 7, 8});
  const DLTensor x = driver.to_device(numbers);
  must(call(released, "scale", {int32_of(2), x, x}, stream));
  EXPECT_THAT(driver.take_calls(), ElementsAre("launch_kernel"));

  Array four = array(ir::float32, {0, 0, 0, 0});
  const DLTensor y = driver.to_device(four);
  must(call(released, "gather", {x, on_device({7, 0, -1, 1}), y}, stream));
  EXPECT_THAT(driver.take_calls(), ElementsAre("launch_kernel", "stream_synchronize"));
  EXPECT_THAT(driver.read(y), ElementsAre(17, 3, 1, 5));
  EXPECT_THAT(failure(call(released, "gather", {x, on_device({8, 0, 0, 0}), y}, stream)),
              AllOf(HasSubstr("an index is outside `X`"), HasSubstr("context is lost")));
}

TEST(Simulated, ATrapDoesNotLoseTheContext) {
  engine::Program program =
      must(engine::Program::load(parse(kKernels), {.device = engine::DeviceChoice::Simulator}));
  const auto with = [&](const Numbers& numbers) {
    Array x = array(ir::int32, numbers);
    return failure(program.call("with_barrier", std::array<runtime::Argument, 1>{x.view()}));
  };
  EXPECT_THAT(with({1, -1}), AllOf(HasSubstr("before the barrier"), Not(HasSubstr("context"))));
  EXPECT_EQ(with({1, 1}), "no error");
}

TEST_F(Streams, ACallIsCapturedWhetherInterpretedOrReplayed) {
  const DLTensor x = on_device({1, 2});
  driver.begin_capture(stream);
  must(call(kernels, "double", {x, x}, stream));
  must(call(kernels, "double", {x, x}, stream));
  const RecordingDriver::Graph graph = driver.end_capture();
  EXPECT_THAT(driver.read(x), ElementsAre(1, 2));
  driver.launch(graph, stream);
  driver.launch(graph, stream);
  EXPECT_THAT(driver.read(x), ElementsAre(16, 32));
}

TEST_F(Streams, InAGraphAFailedAssertionTraps) {
  const DLTensor good = on_device({1, 2});
  std::vector<RecordingDriver::Graph> graphs;
  for (const DLTensor& x : {good, on_device({1, -2})}) {
    driver.begin_capture(stream);
    must(call(kernels, "double_then_check", {x}, stream));
    graphs.push_back(driver.end_capture());
  }
  driver.launch(graphs[0], stream);
  EXPECT_THAT(driver.read(good), ElementsAre(3, 5));
  driver.launch(graphs[1], stream);
  driver.advance(stream);
  EXPECT_THAT(failure(call(kernels, "double", {good, good}, stream)),
              AllOf(HasSubstr("negative"), HasSubstr("context is lost")));
}

TEST_F(Streams, WhatMustWaitIsRefusedAndTheCaptureGoesOn) {
  const DLTensor x = on_device({1, 2});
  Array y = array(ir::int32, {0, 0});
  driver.begin_capture(stream);
  EXPECT_THAT(failure(call(kernels, "double", {x, y.view()}, stream)),
              HasSubstr("cannot be captured in a CUDA graph, because `Y` is on the CPU"));
  EXPECT_THAT(failure(kernels.call("double", std::array<runtime::Argument, 2>{x, x},
                                   {.stream = stream, .after_launch = [](auto&&...) {}})),
              HasSubstr("because `after_launch` is set"));
  must(call(kernels, "double", {x, x}, stream));
  driver.launch(driver.end_capture(), stream);
  EXPECT_THAT(driver.read(x), ElementsAre(2, 4));
}

TEST_F(Streams, AGraphKeepsItsModuleLoaded) {
#ifdef __SANITIZE_ADDRESS__
  // What a graph needs of a module that has gone is meant to stay until the process ends.
  const __lsan::ScopedDisabler leaks_are_meant;
#endif
  loaded = load_on(driver, parse(kKernels));
  driver.take_calls();
  const DLTensor x = on_device({1, 2});
  driver.begin_capture(stream);
  must(call(*loaded, "double", {x, x}, stream));
  const RecordingDriver::Graph graph = driver.end_capture();
  loaded.reset();
  EXPECT_THAT(driver.take_calls(), Not(Contains("module_unload")));
  driver.launch(graph, stream);
  EXPECT_THAT(driver.read(x), ElementsAre(2, 4));
}

TEST_F(Streams, AModuleMayComeAndGoDuringACapture) {
  driver.begin_capture(stream);
  loaded = load_on(driver, parse(kKernels));
  loaded.reset();
  EXPECT_THAT(driver.take_calls(), Contains("module_unload"));
  EXPECT_FALSE(driver.end_capture().invalidated);
}

TEST_F(Streams, ALaterLaunchLeavesAGraphItsSharedMemory) {
  const DLTensor y = on_device({0});
  driver.begin_capture(stream);
  must(call(kernels, "with_shared", {int32_of(90000), y}, stream));
  const RecordingDriver::Graph graph = driver.end_capture();
  must(call(kernels, "with_shared", {int32_of(60000), y}, stream));
  driver.launch(graph, stream);
  EXPECT_THAT(driver.read(y), ElementsAre(150000));
}

}  // namespace
}  // namespace flatir::testing
