// A weak definition of every function that a library's headers declare, which the functions that
// we serve replace. So any program loads, and a call that is not served is an error that names it.

#include <flatir/sim/libraries/extensions.h>

#define FUNCTION(name)                  \
  extern "C" [[gnu::weak]] int name() { \
    flatirNotServed(#name);             \
    return FLATIR_NOT_SUPPORTED;        \
  }
#include "functions.inc"
