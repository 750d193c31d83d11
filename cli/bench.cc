#include <flatir/bench/timing/command.h>
#include <flatir/cli/console.h>

namespace flatir::cli {

Answer time_kernels(Console& console, const bench::Options& options) {
  TRY(bench::run(options,
                 {.sources = console.sources(),
                  .write =
                      [&](std::string_view text) {
                        console.status().clear();
                        return Console::write(text);
                      },
                  .say = [&](std::string_view line) { console.say(line); },
                  .report = [&](const Diagnostic& found) { console.report(found); },
                  .progress = [&](std::string_view text) { console.status().update(text); }}));
  return true;
}

}  // namespace flatir::cli
