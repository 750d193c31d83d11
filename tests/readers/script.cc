#include <flatir/ir/script.h>

#include "checks.h"
#include "target.h"

int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  using namespace flatir;
  const Result<ir::Module> module = ir::parse_script({data, size});
  if (fuzz::accepted(module, {{"<script>", {data, size}}})) fuzz::check_round_trips(*module);
  return 0;
}
