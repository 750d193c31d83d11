#pragma once

// What a fuzz target defines, and how it fails.

#include <flatir/support/result.h>

#include <cstdio>
#include <cstdlib>

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size);
/// libFuzzer's own mutation, for a target that adds to it.
extern "C" std::size_t LLVMFuzzerMutate(char* data, std::size_t size, std::size_t max_size);

namespace flatir::fuzz {

inline void require(bool holds, std::string_view promise) {
  if (holds) return;
  fmt::print(stderr, "broken promise: {}\n", promise);
  std::abort();
}

/// Any input may be refused, but with a diagnostic that can be shown and that blames the input.
template <class T>
bool accepted(const Result<T>& result, const Sources& sources = {}) {
  if (!result) require(result.error().code != Code::Internal, render(result.error(), sources));
  return result.has_value();
}

}  // namespace flatir::fuzz
