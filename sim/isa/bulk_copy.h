#pragma once

#include <flatir/sim/isa/decoder.h>

namespace flatir::sim {

/// What follows `cp{.reduce}.async.bulk`: the tensor memory accelerator.
void decode_bulk_copy(Decoder& decoder);

}  // namespace flatir::sim
