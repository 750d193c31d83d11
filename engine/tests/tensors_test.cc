// Tensors as other libraries hand them over: where they lie, their strides, and who may write them.

#include <flatir/engine/tests/recording_driver.h>

namespace flatir::testing {
namespace {

using runtime::Array;
using ::testing::Contains;

constexpr std::string_view kKernels = R"(
from tvm_tirx.layout import S, TileLayout

@T.function
def double(X: T.Tensor((2,), T.int32), Y: T.Tensor((2,), T.int32)):
    T.device_entry(launch=T.cuda.LaunchConfig(grid=1, block=2))
    Y[T.cuda.thread_idx("x")] = 2 * X[T.cuda.thread_idx("x")]

@T.function
def first(X: T.Tensor((2,), T.int32)) -> T.int32:
    return X[0]

@T.function(private=True)
def clear(Z: T.Tensor((2,), T.int32)):
    Z[1] = 0

@T.function
def clear_on_host(X: T.Tensor((2,), T.int32)):
    clear(X)

m, n, ld = T.dynamic("m"), T.dynamic("n"), T.dynamic("ld")

@T.function
def pitch(
    A: T.Tensor((m, 8), T.float32, layout=TileLayout(S[(m, 8) : (ld, 1)])),
    B: T.Tensor((n, 8), T.float32, layout=TileLayout(S[(n, 8) : (ld, 1)])),
) -> T.int64:
    return T.int64(ld)
)";

/// Copies the first four elements of row 0 by TMA.
constexpr std::string_view kTma = R"(
from tvm_tirx.layout import S, TileLayout

m, n, ld = T.dynamic("m"), T.dynamic("n"), T.dynamic("ld")

@T.function
def f(A: T.Tensor((m, n), T.float32, LAYOUT), Y: T.Tensor((4,), T.float32)):
    T.device_entry(launch=T.cuda.LaunchConfig(grid=1, block=1))
    tile = T.alloc_shared((2, 4), T.float32, align=128)
    full = T.alloc_shared((1,), T.uint64)
    T.ptx.mbarrier.init(full.ptr_to([0]), 1)
    T.ptx.fence.proxy_async("shared::cta")
    T.ptx.mbarrier.arrive.expect_tx(full.ptr_to([0]), 32)
    Tx.copy_async(tile[:, :], A[0:2, 0:4], mbar=full.ptr_to([0]))
    T.ptx.mbarrier.try_wait(full.ptr_to([0]), 0)
    for i in range(4):
        Y[i] = tile[0, i]
)";

DLTensor located(DLTensor tensor, DLDeviceType type, int id = 0) {
  tensor.device = {type, id};
  return tensor;
}

TEST(Strides, TmaTakesOneRowOfAnyLength) {
  Array y = array(ir::float32, {0, 0, 0, 0});
  const std::string script = replaced(std::string(kTma), ", LAYOUT", "");
  Array row = must(Array::of(ir::float32, {1, 2, 3, 4, 5}, {{1, 5}}));
  EXPECT_EQ(error_of(script, {row.view(), y.view()}), "no error");
  EXPECT_THAT(y.to_doubles(), ElementsAre(1, 2, 3, 4));
  Array rows = must(Array::zeros(ir::float32, {2, 5}));
  EXPECT_THAT(error_of(script, {rows.view(), y.view()}), HasSubstr("axis 0 is 20 bytes"));
}

TEST(Strides, TmaIgnoresWhatALibraryPutsOnOneRow) {
  const std::string script =
      replaced(std::string(kTma), "LAYOUT", "layout=TileLayout(S[(m, n) : (ld, 1)])");
  Array row = must(Array::of(ir::float32, {1, 2, 3, 4}, {{1, 4}}));
  for (const std::int64_t stride : {1L, 0L, -4L, 7L, 1L << 50}) {
    std::array<std::int64_t, 2> strides{stride, 1};
    DLTensor a = row.view();
    a.strides = strides.data();
    Array y = array(ir::float32, {0, 0, 0, 0});
    EXPECT_EQ(error_of(script, {a, y.view()}), "no error") << stride;
    EXPECT_THAT(y.to_doubles(), ElementsAre(1, 2, 3, 4));
  }
}

TEST(Strides, ASymbolTakesItsValueFromAnAxisThatHasSteps) {
  RecordingDriver driver;
  const runtime::Executable kernels = load_on(driver, parse(kKernels));
  Array memory = must(Array::zeros(ir::float32, {2, 16}));
  using Pair = std::array<std::int64_t, 2>;
  const auto pitch = [&](Pair rows, Pair pitches) {
    std::array shapes{Pair{rows[0], 8}, Pair{rows[1], 8}};
    std::array strides{Pair{pitches[0], 1}, Pair{pitches[1], 1}};
    std::vector<runtime::Argument> arguments;
    for (std::size_t i = 0; i < 2; ++i) {
      DLTensor tensor = memory.view();
      tensor.shape = shapes[i].data();
      tensor.strides = strides[i].data();
      arguments.emplace_back(tensor);
    }
    return must(call(kernels, "pitch", arguments))[0].integer();
  };
  EXPECT_EQ(pitch({1, 2}, {8, 16}), 16);
  EXPECT_EQ(pitch({0, 2}, {1, 12}), 12);
  EXPECT_EQ(pitch({1, 1}, {16, 1}), 16);
  EXPECT_EQ(pitch({1, 1}, {1, 1}), 8);
}

TEST(Placement, ATensorOnAnotherGpuIsRefused) {
  for (const int ordinal : {0, 1}) {
    RecordingDriver driver;
    const runtime::Executable kernels = load_on(driver, parse(kKernels), {}, ordinal);
    Array x = array(ir::int32, {1, 2});
    const DLTensor here = located(driver.to_device(x), kDLCUDA, ordinal);
    must(call(kernels, "double", {here, here}));
    // Only the device tells this call from the one that has just been recorded.
    EXPECT_THAT(failure(call(kernels, "double", {here, located(here, kDLCUDA, 1 - ordinal)})),
                HasSubstr(fmt::format("`Y` is on cuda:{}, but the module is loaded on cuda:{}",
                                      1 - ordinal, ordinal)));
    EXPECT_THAT(driver.read(here), ElementsAre(2, 4));
  }
}

TEST(Placement, KernelsUseManagedMemoryInPlace) {
  RecordingDriver driver;
  const runtime::Executable kernels = load_on(driver, parse(kKernels), {}, 1);
  Array x = array(ir::int32, {1, 2});
  const DLTensor managed = located(driver.to_device(x), kDLCUDAManaged);
  for (int turn = 0; turn < 2; ++turn) must(call(kernels, "double", {managed, managed}));
  EXPECT_THAT(driver.take_calls(), ElementsAre("launch_kernel", "launch_kernel"));
  EXPECT_THAT(driver.read(managed), ElementsAre(4, 8));
}

TEST(Placement, HostCodeWaitsBeforeItUsesManagedMemory) {
  RecordingDriver driver;
  const runtime::Executable kernels = load_on(driver, parse(kKernels));
  Array x = array(ir::int32, {0, 0});
  for (const int value : {5, 6}) {
    // As a kernel that is still queued would.
    driver.after_wait = [&] { x.set(0, int32_of(value)); };
    EXPECT_EQ(must(call(kernels, "first", {located(x.view(), kDLCUDAManaged)}))[0].integer(),
              value);
  }
}

TEST(Placement, TheSimulatorTakesManagedAndPinnedMemoryAsTheHosts) {
  for (const DLDeviceType type : {kDLCUDAManaged, kDLCUDAHost}) {
    Array x = array(ir::int32, {1, 2});
    const DLTensor tensor = located(x.view(), type);
    engine::Program program =
        must(engine::Program::load(parse(kKernels), {.device = engine::DeviceChoice::Simulator}));
    expect_clean(program.run("double", std::array<runtime::Argument, 2>{tensor, tensor}));
    EXPECT_THAT(x.to_doubles(), ElementsAre(2, 4));
  }
}

TEST(Placement, AnIntegratedGpuTakesMemoryThatIsPinnedAlready) {
  for (const DLDeviceType type : {kDLCUDAHost, kDLCPU}) {
    RecordingDriver driver({.integrated = true});
    const runtime::Executable kernels = load_on(driver, parse(kKernels));
    Array x = array(ir::int32, {1, 2});
    driver.pin(x);
    const DLTensor pinned = located(x.view(), type);
    must(call(kernels, "double", {pinned, pinned}));
    EXPECT_THAT(x.to_doubles(), ElementsAre(2, 4));
    const std::vector<std::string> calls = driver.take_calls();
    EXPECT_THAT(calls, Not(Contains("host_unregister")));
    // It is copied only if the tensor does not say that it is pinned.
    EXPECT_EQ(std::ranges::count(calls, "mem_alloc"), type == kDLCPU ? 1 : 0);
  }
}

TEST(ReadOnly, AnInputIsTakenAndAnOutputRefused) {
  RecordingDriver driver;
  const runtime::Executable kernels = load_on(driver, parse(kKernels));
  Array x = array(ir::int32, {1, 2});
  Array y = array(ir::int32, {0, 0});
  const auto freezing = [&](std::size_t position, std::string_view symbol,
                            const std::vector<runtime::Argument>& arguments) {
    return failure(kernels.call(symbol, arguments, {.read_only = {&position, 1}}));
  };
  EXPECT_THAT(freezing(1, "double", {x.view(), y.view()}), HasSubstr("`Y` cannot be shared"));
  EXPECT_THAT(y.to_doubles(), ElementsAre(0, 0));
  EXPECT_EQ(freezing(0, "double", {x.view(), y.view()}), "no error");
  EXPECT_THAT(y.to_doubles(), ElementsAre(2, 4));

  // The recording of one call must not let the next through.
  const std::vector<runtime::Argument> on_device{driver.to_device(x), driver.to_device(y)};
  EXPECT_EQ(freezing(0, "double", on_device), "no error");
  EXPECT_THAT(freezing(1, "double", on_device), HasSubstr("read-only"));

  EXPECT_EQ(freezing(0, "first", {x.view()}), "no error");
  EXPECT_THAT(freezing(0, "clear_on_host", {x.view()}), HasSubstr("`X` cannot be shared"));
  EXPECT_THAT(x.to_doubles(), ElementsAre(1, 2));
}

/// A file of one item, whose bits are 1.5 as float8_e5m2 and 1.75 as float8_e4m3fn.
NpyArray fp8_file(std::string_view descriptor) {
  const std::string raw = serialize_npy({'V', 1, {1}, Bytes::copy_of(">")});
  return must(parse_npy(Bytes::copy_of(replaced(raw, "|V1", descriptor))));
}

TEST(Fp8Files, KeepTheTypeThatMlDtypesSaved) {
  for (const ir::DType expected : {ir::DType(), ir::float8_e4m3fn, ir::float8_e5m2}) {
    const Array e5m2 = must(Array::from_npy(fp8_file("<f1"), expected));
    EXPECT_EQ(e5m2.dtype(), ir::float8_e5m2);
    EXPECT_THAT(e5m2.to_doubles(), ElementsAre(1.5));
    const Array e4m3 = must(Array::from_npy(fp8_file("<V1"), expected));
    EXPECT_EQ(e4m3.dtype(), ir::float8_e4m3fn);
    EXPECT_THAT(e4m3.to_doubles(), ElementsAre(1.75));
  }
}

TEST(Fp8Files, RawBytesAreWhatIsExpected) {
  EXPECT_THAT(must(Array::from_npy(fp8_file("|V1"), ir::float8_e5m2)).to_doubles(),
              ElementsAre(1.5));
  EXPECT_THAT(must(Array::from_npy(fp8_file("|V1"), ir::float8_e4m3fn)).to_doubles(),
              ElementsAre(1.75));
}

TEST(Fp8Files, OurOwnE4m3IsNotReadAsE5m2) {
  const std::string saved = serialize_npy(array(ir::float8_e4m3fn, {1.75}).to_npy());
  EXPECT_EQ(must(Array::from_npy(must(parse_npy(Bytes::copy_of(saved))), ir::float8_e5m2)).dtype(),
            ir::float8_e4m3fn);
}

}  // namespace
}  // namespace flatir::testing
