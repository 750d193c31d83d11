#include "inspect.h"

#include <flatir/codegen/cuda/cuda.h>
#include <flatir/codegen/nvrtc/cubin.h>
#include <flatir/codegen/nvrtc/nvrtc.h>
#include <flatir/ir/builtins.h>

#include <algorithm>
#include <sstream>

namespace flatir::bench {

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
  }
  constexpr std::string_view kBeforeSpills = "stack frame, ";
  std::istringstream remarks(code.remarks);
  for (std::string line; std::getline(remarks, line);) {
    if (const std::size_t at = line.find(kBeforeSpills); at != std::string::npos) {
      assembly.spilled_bytes =
          std::max(assembly.spilled_bytes, std::atoi(&line[at + kBeforeSpills.size()]));
    } else if (line.find("(C75") != std::string::npos ||
               line.find("Performance Loss") != std::string::npos) {
      assembly.warnings.push_back(line);
    }
  }
  return assembly;
}

Result<Inspection> inspect(const Candidate& candidate, Shape shape) {
  const ir::Module module = TRY(candidate.module(shape));
  const ir::Function function = TRY(gemm_of(module));
  Inspection inspection{TRY(assemble(module))};
  Problem problem = TRY(Problem::make(shape, function.params()[0].tensor_type().dtype()));

  // Checking adds instructions, so the counts come from a run of their own.
  for (const bool check : {true, false}) {
    runtime::Array result = TRY(problem.poisoned_result());
    engine::Program program =
        TRY(engine::Program::load(module, {.device = engine::DeviceChoice::Simulator,
                                           .simulator = {.check = check, .count = !check}}));
    const std::array<runtime::Argument, 3> arguments{problem.a.view(), problem.b.view(),
                                                     result.view()};
    engine::Outcome outcome = program.run(function.global_symbol().value_or(""), arguments);
    if (outcome.failed()) return std::move(outcome.diagnostics.front());
    TRY(problem.check_sample(result));
    if (check) inspection.warnings = std::move(outcome.diagnostics);
    for (const engine::LineStats& line : outcome.stats) inspection.counts += line.counts;
  }
  return inspection;
}

std::string Inspection::text() const {
  std::string text = fmt::format(
      "  {}: {} registers, {} bytes spilled, {} of stack, {} of shared memory\n"
      "  simulated: right, with {} warnings, {} tensor-core instructions and {} bank conflicts\n"
      "  global memory: {} bytes read, {} written, in {} sectors\n",
      to_string(assembly.arch), assembly.registers, assembly.spilled_bytes, assembly.stack_bytes,
      assembly.shared_bytes, warnings.size(), counts.tensor_core_instructions,
      counts.bank_conflicts, counts.global_read_bytes, counts.global_written_bytes,
      counts.global_sectors);
  for (const std::string& warning : assembly.warnings) text += "  " + warning + '\n';
  return text;
}

}  // namespace flatir::bench
