// A tensor that a host function allocates for its kernels.

#include <flatir/engine/tests/recording_driver.h>

#include <cmath>

namespace flatir::testing {
namespace {

using runtime::Array;
using ::testing::Contains;
using ::testing::Each;
using ::testing::IsEmpty;
using ::testing::SizeIs;

constexpr std::string_view kKernels = R"(
@T.function
def reverse[n](X: T.Tensor((n,), T.int32)):
    W = T.alloc_buffer((n,), "int32")
    with T.device_entry(launch=T.cuda.LaunchConfig(grid=n, block=1)):
        W[T.cuda.block_idx("x")] = X[T.cuda.block_idx("x")]
    with T.device_entry(launch=T.cuda.LaunchConfig(grid=n, block=1)):
        X[T.cuda.block_idx("x")] = W[n - 1 - T.cuda.block_idx("x")]

@T.function
def exchange_often(turns: T.int32, X: T.Tensor((2,), T.int32)):
    for turn in range(turns):
        A = T.alloc_buffer((1,), "int32")
        B = T.alloc_buffer((1,), "int32")
        with T.device_entry(launch=T.cuda.LaunchConfig(grid=1, block=1)):
            A[0] = X[0] + 1
            B[0] = X[1]
        with T.device_entry(launch=T.cuda.LaunchConfig(grid=1, block=1)):
            X[0] = B[0]
            X[1] = A[0]

@T.function
def take_turns(n: T.int32, X: T.Tensor((1,), T.int32)) -> T.int32:
    W = T.alloc_buffer((n,), "int32")
    W[0] = 100
    with T.device_entry(launch=T.cuda.LaunchConfig(grid=1, block=1)):
        W[n - 1] = W[0] + X[0]
    W[1] = W[n - 1] * 2
    with T.device_entry(launch=T.cuda.LaunchConfig(grid=1, block=1)):
        X[0] = W[0] + W[1] + W[n - 1]
    return W[n - 1]

@T.function
def add_table(n: T.int32, X: T.Tensor((1,), T.int32)):
    W = T.alloc_buffer((n,), "int8")
    for turn in range(2):
        for i in range(n):
            W[i] = T.int8(i + turn)
        with T.device_entry(launch=T.cuda.LaunchConfig(grid=1, block=1)):
            X[0] += T.int32(W[n - 1])

@T.function
def copy_one(written: T.int32, read: T.int32, X: T.Tensor((1,), T.float32)):
    W = T.alloc_buffer((40,), "float32")
    with T.device_entry(launch=T.cuda.LaunchConfig(grid=1, block=1)):
        W[written] = X[0]
    with T.device_entry(launch=T.cuda.LaunchConfig(grid=1, block=1)):
        X[0] = W[read]
)";

class Workspace : public ::testing::Test {
 protected:
  DLTensor on_device(const Numbers& numbers) {
    return driver.to_device(arrays.emplace_back(array(ir::int32, numbers)));
  }
  RecordingDriver::Graph capture_reverse(const DLTensor& x, int calls = 1) {
    driver.begin_capture(first);
    for (int i = 0; i < calls; ++i) must(call(kernels, "reverse", {x}, first));
    return driver.end_capture();
  }

  RecordingDriver driver;
  std::deque<Array> arrays;
  std::optional<runtime::Executable> loaded = load_on(driver, parse(kKernels));
  const runtime::Executable& kernels = loaded.value();
  CUstream first = stream_numbered(1);
  CUstream second = stream_numbered(2);
};

TEST_F(Workspace, LivesOnTheDeviceAndIsReused) {
  const DLTensor x = on_device({1, 2, 3});
  const DLTensor y = on_device({4, 5, 6});
  const DLTensor shorter = on_device({7, 8});
  must(call(kernels, "reverse", {x}, first));
  EXPECT_THAT(driver.take_calls(), ElementsAre("mem_alloc", "event_create", "launch_kernel",
                                               "launch_kernel", "event_record"));
  // One is replayed, and the other interpreted.
  for (const DLTensor& tensor : {y, shorter}) {
    must(call(kernels, "reverse", {tensor}, first));
    EXPECT_THAT(driver.take_calls(),
                ElementsAre("stream_wait_event", "launch_kernel", "launch_kernel", "event_record"));
  }
  loaded.reset();
  EXPECT_THAT(driver.allocations(), IsEmpty());
  EXPECT_THAT(driver.read(x), ElementsAre(3, 2, 1));
  EXPECT_THAT(driver.read(y), ElementsAre(6, 5, 4));
  EXPECT_THAT(driver.read(shorter), ElementsAre(8, 7));
}

TEST_F(Workspace, ALoopTakesNoMoreThanItHoldsAtOnce) {
  const DLTensor x = on_device({10, 20});
  for (const int turns : {5, 5, 100}) must(call(kernels, "exchange_often", {int32_of(turns), x}));
  EXPECT_THAT(driver.read(x), ElementsAre(10 + 55, 20 + 55));
  EXPECT_THAT(driver.allocations(), SizeIs(2));
}

TEST_F(Workspace, BusyStreamsDoNotShareIt) {
  const DLTensor x = on_device({1, 2});
  const DLTensor y = on_device({3, 4});
  must(call(kernels, "reverse", {x}, first));
  driver.advance(first, 1);
  must(call(kernels, "reverse", {y}, second));
  driver.advance(second);
  EXPECT_THAT(driver.read(x), ElementsAre(2, 1));
  EXPECT_THAT(driver.read(y), ElementsAre(4, 3));
  EXPECT_THAT(driver.allocations(), SizeIs(2));
}

TEST_F(Workspace, AnIdleStreamHandsItOn) {
  const DLTensor x = on_device({1, 2});
  for (std::uintptr_t number = 1; number <= 9; ++number) {
    must(call(kernels, "reverse", {x}, stream_numbered(number)));
    driver.advance(stream_numbered(number));
  }
  EXPECT_THAT(driver.read(x), ElementsAre(2, 1));
  EXPECT_THAT(driver.allocations(), SizeIs(1));
}

TEST_F(Workspace, GrowsWithoutFreeingWhatIsInUse) {
  const DLTensor small = on_device({1, 2});
  const DLTensor medium = on_device(Numbers(300, 5));
  const DLTensor large = on_device(Numbers(900, 7));
  must(call(kernels, "reverse", {small}, first));
  must(call(kernels, "reverse", {medium}, first));
  EXPECT_THAT(driver.allocations(), SizeIs(2));
  EXPECT_THAT(driver.read(small), ElementsAre(2, 1));

  // The blocks that the first two calls used go, and their recordings must not miss them.
  for (const DLTensor& tensor : {large, small, medium})
    must(call(kernels, "reverse", {tensor}, first));
  EXPECT_THAT(driver.allocations(), SizeIs(1));
  EXPECT_THAT(driver.read(small), ElementsAre(1, 2));
  EXPECT_THAT(driver.read(medium), Each(5));
  EXPECT_THAT(driver.read(large), Each(7));
}

TEST_F(Workspace, HostCodeAndKernelsSeeEachOthersWrites) {
  for (const int n : {3, 3, 50, 50}) {
    const int given = static_cast<int>(arrays.size());
    const DLTensor x = on_device({static_cast<double>(given)});
    EXPECT_EQ(must(call(kernels, "take_turns", {int32_of(n), x}, first))[0].integer(), 100 + given);
    EXPECT_THAT(driver.read(x), ElementsAre(100 + (3 * (100 + given))));
  }
  EXPECT_THAT(driver.take_streams(), ElementsAre(first));
}

TEST_F(Workspace, EachLaunchGetsWhatTheHostHadWrittenByThen) {
  for (const int n : {7, 100, 7, 100}) {
    const DLTensor x = on_device({0});
    must(call(kernels, "add_table", {int32_of(n), x}, first));
    EXPECT_EQ(std::ranges::count(driver.take_calls(), "stream_synchronize"), n == 7 ? 0 : 2);
    EXPECT_THAT(driver.read(x), ElementsAre((n - 1) + n));
  }
}

TEST_F(Workspace, OnlyAFewWordsFromTheHostCanBeCaptured) {
  const DLTensor x = on_device({0});
  driver.begin_capture(first);
  EXPECT_THAT(failure(call(kernels, "add_table", {int32_of(65), x}, first)),
              HasSubstr("because host code writes `W`, which has more than 64 bytes"));
  must(call(kernels, "add_table", {int32_of(64), x}, first));
  EXPECT_THAT(failure(call(kernels, "take_turns", {int32_of(3), x}, first)),
              HasSubstr("because host code uses `W`, which kernels may have written"));
  const RecordingDriver::Graph graph = driver.end_capture();
  driver.launch(graph, first);
  EXPECT_THAT(driver.read(x), ElementsAre(63 + 64));
}

TEST_F(Workspace, AGraphSharesItWithNothing) {
  const DLTensor x = on_device({1, 2});
  const DLTensor y = on_device({3, 4});
  const DLTensor z = on_device({5, 6});
  must(call(kernels, "reverse", {z}, first));
  driver.advance(first);
  const RecordingDriver::Graph of_x = capture_reverse(x, 3);
  const RecordingDriver::Graph of_y = capture_reverse(y);
  EXPECT_THAT(driver.allocations(), SizeIs(3));

  driver.launch(of_x, second);
  driver.launch(of_y, stream_numbered(3));
  driver.advance(second, 1);
  driver.advance(stream_numbered(3), 1);
  must(call(kernels, "reverse", {z}, first));
  driver.advance(first);
  EXPECT_THAT(driver.read(x), ElementsAre(2, 1));
  EXPECT_THAT(driver.read(y), ElementsAre(4, 3));
  EXPECT_THAT(driver.read(z), ElementsAre(5, 6));
}

TEST_F(Workspace, AGraphKeepsItThroughGrowthAndPastTheExecutable) {
  const DLTensor x = on_device({1, 2});
  const RecordingDriver::Graph graph = capture_reverse(x);
  must(call(kernels, "reverse", {on_device(Numbers(900, 7))}, first));
  loaded.reset();
  EXPECT_THAT(driver.allocations(), SizeIs(1));
  driver.launch(graph, first);
  EXPECT_THAT(driver.read(x), ElementsAre(2, 1));
}

TEST_F(Workspace, ADeadGraphGivesItUp) {
  const DLTensor x = on_device({1, 2});
  for (int turn = 0; turn < 5; ++turn) capture_reverse(x);
  EXPECT_THAT(driver.allocations(), SizeIs(1));
  loaded.reset();
  EXPECT_THAT(driver.allocations(), IsEmpty());
  EXPECT_THAT(driver.take_calls(), Contains("module_unload"));
}

TEST(SimulatedWorkspace, HidesNoMistakeByBeingReused) {
  engine::Program program =
      must(engine::Program::load(parse(kKernels), {.device = engine::DeviceChoice::Simulator}));
  Array x = array(ir::float32, {5});
  const auto copy = [&](int written, int read) {
    return failure(program.call(
        "copy_one", std::array<runtime::Argument, 3>{int32_of(written), int32_of(read), x.view()}));
  };
  EXPECT_EQ(copy(3, 3), "no error");
  EXPECT_THAT(x.to_doubles(), ElementsAre(5));
  EXPECT_EQ(copy(4, 3), "no error");
  EXPECT_TRUE(std::isnan(x.to_doubles()[0]));
  EXPECT_THAT(copy(40, 0), HasSubstr("E0501"));
}

}  // namespace
}  // namespace flatir::testing
