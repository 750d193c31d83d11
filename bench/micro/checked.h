#pragma once

#include <flatir/support/result.h>

#include <cstdlib>

namespace flatir {

/// A benchmark that fails has nothing to report, so this ends the program.
template <class T>
T checked(Result<T> result) {
  if (result) return *std::move(result);
  fmt::print(stderr, "{}", render(result.error()));
  std::exit(1);
}

}  // namespace flatir
