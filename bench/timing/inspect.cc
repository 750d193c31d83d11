#include "inspect.h"

#include <flatir/codegen/cuda/cuda.h>
#include <flatir/codegen/nvrtc/cubin.h>
#include <flatir/codegen/nvrtc/nvrtc.h>
#include <flatir/codegen/nvrtc/ptxas.h>
#include <flatir/ir/builtins.h>
#include <flatir/support/strings.h>

#include <algorithm>

namespace flatir::bench {

namespace {

Result<engine::Outcome> simulate(const ir::Module& module, const Workload& workload,
                                 const sim::Options& options) {
  const ir::Function function = TRY(engine::entry_function(module, ""));
  engine::Program program = TRY(engine::Program::load(
      module, {.device = engine::DeviceChoice::Simulator, .simulator = options}));
  engine::Outcome outcome = program.run(function.global_symbol().value_or(""), workload.arguments);
  if (outcome.failed()) return std::move(outcome.diagnostics.front());
  if (workload.result) TRY(workload.check_sample(*workload.arrays[*workload.result]));
  return outcome;
}

}  // namespace

Result<Assembly> assemble(const ir::Module& module) {
  const auto [lowered, arch] = TRY(engine::lower(module));
  const codegen::DeviceCode code =
      TRY(codegen::compile_cuda(TRY(codegen::emit_cuda(lowered, {arch})), {arch}));
  Assembly assembly{arch};
  for (const auto& [kernel, usage] : TRY(codegen::read_usage(code.cubin))) {
    assembly.registers = std::max(assembly.registers, usage.registers);
    assembly.stack_bytes = std::max(assembly.stack_bytes, usage.stack_bytes);
  }
  for (const ir::Function& function : TRY(lowered.functions())) {
    assembly.shared_bytes = std::max(assembly.shared_bytes,
                                     function.attrs().integer(ir::attr::kSharedBytes).value_or(0));
    assembly.spilled_bytes =
        std::max(assembly.spilled_bytes, codegen::spilled_bytes_in(code.remarks, function.name()));
  }
  for (const std::string_view line : split(code.remarks, '\n')) {
    if (line.find("(C75") != std::string_view::npos ||
        line.find("Performance Loss") != std::string_view::npos)
      assembly.warnings.emplace_back(line);
  }
  return assembly;
}

Result<sim::Counts> count_and_check(const ir::Module& module, const Workload& workload) {
  sim::Counts counts;
  const engine::Outcome outcome = TRY(simulate(module, workload, {.count = true}));
  for (const engine::LineStats& line : outcome.stats) counts += line.counts;
  return counts;
}

Result<Inspection> inspect(Task task, const ir::Module& module, const Values& shape) {
  const ir::Function function = TRY(engine::entry_function(module, ""));
  const auto workload = [&] { return Workload::make(task, function, shape); };
  Inspection inspection{TRY(assemble(module))};
  inspection.warnings = TRY(simulate(module, TRY(workload()), {.check = true})).diagnostics;
  inspection.counts = TRY(count_and_check(module, TRY(workload())));
  inspection.is_checked = task != Task::Unknown;
  return inspection;
}

std::string Inspection::text() const {
  std::string text = fmt::format(
      "  {}: {} registers, {} bytes spilled, {} of stack, {} of shared memory\n"
      "  simulated: {}, with {} warnings, {} tensor-core instructions and {} bank conflicts\n"
      "  global memory: {} bytes read, {} written, in {} sectors\n",
      to_string(assembly.arch), assembly.registers, assembly.spilled_bytes, assembly.stack_bytes,
      assembly.shared_bytes, is_checked ? "right" : "result not checked", warnings.size(),
      counts.tensor_core_instructions, counts.bank_conflicts, counts.global_read_bytes,
      counts.global_written_bytes, counts.global_sectors);
  for (const std::string& warning : assembly.warnings) text += "  " + warning + '\n';
  return text;
}

}  // namespace flatir::bench
