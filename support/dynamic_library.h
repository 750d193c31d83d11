#pragma once

// NVIDIA's libraries are loaded on first use, so that flatir starts on a machine without them.

#include <flatir/support/result.h>

#include <string>

namespace flatir {

/// A shared library. It is never closed, so its functions stay valid, and opening it again is
/// cheap.
class DynamicLibrary {
 public:
  /// `name` is a path, or a file name for the dynamic loader to look for.
  static Result<DynamicLibrary> open(const std::string& name);

  template <class Function>
  Result<Function*> find(const char* symbol) const {
    return reinterpret_cast<Function*>(TRY(address_of(symbol)));
  }

  /// The file that the loader found.
  [[nodiscard]] std::string path() const;

 private:
  explicit DynamicLibrary(void* handle) : handle_(handle) {}
  Result<void*> address_of(const char* symbol) const;

  void* handle_;
};

}  // namespace flatir

/// A function's name as a string, after macros have been expanded. NVIDIA's headers map a name such
/// as cuMemAlloc to the symbol of its current version.
#define FLATIR_SYMBOL(function) FLATIR_STRINGIFY(function)
#define FLATIR_STRINGIFY(text) #text

/// Finds a function with the symbol and the signature that its header declares.
#define FLATIR_FIND(library, function) (library).find<decltype(function)>(FLATIR_SYMBOL(function))
