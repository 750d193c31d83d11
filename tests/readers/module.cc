#include "checks.h"
#include "target.h"

int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  using namespace flatir;
  // Not a copy, so that the sanitizer sees a read past the last byte.
  const Result<ir::Module> module = ir::Module::open(Bytes(nullptr, {data, size}));
  if (fuzz::accepted(module) && fuzz::accepted(module->functions())) {
    fuzz::check_round_trips(*module);
    fuzz::check_lowering(*module);
  }
  return 0;
}
