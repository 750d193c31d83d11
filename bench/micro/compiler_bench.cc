// Parsing, lowering and running, on a GEMM and on functions of any size.

#include <flatir/engine/program.h>
#include <flatir/ir/launch.h>
#include <flatir/ir/script.h>
#include <flatir/runtime/array.h>

#include <benchmark/benchmark.h>

#include "checked.h"
#include "heap.h"

namespace flatir {
namespace {

using namespace ir;

Bytes gemm_script() { return checked(read_file(FLATIR_DEMO_SCRIPT)); }

/// A kernel of about this many statements, with work for every pass in each group of ten.
Module statements(std::int64_t count) {
  Builder helper("twice");
  helper.make_private();
  helper.set_return_type(helper.type(float32));
  helper.return_value(helper.input_scalar("x", float32) * 2);

  Builder b("main");
  const Var n = b.symbol("n");
  const Tensor x = b.tensor_param("x", {n, 64}, float32);
  device_entry(b, {}, [&] {
    const Var thread = b.bind("thread", b.call("tirx.thread_id", {32}));
    const Tensor staged =
        b.alloc("staged", b.tensor_type({32, 64}, float32, {.scope = MemoryScope::Shared}));
    for (std::int64_t group = 0; group < count / 10; ++group) {
      const Scalar column = b.scalar("column", int32, (thread * 64 + group * 8) % 56);
      b.bind("unused", thread + group);
      const Var doubled =
          b.bind("doubled", b.call(b.global_var("twice"), {x[{thread, column}]}, b.type(float32)));
      b.for_range("i", 0, 4, {.kind = ForKind::Vectorized},
                  [&](Var i) { staged[{thread, column + i}] = doubled; });
      b.for_range("i", 0, 2, {.kind = ForKind::Unrolled},
                  [&](Var i) { x[{thread, i}] = x[{thread, i}] * (doubled * 3 + 1); });
      b.if_scope(thread < n, [&] {
        b.evaluate(b.call("tirx.tile.copy", {b.region(x, {thread, 0}, {1, 8}),
                                             b.region(staged, {thread, 0}, {1, 8})}));
      });
    }
  });
  return checked(Module::of({checked(b.finish()), checked(helper.finish())}));
}

void Parse(benchmark::State& state) {
  const Bytes script = gemm_script();
  for (auto _ : state) benchmark::DoNotOptimize(checked(parse_script(script.view())));
}

void Lower(benchmark::State& state) {
  const Module module = checked(parse_script(gemm_script().view()));
  const passes::Pipeline pipeline = passes::Pipeline::standard();
  for (auto _ : state)
    benchmark::DoNotOptimize(checked(pipeline.run(module, {.arch = Arch::Sm100a})));
}

void time_script(benchmark::State& state, const char* path, const engine::CompileOptions& options) {
  const Bytes script = checked(read_file(path));
  for (auto _ : state) {
    benchmark::DoNotOptimize(checked(
        engine::cuda_source(checked(parse_script(script.view(), {.path = path})), options)));
  }
}

void ScriptToCuda(benchmark::State& state, const char* path) { time_script(state, path, {}); }

/// From script to CUDA, for many kernels: each in a function of its own, or all in one.
void ManyKernels(benchmark::State& state, bool in_one_function) {
  std::string script;
  for (std::int64_t i = 0; i < state.range(0); ++i) {
    if (i == 0 || !in_one_function)
      script += fmt::format("@T.function\ndef f{}(A: T.Tensor((64,)), B: T.Tensor((64,))):\n", i);
    script += fmt::format(R"(    with T.device_entry():
        t = T.thread_id([64])
        Tx.cta.add(B, A, {}.0)
        T.cuda.cta_sync()
        A[t] = B[63 - t]
)",
                          i);
  }
  for (auto _ : state)
    benchmark::DoNotOptimize(checked(engine::cuda_source(checked(parse_script(script)))));
}

void SimulateGemm(benchmark::State& state) {
  const std::int64_t size = state.range(0);
  const std::string text = std::to_string(size);
  const Module module = checked(
      parse_script(gemm_script().view(), {.definitions = {{"M", text}, {"N", text}, {"K", text}}}));
  engine::Program program =
      checked(engine::Program::load(module, {.device = engine::DeviceChoice::Simulator}));
  std::vector<double> numbers(size * size);
  for (std::size_t i = 0; i < numbers.size(); ++i)
    numbers[i] = (static_cast<double>(i * 37 % 101) - 50) / 32;
  runtime::Array input = checked(runtime::Array::of(float16, numbers, {{size, size}}));
  runtime::Array output = checked(input.clone());
  const std::array<runtime::Argument, 3> arguments{input.view(), input.view(), output.view()};
  for (auto _ : state) checked(program.call("gemm", arguments));
}

/// One pass on what the standard pipeline gives it, or on the original if it is not in that.
void OnePass(benchmark::State& state, const passes::Pass& pass) {
  passes::Context context{.arch = Arch::Sm100a};
  if (pass.name == "specialize") context.values = {{"n", Value::from_integer(int32, 32)}};
  Module module = statements(state.range(0));
  passes::Pipeline earlier =
      passes::Pipeline::standard(/*check_bounds=*/pass.name.starts_with("check-"));
  const auto own = std::ranges::find(earlier.passes, pass.name, &passes::Pass::name);
  earlier.passes.erase(own == earlier.passes.end() ? earlier.passes.begin() : own,
                       earlier.passes.end());
  module = checked(earlier.run(module, context));

  for (auto _ : state) benchmark::DoNotOptimize(checked(pass.run(module, context)));
  state.counters["peak_bytes"] = peak_heap_bytes([&] { checked(pass.run(module, context)); });
}

/// Scripts are read on a thread with a larger stack, so the CPU time of every thread must count.
void with_every_thread(benchmark::internal::Benchmark* benchmark) {
  benchmark->MeasureProcessCPUTime()->Unit(benchmark::kMicrosecond);
}

BENCHMARK(Parse)->Apply(with_every_thread);
BENCHMARK(Lower)->Unit(benchmark::kMicrosecond);
BENCHMARK_CAPTURE(ScriptToCuda, blackwell_tile, FLATIR_DEMO_SCRIPT)->Apply(with_every_thread);
BENCHMARK_CAPTURE(ScriptToCuda, sm_100a, FLATIR_GEMM_FOLDER "/sm_100a.py")
    ->Apply(with_every_thread);
BENCHMARK_CAPTURE(ManyKernels, functions, false)->Arg(400)->Arg(4000)->Apply(with_every_thread);
BENCHMARK_CAPTURE(ManyKernels, regions, true)->Arg(400)->Arg(4000)->Apply(with_every_thread);
BENCHMARK(SimulateGemm)->Arg(128)->Arg(512)->Unit(benchmark::kMillisecond)->UseRealTime();

const bool kPassesRegistered = [] {
  if (const char* path = std::getenv("FLATIR_BENCH_SCRIPT"))
    benchmark::RegisterBenchmark("Given/ScriptToCuda", time_script, path,
                                 engine::CompileOptions{.arch = Arch::Sm100a})
        ->Apply(with_every_thread);
  for (const passes::Pass& pass : passes::builtin_passes()) {
    benchmark::RegisterBenchmark(("Pass/" + pass.name).c_str(), OnePass, pass)
        ->Arg(1000)
        ->Arg(10000)
        ->Unit(benchmark::kMicrosecond);
  }
  return true;
}();

}  // namespace
}  // namespace flatir
