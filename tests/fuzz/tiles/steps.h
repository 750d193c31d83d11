#pragma once

// A step adds one operation to a kernel, with its operands and all the waiting that it needs. It
// applies the operation to the model too.

#include <flatir/tests/fuzz/tiles/operands.h>
#include <flatir/tests/fuzz/tiles/plants.h>

namespace flatir::fuzz::tiles {

// On global and shared memory, and on a thread's own arrays.
void elementwise_in_memory(Kernel& kernel);
void reduction_in_memory(Kernel& kernel);
void hand_over(Kernel& kernel);

// On fragments.
void elementwise_in_fragments(Kernel& kernel);
void reduction_of_fragment(Kernel& kernel);
void fragment_elements(Kernel& kernel);

// Asynchronous copies.
void cp_async(Kernel& kernel);
void tma_load(Kernel& kernel);
void tma_multicast(Kernel& kernel);
void tma_pair(Kernel& kernel);
void tma_store(Kernel& kernel);

// Tensor cores, and the copies that serve them.
void ldmatrix(Kernel& kernel);
void stmatrix(Kernel& kernel);
void mma_sync(Kernel& kernel);
void wgmma(Kernel& kernel);
void tmem_copy(Kernel& kernel);
void tcgen05(Kernel& kernel);

}  // namespace flatir::fuzz::tiles
