#include <flatir/cli/call.h>
#include <flatir/cli/choices.h>
#include <flatir/cli/stats.h>

#include <fmt/format.h>

#include <algorithm>
#include <ranges>

namespace flatir::cli {
namespace {

/// Nested lists, as an argument would be written.
std::string as_list(const runtime::Array& array, std::span<const std::int64_t> shape,
                    std::int64_t& next) {
  if (shape.empty()) return to_string(array[next++]);
  std::vector<std::string> items;
  for (std::int64_t i = 0; i < shape[0]; ++i)
    items.push_back(as_list(array, shape.subspan(1), next));
  return fmt::format("[{}]", fmt::join(items, ", "));
}

Result<> write_output(const std::string& name, const std::string& path,
                      const runtime::Array& array) {
  if (path != "-") return write_file(path, serialize_npy(array.to_npy()));
  std::vector<std::int64_t> shape = array.shape();
  if (array.dtype().is_vector()) shape.push_back(array.dtype().lanes);
  std::int64_t next = 0;
  return Console::write(fmt::format("{} = {}\n", name, as_list(array, shape, next)));
}

}  // namespace

Result<Call> Call::prepare(Console& console, const Calling& calling) {
  const auto written = TRY(split_pairs(calling.arguments, "an argument"));
  const ir::Module module = TRY(console.load(calling.source));
  const ir::Function function =
      TRY(engine::entry_function(module, calling.source.reading.function));
  const std::optional<std::string_view> symbol = function.global_symbol();
  if (!symbol)
    return error(Code::NotFound, "`{}` is private, so only its module can call it",
                 function.name());
  engine::Inputs inputs;
  for (const auto& [name, text] : written) inputs.emplace(name, TRY(engine::parse_input(text)));
  const std::uint64_t input_seed = calling.input_seed.value_or(calling.seed);
  const bool any_random = std::ranges::any_of(inputs | std::views::values, engine::is_random);
  engine::Arguments arguments = TRY(engine::Arguments::make(function, inputs, input_seed));
  return Call{module,
              function,
              std::string(*symbol),
              std::move(arguments),
              run_options(calling),
              any_random ? std::optional(input_seed) : std::nullopt};
}

Answer run(Console& console, const RunOptions& options) {
  const auto outputs = TRY(split_pairs(options.outputs, "--out"));
  Call call = TRY(Call::prepare(console, options.calling));
  for (const auto& [name, path] : outputs) TRY(call.arguments.tensor(name));
  call.options.simulator.count = options.stats;
  call.options.watcher = console.status().watcher();
  engine::Program program = TRY(engine::Program::load(call.module, call.options));
  console.say("running on " + program.device());
  if (call.options.simulator.check && !call.module.images().empty())
    console.say(
        "it is compiled already, so the script's rules are checked only if it was built with "
        "--check");

  const engine::Outcome outcome =
      program.run(call.symbol, TRY(call.arguments.views(call.function)));
  console.status().clear();
  console.report_all(outcome.diagnostics, call.input_seed);
  if (outcome.failed() || (options.deny_warnings && console.has_warned())) return false;

  std::vector<std::string> returned;
  for (const ir::Value value : outcome.returned) returned.push_back(to_string(value));
  if (!returned.empty()) TRY(Console::write(fmt::format("{}\n", fmt::join(returned, ", "))));
  for (const auto& [name, path] : outputs)
    TRY(write_output(name, path, *TRY(call.arguments.tensor(name))));
  const auto source = [&](const Location& at) {
    const bool is_imported = at.span && at.file != call.function.tree().nodes().file;
    return fmt::format("{}{}", is_imported ? at.file + ": " : "", console.line_at(at));
  };
  if (options.stats) TRY(Console::write(stats_table(outcome.stats, source)));
  return true;
}

}  // namespace flatir::cli
