#pragma once

// Calls into NVIDIA's libraries, whose functions return the status 0 on success.

#include <flatir/support/dynamic_library.h>

namespace flatir::bench {

inline Result<> check_status(int status, std::string_view symbol) {
  if (status == 0) return {};
  return error(Code::Driver, "{} failed with status {}", symbol, status);
}

template <class Function, class... Args>
Result<> call_checked(const DynamicLibrary& library, const char* symbol, Args... args) {
  return check_status(TRY(library.find<Function>(symbol))(args...), symbol);
}

}  // namespace flatir::bench

#define FLATIR_CALL(library, function, ...) \
  call_checked<decltype(function)>(library, FLATIR_SYMBOL(function), __VA_ARGS__)
