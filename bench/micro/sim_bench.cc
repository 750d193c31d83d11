// The simulator's speed. None of this says anything about a GPU.
#include <flatir/bench/kernels/cuda/workloads.h>
#include <flatir/engine/program.h>
#include <flatir/ir/script.h>
#include <flatir/runtime/array.h>
#include <flatir/sim/chips.h>
#include <flatir/sim/machine/tensor_core.h>
#include <flatir/support/narrow_float.h>

#include <benchmark/benchmark.h>

#include <bit>
#include <cstring>
#include <random>

#include "cpu_gemm.h"
#include "heap.h"

namespace flatir::sim {
namespace {

using namespace bench;
using workloads::GemmKernel;
using workloads::Input;
using workloads::Path;

/// Fills 16 bits at a time with normal random numbers.
std::vector<u16> normal_halves(std::size_t count, Element element) {
  std::mt19937 random(1);
  std::normal_distribution<float> draw;
  const Encoding& encoding = encoding_of(element);
  std::vector<u16> halves(count);
  for (u16& half : halves) {
    for (u32 at = 0; at < 16; at += encoding.room) {
      const u32 bits = encoding.is_integer()
                           ? random() % 256
                           : encode(draw(random), encoding.format, Overflow::Saturate);
      half |= static_cast<u16>(bits << at);
    }
  }
  return halves;
}

/// Whether some elements from all over the result have the bits that the scalar definition gives.
bool is_exact(const workloads::Matrices& matrices, const Product& product, std::size_t halves) {
  const auto operand = [&](const std::vector<u16>& matrix, std::size_t row, std::size_t k) {
    OperandRow words;
    std::memcpy(words.data(), &matrix[row * halves + k], sizeof words);
    return words;
  };
  for (std::size_t at = 0; at < kGemmElements; at += 10'007) {
    u32 sum = 0;
    for (std::size_t k = 0; k < halves; k += 16) {
      sum = dot(product, operand(matrices.a, at / kGemmSize, k),
                operand(matrices.b, at % kGemmSize, k), sum);
    }
    if (sum != std::bit_cast<u32>(matrices.d[at])) return false;
  }
  return true;
}

/// Times whole launches: loading the PTX, the copies in and out, and the kernel.
void simulated_gemm(benchmark::State& state, Path path, Input input, bool check) {
  const GemmKernel kernel{.path = path, .input = input, .fixed = true};
  const Result<std::string> ptx = kernel.compile(FLATIR_SIM_KERNELS);
  if (!ptx) return state.SkipWithError(ptx.error().message.c_str());
  const Element element = input == Input::E4M3 ? Element::E4M3 : Element::Float16;
  const int halves = kGemmSize * static_cast<int>(encoding_of(element).room) / 16;
  workloads::Matrices matrices{normal_halves(std::size_t{kGemmSize} * halves, element)};
  matrices.b = matrices.a;
  const PtxLaunch launch = gemm_launch(kernel, *ptx, {kGemmSize, kGemmSize, halves}, matrices);
  const DeviceModel model = model_for(kernel.arch()).value();
  for ([[maybe_unused]] auto iteration : state) {
    Simulator simulator(model, {.check = check, .threads = static_cast<unsigned>(state.range(0))});
    if (!launch_ptx(simulator.driver(), launch) || !simulator.findings().empty())
      return state.SkipWithError("the launch failed");
  }
  if (!is_exact(matrices, {chip_of(model).core.adder_for(element), element}, halves))
    return state.SkipWithError("the result is not exact");
  count_multiply_adds(state, double{kGemmElements} * kGemmSize);
}

constexpr std::string_view kAddOne = R"(
@T.function
def gpu_add_one[n](A: T.Tensor((n,), T.float32), B: T.Tensor((n,), T.float32)):
    T.device_entry(launch=T.cuda.LaunchConfig(grid=T.ceildiv(n, 256), block=256))
    i = T.cuda.block_idx("x") * 256 + T.cuda.thread_idx("x")
    if i < n:
        B[i] = A[i] + 1
)";

/// The same, where each block draws its tiles from a counter and publishes that they are done.
constexpr std::string_view kWorkQueue = R"(
extern "C" __global__ void add_one(const float* a, float* b, unsigned* counts) {
  __shared__ unsigned tile;
  while (true) {
    if (threadIdx.x == 0) tile = atomicAdd(counts, 1);
    __syncthreads();
    if (tile >= 2 * gridDim.x) return;
    const unsigned at = tile * 128 + threadIdx.x;
    b[at] = a[at] + 1;
    __syncthreads();
    if (threadIdx.x == 0) {
      __threadfence();
      atomicAdd(counts + 1, 1);
    }
  }
})";

/// Times a call that adds one to 256 elements for each block, and notes its peak memory.
template <class Call>
Result<> time_adding(benchmark::State& state, Call call) {
  Result<> first;
  state.counters["peak_bytes"] = peak_heap_bytes([&] { first = call(); });
  TRY(first);
  for ([[maybe_unused]] auto iteration : state) TRY(call());
  state.SetItemsProcessed(state.iterations() * state.range(0) * 256);
  return {};
}

Result<> add_one_repeatedly(benchmark::State& state, bool check) {
  engine::Program program = TRY(engine::Program::load(
      TRY(ir::parse_script(kAddOne)),
      {.device = engine::DeviceChoice::Simulator, .simulator{.check = check, .threads = 1}}));
  const std::int64_t count = state.range(0) * 256;
  runtime::Array a = TRY(runtime::Array::zeros(ir::float32, {count}));
  runtime::Array b = TRY(runtime::Array::zeros(ir::float32, {count}));
  const std::array<runtime::Argument, 2> arguments{a.view(), b.view()};
  return time_adding(state, [&]() -> Result<> {
    TRY(program.call("gpu_add_one", arguments));
    if (b[count - 1].to_double() != 1) return error(Code::Internal, "a wrong sum");
    return {};
  });
}

Result<> drain_queue_repeatedly(benchmark::State& state, bool check) {
  const std::string ptx =
      TRY(workloads::compile(FLATIR_SIM_KERNELS, std::string(kWorkQueue), "sm_80"));
  const auto blocks = static_cast<u32>(state.range(0));
  std::vector<float> a(std::size_t{blocks} * 256);
  std::vector<float> b(a.size());
  return time_adding(state, [&]() -> Result<> {
    std::vector<u32> counts(2);
    Simulator simulator(model_for("sm_80").value(), {.check = check});
    TRY(launch_ptx(simulator.driver(), {.ptx = ptx,
                                        .grid = {blocks},
                                        .block = {128},
                                        .buffers = {workloads::bytes_of(a), workloads::bytes_of(b),
                                                    workloads::bytes_of(counts)},
                                        .arguments = {Pointer{0}, Pointer{1}, Pointer{2}}}));
    if (b.back() != 1 || counts[1] != 2 * blocks || !simulator.findings().empty())
      return error(Code::Internal, "a wrong sum, or a finding");
    return {};
  });
}

/// One thread for each element, on one core, through the whole runtime.
void simulated_add_one(benchmark::State& state, bool check) {
  if (const Result<> ran = add_one_repeatedly(state, check); !ran)
    state.SkipWithError(ran.error().message.c_str());
}

void simulated_work_queue(benchmark::State& state, bool check) {
  if (const Result<> ran = drain_queue_repeatedly(state, check); !ran)
    state.SkipWithError(ran.error().message.c_str());
}

/// The exact inner loop alone, for one 128 by 256 instruction.
void tensor_core(benchmark::State& state, Simd simd, Element element) {
  if (simd > best_simd()) return state.SkipWithError("this processor lacks the instructions");
  std::vector<OperandRow> rows(128 + kMaxOperandRows);
  const std::vector<u16> halves = normal_halves(rows.size() * 16, element);
  std::memcpy(rows.data(), halves.data(), halves.size() * sizeof(u16));
  std::vector<Strip> sums(std::size_t{8} * kMaxOperandRows);
  std::vector<Strip*> strips;
  for (std::size_t at = 0; at < sums.size(); at += kMaxOperandRows) strips.push_back(&sums[at]);
  const Encoding& encoding = encoding_of(element);
  const Product product{
      .a = element,
      .accumulator = encoding.is_integer() ? Accumulator::Int32 : Accumulator::Float32,
      .scaling{element == Element::PackedE2M1 ? 4U : 0U}};
  const std::vector<u32> ones(kMaxOperandRows, 0x7F7F7F7F);
  for ([[maybe_unused]] auto iteration : state)
    multiply(product, {std::span(rows).first(128), ones}, {std::span(rows).subspan(128), ones},
             strips, simd);
  count_multiply_adds(state, 128.0 * kMaxOperandRows * kRowWords * encoding.per_word());
}

void by_blocks(benchmark::internal::Benchmark* benchmark) {
  benchmark->ArgName("blocks")->Arg(4'000)->Arg(40'000)->Unit(benchmark::kMillisecond);
}

BENCHMARK_CAPTURE(simulated_gemm, wgmma, Path::Wgmma, Input::Float16, false)
    ->Apply(on_one_core_and_all);
BENCHMARK_CAPTURE(simulated_gemm, wgmma_fp8, Path::Wgmma, Input::E4M3, false)
    ->Apply(on_one_core_and_all);
BENCHMARK_CAPTURE(simulated_gemm, wgmma_checked, Path::Wgmma, Input::Float16, true)
    ->Apply(on_one_core_and_all);
BENCHMARK_CAPTURE(simulated_gemm, tcgen05, Path::Tcgen05Pair, Input::Float16, false)
    ->Apply(on_one_core_and_all);
BENCHMARK_CAPTURE(simulated_gemm, tcgen05_fp8, Path::Tcgen05Pair, Input::E4M3, false)
    ->Apply(on_one_core_and_all);
BENCHMARK_CAPTURE(simulated_gemm, tcgen05_checked, Path::Tcgen05Pair, Input::Float16, true)
    ->Apply(on_one_core_and_all);
BENCHMARK_CAPTURE(simulated_gemm, mma, Path::Mma, Input::Float16, false)
    ->Apply(on_one_core_and_all);
BENCHMARK_CAPTURE(simulated_gemm, mma_checked, Path::Mma, Input::Float16, true)
    ->Apply(on_one_core_and_all);
BENCHMARK_CAPTURE(simulated_gemm, mma_fp8, Path::Mma, Input::E4M3, false)
    ->Apply(on_one_core_and_all);
BENCHMARK_CAPTURE(simulated_add_one, plain, false)->Apply(by_blocks);
BENCHMARK_CAPTURE(simulated_add_one, checked, true)->Apply(by_blocks);
BENCHMARK_CAPTURE(simulated_work_queue, plain, false)->Apply(by_blocks);
BENCHMARK_CAPTURE(simulated_work_queue, checked, true)->Apply(by_blocks);
BENCHMARK_CAPTURE(tensor_core, portable, Simd::Portable, Element::Float16);
BENCHMARK_CAPTURE(tensor_core, avx2, Simd::Avx2, Element::Float16);
BENCHMARK_CAPTURE(tensor_core, avx512, Simd::Avx512, Element::Float16);
BENCHMARK_CAPTURE(tensor_core, fp8, best_simd(), Element::E4M3);
BENCHMARK_CAPTURE(tensor_core, fp4, best_simd(), Element::PackedE2M1);
BENCHMARK_CAPTURE(tensor_core, int8, best_simd(), Element::S8);

}  // namespace
}  // namespace flatir::sim
