#include <flatir/cli/call.h>
#include <flatir/cli/choices.h>
#include <flatir/golden/bisect.h>
#include <flatir/golden/diff.h>
#include <flatir/ir/script.h>

namespace flatir::cli {
namespace {

Result<engine::Bisection> search(Console& console, const Calling& calling) {
  const auto& [path, reading] = calling.source;
  if (!path.ends_with(".toml")) {
    const Call call = TRY(Call::prepare(console, calling));
    return golden::bisect_call(call.module, call.function, call.arguments, call.options);
  }
  if (!calling.arguments.empty() || !reading.definitions.empty() || !reading.function.empty()) {
    return error(Code::Usage, "a case brings its own arguments, -D and --func");
  }
  return golden::bisect_case(TRY(golden::find_cases(path)).front(), run_options(calling),
                             reading.include_dirs, console.sources());
}

}  // namespace

Answer bisect(Console& console, const Calling& calling) {
  const engine::Bisection found = TRY(search(console, calling));
  if (found.pass.empty()) {
    TRY(Console::write("no pass changes the result\n"));
    return true;
  }
  if (found.failure) console.report(*found.failure);
  const std::string before = TRY(ir::print_script(found.before));
  const std::string after = TRY(ir::print_script(found.after));
  TRY(Console::write(fmt::format("the result first changes after the pass `{}`\n{}", found.pass,
                                 golden::diff_lines(before, after, SIZE_MAX))));
  return false;
}

}  // namespace flatir::cli
