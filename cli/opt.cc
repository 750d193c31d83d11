#include <flatir/cli/console.h>
#include <flatir/engine/arguments.h>
#include <flatir/engine/selection.h>
#include <flatir/golden/diff.h>
#include <flatir/ir/script.h>

namespace flatir::cli {
namespace {

Result<passes::Pipeline> pipeline_of(const OptOptions& options) {
  Result<passes::Pipeline> pipeline = engine::pipeline_of(options.passes, !options.values.empty());
  if (!pipeline) pipeline.error().code = Code::Usage;
  return pipeline;
}

Result<passes::Context> context_of(const OptOptions& options, const ir::Module& module) {
  const std::optional<ir::Arch> arch = ir::parse_arch(options.arch);
  passes::Context context{.arch = arch ? *arch : engine::usual_arch(module)};
  for (const auto& [name, text] : TRY(split_pairs(options.values, "--set"))) {
    const engine::Input input = TRY(engine::parse_input(text));
    const auto* number = std::get_if<engine::Numbers>(&input);
    if (number == nullptr || !number->shape.empty())
      return error(Code::Usage, "--set {} needs a number", name);
    context.values.emplace(name, number->values[0]);
  }
  return context;
}

Result<> trace(const Console& console, const OptOptions& options, const passes::Step& step) {
  if (options.time) {
    console.say(fmt::format("{:>9.3f} ms  {}",
                            std::chrono::duration<double, std::milli>(step.time).count(),
                            step.pass.name));
  }
  if (!options.print_after_all && !options.diff_after_all) return {};
  const std::string after = TRY(ir::print_script(step.after));
  if (options.print_after_all)
    return Console::write(fmt::format("# ---- after {} ----\n{}\n", step.pass.name, after));
  const std::string before = TRY(ir::print_script(step.before));
  return Console::write(
      fmt::format("# ---- {} {}", step.pass.name,
                  before == after ? "changes nothing\n"
                                  : "changes\n" + golden::diff_lines(before, after, SIZE_MAX)));
}

}  // namespace

Answer opt(Console& console, const OptOptions& options) {
  if (options.list) {
    std::string text;
    for (const passes::Pass& pass : passes::builtin_passes())
      text += fmt::format("{:<18}{}\n", pass.name, pass.summary);
    TRY(Console::write(text));
    return true;
  }
  if (options.source.path.empty()) return error(Code::Usage, "FILE is required");
  const passes::Pipeline pipeline = TRY(pipeline_of(options));
  const ir::Module module = TRY(console.load(options.source));
  const ir::Module result =
      TRY(pipeline.run(module, TRY(context_of(options, module)),
                       [&](const passes::Step& step) { return trace(console, options, step); }));
  if (options.output.ends_with(".ftir")) {
    TRY(result.save(options.output));
  } else if (!options.output.empty() || !(options.print_after_all || options.diff_after_all)) {
    TRY(write_file(options.output.empty() ? "-" : options.output, TRY(ir::print_script(result))));
  }
  return true;
}

}  // namespace flatir::cli
