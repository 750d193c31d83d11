#pragma once

// A program that is compiled with `--default-stream per-thread` calls a variant of each function
// that uses a stream. Each variant is the function itself, with another meaning of the null stream.

#include <flatir/sim/libraries/extensions.h>

namespace flatir::sim::exec {

template <auto Function>
struct PerThread;

template <class Status, class... Args, Status (*Function)(Args...)>
struct PerThread<Function> {
  static Status call(Args... args) {
    flatirUsePerThreadStream(true);
    const Status status = Function(args...);
    flatirUsePerThreadStream(false);
    return status;
  }
};

}  // namespace flatir::sim::exec

/// An indirect function gives the symbol an instance of the template, whatever its signature.
#define PER_THREAD(function, variant)                             \
  extern "C" {                                                    \
  [[gnu::used]] static decltype(&function) resolve_##variant() {  \
    return flatir::sim::exec::PerThread<function>::call;          \
  }                                                               \
  [[gnu::ifunc("resolve_" #variant)]] decltype(function) variant; \
  }

// As CUDA's headers mark the functions that have a variant.
#define PTDS(function) PER_THREAD(function, function##_ptds)
#define PTSZ(function) PER_THREAD(function, function##_ptsz)
