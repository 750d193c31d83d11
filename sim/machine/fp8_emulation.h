#pragma once

#include <flatir/sim/machine/tensor_core.h>

namespace flatir::sim {

/// What ptxas emits for `mma.sync` on 8-bit floats where the tensor core lacks it. The low two
/// bytes of each word are widened to float16 and multiplied into a zero accumulator, then the high
/// two, and an ordinary addition brings in C. `adder` is that of float16.
void emulate_fp8_mma(const Product& product, Adder adder, std::span<const OperandRow, kStripRows> a,
                     std::span<const OperandRow, kMmaColumns> b, std::span<Strip, kMmaColumns> c,
                     Simd simd = best_simd());

}  // namespace flatir::sim
