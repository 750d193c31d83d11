#include <flatir/engine/bisect.h>
#include <flatir/ir/equality.h>

namespace flatir::engine {

using ir::Module;
using passes::Pass;
using passes::Pipeline;

Result<Bisection> bisect(const Module& module, const RunOptions& options,
                         const Evaluate& evaluate) {
  if (!module.images().empty())
    return error(Code::Usage, "the module is already compiled, so no pass is left to run");
  const bool check = options.compile.check || options.simulator.check;
  const Pipeline whole = options.compile.pipeline.value_or(Pipeline::standard(check));

  RunOptions finishing = options;
  const auto result_from = [&](const Module& state, std::size_t next_pass) -> Result<std::string> {
    Pipeline& rest = finishing.compile.pipeline.emplace();
    for (const Pass& pass : std::span(whole.passes).subspan(next_pass)) {
      if (pass.essential) rest.passes.push_back(pass);
    }
    Program program = TRY(Program::load(state, finishing));
    finishing.compile.arch = TRY(lower(program.executable().module(), finishing.compile)).arch;
    return evaluate(program);
  };
  const std::string expected = TRY(result_from(module, 0));

  const passes::Context context{
      options.compile.operators, finishing.compile.arch.value(), {}, options.compile.lowerings};
  Module before = module;
  for (std::size_t i = 0; i < whole.passes.size(); ++i) {
    const Pass& pass = whole.passes[i];
    const Result<Module> after = Pipeline{{pass}}.run(before, context);
    if (!after) return Bisection{pass.name, before, before, after.error()};
    if (TRY(structural_equal(before, *after))) continue;
    const Result<std::string> result = result_from(*after, i + 1);
    if (!result) return Bisection{pass.name, before, *after, result.error()};
    if (*result != expected) return Bisection{pass.name, before, *after};
    before = *after;
  }
  return Bisection{"", before, before};
}

}  // namespace flatir::engine
