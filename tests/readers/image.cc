#include <flatir/sim/libraries/image.h>

#include "target.h"

int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  flatir::fuzz::accepted(flatir::sim::exec::ptx_in({data, size}, 90));
  return 0;
}
