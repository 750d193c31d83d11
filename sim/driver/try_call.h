#pragma once

#include <cuda.h>

/// As TRY, for a status.
#define TRY_CALL(...) \
  if (const CUresult flatir_status = (__VA_ARGS__)) return flatir_status
