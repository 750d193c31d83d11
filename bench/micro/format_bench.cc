// Loading, walking, hashing and saving modules. With FLATIR_BENCH_MODULE set to a packed file, the
// benchmarks under Given/ measure its function `main`.

#include <flatir/ir/equality.h>
#include <flatir/passes/rewriter.h>

#include <benchmark/benchmark.h>

#include "checked.h"
#include "heap.h"

namespace flatir {
namespace {

using namespace ir;

/// Loops with bindings, a branch, index arithmetic, loads, a call and a store.
Function loops(const std::string& name, std::int64_t nodes) {
  constexpr std::int64_t kNodesPerLoop = 29;
  Builder out(name);
  const Tensor a = out.tensor_param("A", {4096, 64}, float32);
  const Tensor b = out.tensor_param("B", {4096, 64}, float32);
  for (std::int64_t n = 0; n < nodes / kNodesPerLoop; ++n) {
    out.for_range("i", 64, [&](Var i) {
      const Var row = out.bind("row", floordiv(i * 64 + (n + 1), 3));
      out.if_scope(row > 0 && row < 4095, [&] {
        const Var x = out.bind("x", a[{row, i}] * a[{row + 1, (i + n % 61 + 1) % 64}]);
        b[{row, i}] = max(b[{row, i}], out.call("tirx.exp", {x}) + (n % 97 + 1));
      });
    });
  }
  return checked(out.finish());
}

using Measure = void (*)(benchmark::State&, const Module&);

void LoadAndVerify(benchmark::State& state, const Module& module) {
  const Bytes file = checked(module.serialize());
  for (auto _ : state) benchmark::DoNotOptimize(checked(checked(Module::open(file)).functions()));
}

void Walk(benchmark::State& state, const Module& module) {
  const Function main = checked(module["main"]);
  const auto visit_all = [&] {
    walk(main.def(), [](Node node) { benchmark::DoNotOptimize(node.kind()); });
  };
  for (auto _ : state) visit_all();
  state.counters["peak_bytes"] = peak_heap_bytes(visit_all);
}

void RebuildAndSave(benchmark::State& state, const Module& module) {
  const Function main = checked(module["main"]);
  for (auto _ : state)
    benchmark::DoNotOptimize(checked(Module(checked(passes::rewrite(main, {}))).serialize()));
}

void Hash(benchmark::State& state, const Module& module) {
  for (auto _ : state) benchmark::DoNotOptimize(checked(structural_hash(module)));
}

void measure_by_node(benchmark::State& state, Measure measure, const Module& module) {
  using benchmark::Counter;
  measure(state, module);
  double nodes = 0;
  for (const Function& function : checked(module.functions())) nodes += function.tree().size();
  state.counters["nodes"] = nodes;
  state.counters["per_node"] = {nodes, Counter::kIsIterationInvariantRate | Counter::kInvert};
}

/// Ten thousand functions of about this many nodes.
Bytes library(std::int64_t nodes) {
  const Tree tree = loops("", nodes).tree();
  std::vector<Function> functions;
  for (int i = 0; i < 10000; ++i) functions.emplace_back(fmt::format("kernel_{}", i), tree);
  return checked(checked(Module::of(functions)).serialize());
}

void ReadOneOf10000(benchmark::State& state) {
  const Bytes file = library(state.range(0));
  for (auto _ : state)
    benchmark::DoNotOptimize(checked(checked(Module::open(file))["kernel_5000"]));
}

void ReadAllOf10000(benchmark::State& state) {
  const Bytes file = library(state.range(0));
  for (auto _ : state) benchmark::DoNotOptimize(checked(checked(Module::open(file)).functions()));
}

BENCHMARK(ReadOneOf10000)->Arg(100)->Arg(1000)->Unit(benchmark::kMicrosecond);
BENCHMARK(ReadAllOf10000)->Arg(100)->Arg(1000)->Unit(benchmark::kMicrosecond);

const bool kRegistered = [] {
  for (const auto& [name, measure] :
       {std::pair<std::string, Measure>("LoadAndVerify", LoadAndVerify),
        {"Walk", Walk},
        {"RebuildAndSave", RebuildAndSave},
        {"Hash", Hash}}) {
    const auto generated = [](benchmark::State& state, Measure measure) {
      measure_by_node(state, measure, Module(loops("main", state.range(0))));
    };
    benchmark::RegisterBenchmark(name.c_str(), generated, measure)
        ->Arg(1000)
        ->Arg(100000)
        ->Arg(1000000)
        ->Unit(benchmark::kMicrosecond);
    if (const char* path = std::getenv("FLATIR_BENCH_MODULE")) {
      benchmark::RegisterBenchmark(("Given/" + name).c_str(), measure_by_node, measure,
                                   checked(Module::load(path)))
          ->Unit(benchmark::kMicrosecond);
    }
  }
  return true;
}();

}  // namespace
}  // namespace flatir
