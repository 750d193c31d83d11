#pragma once

// Internal: the reference that `matmul` names.

#include <flatir/golden/case.h>

namespace flatir::golden {

/// Dimensions before the last two are batches, which broadcast as in NumPy. The result is float64,
/// unless both factors and `output` are integers.
Result<runtime::Array> multiply(const Matmul& product, ir::DType output,
                                engine::Arguments& initial);

}  // namespace flatir::golden
