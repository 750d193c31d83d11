// What a call to a compiled kernel costs the host, against a driver that does nothing.

#include <flatir/engine/compile.h>
#include <flatir/ir/script.h>
#include <flatir/runtime/array.h>
#include <flatir/runtime/executable.h>
#include <flatir/sim/simulator.h>
#include <flatir/support/driver.h>

#include <benchmark/benchmark.h>

#include "checked.h"

namespace flatir {
namespace {

/// The simulator's table, until the module is loaded. Then every entry that a call uses does
/// nothing.
class IdleDriver {
 public:
  void go_idle() {
    empty(table_.context_push, table_.context_pop, table_.function_set_attribute,
          table_.tensor_map_encode_tiled, table_.launch_kernel, table_.stream_synchronize);
  }
  [[nodiscard]] const Driver& table() const { return table_; }

 private:
  static void empty(auto&... entries) {
    ((entries = [](void*, auto...) { return CUDA_SUCCESS; }), ...);
  }

  sim::Simulator simulator_{sim::model_for("sm_100a").value()};
  Driver table_ = simulator_.driver();
};

void BareLaunch(benchmark::State& state) {
  IdleDriver driver;
  driver.go_idle();
  const Driver* table = &driver.table();
  std::array<CUdeviceptr, 3> addresses{};
  for (auto _ : state) {
    benchmark::DoNotOptimize(table);
    std::array<void*, 3> parameters{addresses.data(), &addresses[1], &addresses[2]};
    const CUlaunchConfig config{1, 1, 1, 128, 1, 1};
    table->launch_kernel(table->context, &config, nullptr, parameters.data(), nullptr);
  }
}

/// Calls a script's first function with every symbol at one of `shapes` values in turn, and with
/// its tensors at new addresses each time.
void Call(benchmark::State& state, const std::string& script, std::int64_t shapes) {
  IdleDriver driver;
  const ir::Function function =
      checked(checked(ir::parse_script(checked(read_file(script)).view())).at(0));
  const ir::Module compiled =
      checked(engine::compile(ir::Module(function), {.arch = ir::Arch::Sm100a, .assemble = false}));
  const auto executable =
      checked(runtime::Executable::load(compiled, checked(runtime::Device::open(driver.table())),
                                        checked(engine::image_of(compiled, ir::Image::Kind::Ptx))));
  driver.go_idle();

  std::vector<std::vector<std::int64_t>> extents(function.params().size());
  std::vector<std::int64_t*> symbolic;
  std::vector<runtime::Argument> arguments;
  for (const ir::Var param : function.params()) {
    if (!param.is_tensor()) {
      arguments.emplace_back(ir::Value::from_integer(param.dtype(), 1));
      continue;
    }
    std::vector<std::int64_t>& shape = extents[arguments.size()];
    shape.reserve(param.tensor_type().shape().size());
    for (const ir::Expr extent : param.tensor_type().shape()) {
      shape.push_back(extent.as_int().value_or(0));
      if (!extent.as_int()) symbolic.push_back(&shape.back());
    }
    arguments.emplace_back(DLTensor{.data = reinterpret_cast<void*>((arguments.size() + 1) << 44),
                                    .device = {kDLCUDA, 0},
                                    .ndim = static_cast<int>(shape.size()),
                                    .dtype = runtime::to_dlpack(param.tensor_type().dtype()),
                                    .shape = shape.data()});
  }

  std::int64_t turn = 0;
  for (auto _ : state) {
    turn = turn % shapes + 1;
    for (std::int64_t* extent : symbolic) *extent = 64 * turn;
    for (runtime::Argument& argument : arguments) {
      if (auto* tensor = std::get_if<DLTensor>(&argument)) tensor->byte_offset += 512;
    }
    checked(executable.call(function.name(), arguments));
  }
}

BENCHMARK(BareLaunch);
BENCHMARK_CAPTURE(Call, axpy, FLATIR_GOLDEN_CASES "/simt/axpy.py", 1);
BENCHMARK_CAPTURE(Call, axpy_100_shapes, FLATIR_GOLDEN_CASES "/simt/axpy.py", 100);
BENCHMARK_CAPTURE(Call, axpy_new_shapes, FLATIR_GOLDEN_CASES "/simt/axpy.py", 100000);
BENCHMARK_CAPTURE(Call, gemm, FLATIR_DEMO_SCRIPT, 1);
BENCHMARK_CAPTURE(Call, gemm_with_tma, FLATIR_GOLDEN_CASES "/tvm/pair_gemm.py", 1);

}  // namespace
}  // namespace flatir
