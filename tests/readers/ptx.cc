#include <flatir/sim/ptx/syntax.h>

#include "target.h"

int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  flatir::fuzz::accepted(flatir::sim::ptx::parse({data, size}));
  return 0;
}
