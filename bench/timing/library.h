#pragma once

// NVIDIA's libraries are loaded when they are needed, so that the program starts without them.

#include <flatir/support/result.h>

#include <dlfcn.h>

namespace flatir::bench {

class Library {
 public:
  static Result<Library> open(const std::string& name) {
    void* handle = ::dlopen(name.c_str(), RTLD_NOW | RTLD_LOCAL);
    if (handle == nullptr) return error(Code::Driver, "cannot load {}", name);
    return Library(handle);
  }

  template <class Function>
  Result<Function*> find(const char* symbol) const {
    void* address = ::dlsym(handle_, symbol);
    if (address == nullptr) return error(Code::Driver, "{} was not found", symbol);
    return reinterpret_cast<Function*>(address);
  }

  /// For a function whose status is 0 on success.
  template <class Function, class... Args>
  Result<> call(const char* symbol, Args... args) const {
    return check(TRY(find<Function>(symbol))(args...), symbol);
  }

  static Result<> check(int status, std::string_view symbol) {
    if (status == 0) return {};
    return error(Code::Driver, "{} failed with status {}", symbol, status);
  }

 private:
  explicit Library(void* handle) : handle_(handle) {}

  void* handle_;
};

}  // namespace flatir::bench

// The signature comes from NVIDIA's header, which may also rename the symbol to a later version.
#define FLATIR_QUOTED(symbol) #symbol
#define FLATIR_FIND(library, function) (library).find<decltype(function)>(FLATIR_QUOTED(function))
#define FLATIR_CALL(library, function, ...) \
  (library).call<decltype(function)>(FLATIR_QUOTED(function), __VA_ARGS__)
