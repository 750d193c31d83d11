#include <flatir/bench/timing/command.h>
#include <flatir/cli/console.h>

namespace flatir::cli {

Answer time_kernels(Console& console, const bench::Options& options) {
  TRY(bench::run(options, {.sources = console.sources(),
                           .write = Console::write,
                           .say = [&](std::string_view line) { console.say(line); },
                           .report = [&](const Diagnostic& found) { console.report(found); }}));
  return true;
}

}  // namespace flatir::cli
