// A repeated call on device tensors skips the interpreter, and must behave as if it did not.

#include <flatir/support/driver.h>

#include <numeric>

#include "running.h"

namespace flatir::testing {
namespace {

constexpr std::string_view kKernels = R"(
@T.function
def axpy[n](a: T.int32, X: T.Tensor((n, 4), T.int32), Y: T.Tensor((n, 4), T.int32)) -> T.int32:
    assert T.counted(a) != 0, "the host's"
    for half in range(2):
        with T.device_entry(launch=T.cuda.LaunchConfig(grid=1, block=n // 2, programmatic_stream_serialization=half)):
            row = T.cuda.thread_idx("x") * 2 + half
            assert X[row, 0] >= 0, "the kernel's"
            for i in T.vectorized(4):
                Y[row, i] = a * X[row, i]
    return n

@T.function
def add_through_workspace(a: T.int32, X: T.Tensor((2, 4), T.int32), Y: T.Tensor((2, 4), T.int32)):
    W = T.alloc_buffer((2,), T.int32)
    W[0] = T.counted(a)
    with T.device_entry(launch=T.cuda.LaunchConfig(grid=1, block=1)):
        W[1] = W[0] + X[0, 0]
    with T.device_entry(launch=T.cuda.LaunchConfig(grid=1, block=1)):
        Y[0, 0] = W[1]
)";

/// With `T.counted(x)`, which is x, and counts how often the interpreter gets to it.
ir::Registry counting_into(int& count) {
  ir::Registry operators = ir::Registry::builtin();
  must(operators.add({.name = "tirx.counted",
                      .parameters = {{"x", ir::Accepts::Integer}},
                      .result = ir::returns::LikeOperand{0},
                      .effect = ir::Effect::Pure,
                      .evaluate = [&count](std::span<const ir::Value> x) -> Result<ir::Value> {
                        ++count;
                        return x[0];
                      },
                      .cuda = "$x"}));
  return operators;
}

class Replay : public ::testing::Test {
 protected:
  static constexpr int kWords = 1024;

  Replay() {
    std::array<int, kWords> words{};
    std::iota(words.begin(), words.end(), -64);
    on_device([&] {
      driver.mem_alloc(driver.context, &memory, sizeof words);
      driver.copy_to_device(driver.context, memory, words.data(), sizeof words);
    });
  }

  void on_device(const std::function<void()>& work) {
    CUcontext context = nullptr;
    driver.primary_context_retain(driver.context, &context, 0);
    driver.context_push(driver.context, context);
    work();
    driver.context_pop(driver.context, &context);
  }

  /// On the tensors that start at these words of memory.
  Result<std::vector<ir::Value>> axpy(int a, int x, int y, std::int64_t rows = 2) {
    std::array<std::int64_t, 2> shape{rows, 4};
    const auto at = [&](int start) {
      return DLTensor{reinterpret_cast<void*>(memory),
                      {kDLCUDA, 0},
                      2,
                      runtime::to_dlpack(ir::int32),
                      shape.data(),
                      nullptr,
                      start * sizeof(int)};
    };
    const std::array<runtime::Argument, 3> arguments{ir::Value::from_integer(ir::int32, a), at(x),
                                                     at(y)};
    return executable.call(symbol, arguments, {.stream = stream});
  }

  int word(int index) {
    int value = 0;
    on_device([&] {
      driver.copy_to_host(driver.context, &value, memory + (index * sizeof(int)), sizeof value);
    });
    return value;
  }

  sim::Simulator simulator{sim::model_for("sm_80").value()};
  Driver driver = simulator.driver();
  int interpreted = 0;
  ir::Registry operators = counting_into(interpreted);
  ir::Module compiled =
      must(engine::compile(must(ir::parse_script(kKernels, {.operators = &operators})),
                           {.assemble = false, .operators = &operators}));
  runtime::Executable executable = must(
      runtime::Executable::load(compiled, must(runtime::Device::open(driver)),
                                must(engine::image_of(compiled, ir::Image::Kind::Ptx)), operators));
  CUdeviceptr memory = 0;
  std::string_view symbol = "axpy";
  void* stream = nullptr;
};

// Word i starts as i - 64. Tensors 64 words apart are aligned alike, and so share a signature.

TEST_F(Replay, FollowsAddressesNumbersAndShapes) {
  must(axpy(2, 64, 512));
  EXPECT_EQ(must(axpy(2, 128, 576))[0].integer(), 2);
  EXPECT_EQ(interpreted, 1);
  must(axpy(3, 128, 640));
  EXPECT_EQ(must(axpy(3, 128, 704, 4))[0].integer(), 4);
  EXPECT_EQ(interpreted, 3);
  EXPECT_THAT(
      (std::array{word(512 + 7), word(576 + 7), word(576 + 8), word(640 + 7), word(704 + 15)}),
      ElementsAre(2 * 7, 2 * 71, 576 + 8 - 64, 3 * 71, 3 * 79));
}

TEST_F(Replay, RepeatsWhatTheHostPutInAWorkspace) {
  symbol = "add_through_workspace";
  must(axpy(1000, 128, 512));
  must(axpy(2000, 128, 576));
  must(axpy(1000, 192, 640));
  EXPECT_EQ(interpreted, 2);
  EXPECT_THAT((std::array{word(512), word(576), word(640)}), ElementsAre(1064, 2064, 1128));
}

TEST_F(Replay, TellsACallInPlaceFromAnother) {
  must(axpy(2, 128, 128));
  must(axpy(2, 192, 256));
  EXPECT_THAT((std::array{word(128), word(192), word(256)}), ElementsAre(2 * 64, 128, 2 * 128));
  EXPECT_EQ(interpreted, 2);
}

TEST_F(Replay, LaunchesOnTheStreamOfEachCall) {
  // Here a stream is a count of its launches.
  driver.launch_kernel = [](void*, const CUlaunchConfig* config, auto...) {
    ++*reinterpret_cast<int*>(config->hStream);
    return CUDA_SUCCESS;
  };
  driver.stream_synchronize = [](void*, CUstream) { return CUDA_SUCCESS; };
  std::array<int, 2> launches{};
  for (int& count : launches) {
    stream = &count;
    must(axpy(2, 64, 512));
  }
  EXPECT_THAT(launches, ElementsAre(2, 2));
  EXPECT_EQ(interpreted, 1);
}

TEST_F(Replay, LetsOnlyTheSameLaunchesStartEarly) {
  driver.launch_kernel = [](void*, const CUlaunchConfig* config, auto...) {
    const bool early = config->numAttrs == 1 &&
                       config->attrs->id == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION &&
                       config->attrs->value.programmaticStreamSerializationAllowed == 1;
    reinterpret_cast<std::vector<bool>*>(config->hStream)->push_back(early);
    return CUDA_SUCCESS;
  };
  driver.stream_synchronize = [](void*, CUstream) { return CUDA_SUCCESS; };
  std::vector<bool> early;
  stream = &early;
  must(axpy(2, 64, 512));
  must(axpy(2, 64, 576));
  EXPECT_THAT(early, ElementsAre(false, true, false, true));
  EXPECT_EQ(interpreted, 1);
}

TEST_F(Replay, StillChecks) {
  must(axpy(2, 64, 512, 32));
  EXPECT_THAT(failure(axpy(2, 64, 128, 32)), HasSubstr("`Y` starts inside `X`"));
  EXPECT_THAT(failure(axpy(2, 64, 513, 32)), HasSubstr("`Y` is aligned to 4 bytes"));
  EXPECT_THAT(failure(axpy(0, 64, 512, 32)), HasSubstr("the host's"));
  const int before = interpreted;
  EXPECT_THAT(failure(axpy(2, 0, 512, 32)), HasSubstr("the kernel's"));
  EXPECT_EQ(interpreted, before);
}

}  // namespace
}  // namespace flatir::testing
