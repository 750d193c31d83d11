#include <flatir/engine/lint_names.h>
#include <flatir/golden/bisect.h>
#include <flatir/golden/trial.h>

#include <cmath>

namespace flatir::golden {

Result<engine::Bisection> bisect_call(const ir::Module& module, const ir::Function& function,
                                      const engine::Arguments& arguments,
                                      const engine::RunOptions& options) {
  return engine::bisect(module, options, [&](engine::Program& program) -> Result<std::string> {
    std::string seen;
    const auto observe = [&](ir::Value value) {
      // A pass may change which NaN comes out.
      const std::array bits{std::isnan(value.to_double()) ? UINT64_MAX : value.bits,
                            value.high_bits};
      seen.append(reinterpret_cast<const char*>(&bits), value.type.bytes());
    };
    engine::Arguments copy = TRY(arguments.clone());
    for (const ir::Value value : TRY(program.call(
             function.global_symbol().value_or(function.name()), TRY(copy.views(function)))))
      observe(value);
    for (const std::string& name : copy.tensor_names()) {
      const runtime::Array& tensor = *TRY(copy.tensor(name));
      for (std::int64_t i = 0; i < tensor.size(); ++i) observe(tensor[i]);
    }
    return seen;
  });
}

Result<engine::Bisection> bisect_case(const CaseFiles& files, const engine::RunOptions& options,
                                      std::span<const std::string> include_dirs, Sources& sources) {
  TRY(engine::check_lint_names(options.simulator));
  const Options outer{.include_dirs = {include_dirs.begin(), include_dirs.end()},
                      .allow = options.simulator.allow,
                      .deny = options.simulator.deny};
  const LoadedCase loaded = TRY(LoadedCase::load(files, outer, sources));
  if (loaded.source)
    return error(Code::Case, "{} has no script, so no pass applies to it", files.path());
  Result<engine::Bisection> found =
      error(Code::Case, "{} has no run with results to compare", files.path());
  for (const Run& run : loaded.asked.runs) {
    if (run.error) continue;
    engine::RunOptions how = options;
    if (run.setup.arch) how.compile.arch = run.setup.arch;
    how.compile.fast_math |= run.setup.fast_math;
    how.simulator.check |= run.setup.check;
    run.setup.levels.apply_to(how.simulator);
    how.seeds = std::max(how.seeds, run.setup.seeds);
    const Trial trial = TRY(Trial::prepare(loaded, run));
    found = bisect_call(trial.module(), trial.function(), trial.arguments(), how);
    if (!found || !found->pass.empty()) break;
  }
  return found;
}

}  // namespace flatir::golden
