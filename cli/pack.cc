#include <flatir/cli/console.h>

namespace flatir::cli {

Answer pack(Console& console, const PackOptions& options) {
  ir::Module module = TRY(console.load(options.source));
  if (options.strip) module = TRY(module.stripped());
  TRY(write_binary(options.output, TRY(module.serialize()).view()));
  return true;
}

}  // namespace flatir::cli
