#include "heap.h"

#include <malloc.h>

#include <algorithm>
#include <cstdlib>
#include <new>

namespace {

struct Meter {
  bool on = false;
  std::ptrdiff_t held = 0;
  std::ptrdiff_t peak = 0;
};

Meter& meter() {
  thread_local Meter state;
  return state;
}

void count(void* block, int sign) {
  Meter& state = meter();
  if (!state.on) return;
  state.held += sign * static_cast<std::ptrdiff_t>(::malloc_usable_size(block));
  state.peak = std::max(state.peak, state.held);
}

}  // namespace

void* operator new(std::size_t size) {
  void* block = std::malloc(size);
  if (block == nullptr) throw std::bad_alloc();
  count(block, 1);
  return block;
}

// The sanitizers have one of their own, which would not call the one above.
void* operator new(std::size_t bytes, const std::nothrow_t& /*tag*/) noexcept {
  return operator new(bytes);
}

void operator delete(void* block) noexcept {
  count(block, -1);
  std::free(block);
}

void operator delete(void* block, std::size_t /*size*/) noexcept { operator delete(block); }

double flatir::peak_heap_bytes(const std::function<void()>& work) {
  meter() = {.on = true};
  work();
  meter().on = false;
  return static_cast<double>(meter().peak);
}
