#pragma once

#include <flatir/sim/isa/decoder.h>

namespace flatir::sim {

/// The rounding and the operands of a product of float64 with `8 * eights` rows and 8 columns.
void multiply_doubles(Decoder& d, u32 eights, u32 depth);

}  // namespace flatir::sim
