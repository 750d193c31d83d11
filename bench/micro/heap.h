#pragma once

#include <functional>

namespace flatir {

/// The most that `work` holds from `operator new` at one time, on the calling thread.
[[nodiscard]] double peak_heap_bytes(const std::function<void()>& work);

}  // namespace flatir
